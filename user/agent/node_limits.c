// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/node_limits.h"

#include "agent/events.h"
#include "agent/limits.h"
#include "agent/repair.h"
#include "agent/source.h"
#include "agent/work.h"
#include "apply/cgroup_memory.h"
#include "base/file.h"
#include "base/meminfo.h"
#include "base/units.h"

static void warn_of_gaps(struct agent *agent)
{
	const struct memory_rules *rules = &agent->settings->memory;
	uint64_t swap_bytes = meminfo_read().swap_total_bytes;

	if ((rules->constrain_ram || rules->constrain_swap) && !agent->has_memory_controller)
		agent_warn(agent, "ceilings",
			   "memory limits are configured but NOT ENFORCED: the memory controller "
			   "is not available in " CGROUP_ROOT
			   "; boot without cgroup_disable=memory, or unmount its v1 hierarchy");
	else if (swap_bytes && rules->constrain_swap && !agent->has_swap_accounting)
		agent_warn(agent, "ceilings",
			   "swap limits are configured but NOT ENFORCED: the kernel does not "
			   "account swap; boot with swapaccount=1");
	else if (swap_bytes && rules->constrain_ram && !rules->constrain_swap)
		agent_warn(agent, "ceilings",
			   "jobs can escape into swap: RAM is constrained but the node's %s of "
			   "swap is not; set ConstrainSwapSpace=yes",
			   format_size(swap_bytes).text);
	else
		agent_clear_warning(agent, "ceilings");
}

static void bound_all_jobs(struct agent *agent)
{
	const struct settings *settings = agent->settings;
	bool bounded = agent->has_memory_controller &&
		(settings->memory.constrain_ram || settings->memory.constrain_swap);

	agent->all_jobs.limits.ceilings.memory_max =
		bounded ? ceilings_ram_cap(&settings->memory, settings->real_mib) : NO_VALUE;
	limits_apply(agent, &agent->all_jobs);
}

void node_limits_reload(struct agent *agent)
{
	warn_of_gaps(agent);
	bound_all_jobs(agent);
	for_each_job(job, agent) {
		uint64_t before = job->group.limits.ceilings.memory_max;
		struct ceilings old = job->group.limits.ceilings,
				*new = &job->group.limits.ceilings;

		if (!job_has_limits(job))
			continue;
		limits_refresh(job);
		if (!same_ceilings(old, *new))
			event_record(agent,
				     (struct event){ "limit", &job->group, false, "memory.max",
						     event_value(before),
						     event_value(new->memory_max) },
				     "new settings change the ceilings of %s: %s",
				     group_label(&job->group).text,
				     job->group.limits.basis ?: "none are ours");
	}
}

static int make_common_parent(struct agent *agent, struct error *error)
{
	struct group *parent = &agent->all_jobs;

	parent->cgroup = parent->cgroup ?: xasprintf("%s/ballast", cgroup_top());
	cgroup_read_ceiling(parent->cgroup, CEILING_MAX, &parent->limits.written.memory_max);
	return cgroup_share_controllers(cgroup_top(), error) ?:
		cgroup_create(parent->cgroup, error)	     ?:
		cgroup_share_controllers(parent->cgroup, error);
}

int node_limits_prepare(struct agent *agent, struct error *error)
{
	struct group *parent = &agent->all_jobs;
	int r;

	if (!parent->cgroup || path_exists(parent->cgroup))
		return 0;
	event_record(agent, (struct event){ .type = "repair" },
		     "something else removed %s; making it again", parent->cgroup);
	work_abandon(&parent->limits.work);
	parent->limits.written = NO_CEILINGS;
	repair_forget(parent);
	r = make_common_parent(agent, error);
	limits_apply(agent, parent);
	return r;
}

/* v2's root has no limit files, so another cgroup shows whether the kernel offers this one. */
static bool accounts_swap(const struct agent *agent)
{
	const char *sample = cgroups_are_v1() ? cgroup_top() :
		agent->all_jobs.cgroup	      ?:
						CGROUP_ROOT "/init.scope";
	uint64_t unused;

	return cgroup_read_ceiling(sample, CEILING_SWAP, &unused) == 0 ||
		cgroup_read_ceiling(sample, CEILING_MAX, &unused) < 0;
}

int node_limits_open(struct agent *agent, struct error *error)
{
	int r = agent->under_systemd ? 0 : make_common_parent(agent, error);

	if (r < 0)
		return r;
	agent->has_memory_controller = cgroup_has_controller(CGROUP_ROOT, "memory");
	agent->has_swap_accounting = accounts_swap(agent);
	repair_open(agent);
	return 0;
}
