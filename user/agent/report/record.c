// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/report/report.h"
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
