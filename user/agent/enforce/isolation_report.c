// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include "agent/enforce/isolation_parts.h"
#include "agent/jobs/events.h"

void isolation_report(struct agent *agent, struct announced *announced,
		      const struct gpu_access *access, int r, const struct error *error)
{
	if (r < 0) {
		agent_warn(agent, "gpu isolation", "GPU isolation is NOT %s: %s",
			   gpu_access_is_restricted(access) ? "FULLY ENFORCED" : "LIFTED",
			   error->text);
		return;
	}
	agent_clear_warning(agent, "gpu isolation");
	if (access->isolates != announced->isolates)
		event_record(agent, (struct event){ .type = "gpu_isolation" }, "jobs may open %s",
			     access->isolates ? "only their own GPUs" : "each other's GPUs again");
	if (access->denies_users != announced->denies_users)
		event_record(agent, (struct event){ .type = "gpu_isolation" }, "users may open %s",
			     access->denies_users ? "a GPU only in a job that has asked for one" :
						    "GPUs outside jobs again");
	*announced = (struct announced){ access->isolates, access->denies_users };
}
