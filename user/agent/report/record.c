// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/report/report.h"
#include "base/units.h"
#include "history/event_log.h"

json_t *record_of(struct agent *agent, const struct group *group)
{
	user_name_fetch(agent, group->job->uid);
	return group_record(agent, group);
}

json_t *job_details(struct agent *agent, struct job *job)
{
	json_t *record = record_of(agent, &job->group), *steps = json_array();

	for_each_step(step, job)
		json_array_append_new(steps, group_record(agent, &step->group));
	json_object_set_new(record, "steps", steps);
	json_object_set_new(record, "events", event_log_of_job(agent->events, job->id));
	return record;
}

char *gpu_summary(const struct job *job)
{
	const struct job_gpus *gpus = &job->gpus;
	size_t count = job_gpu_total(job);
	AUTO_FREE char *use = NULL;

	if (!count)
		return NULL;
	use = gpus->measured_seconds > 0 ?
		xasprintf("%.0f%% busy", 100 * gpus->busy_seconds / gpus->measured_seconds) :
		xstrdup("use not measured");
	return xasprintf("; the job's %zu GPU%s: %s, peak memory %s, energy %s%s", count,
			 count == 1 ? "" : "s", use, format_size(gpus->memory_peak_bytes).text,
			 format_joules(gpus->energy_joules).text,
			 gpus->incomplete ? " (measured in part)" : "");
}
