// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/report/node_status.h"

#include "agent/jobs/submission.h"
#include "agent/sample/snapshot.h"

json_t *job_counts(struct agent *agent)
{
	uint64_t counts[STATE_COMPLETED] = {};
	json_t *object = json_object();

	for_each_job(job, agent)
		counts[job->group.state] += !job_is_offer(job);
	for_each_submission(submission, agent->jobs)
		counts[STATE_WAITING] += submission->accepted && submission_is_array(submission) &&
			submission->marks.waiting;
	for (enum job_state state = 0; state < STATE_COMPLETED; state++)
		json_put_u64(object, job_state_names[state], counts[state]);
	return object;
}

json_t *memory_status(struct agent *agent)
{
	struct meminfo node = agent->node->memory;
	bool known = node.total_bytes > 0;
	json_t *object = json_object();
	uint64_t jobs_bytes = 0;

	for_each_job(job, agent)
		jobs_bytes += job_own_anon_bytes(agent->jobs, job);
	json_put_u64(object, "real_bytes", agent->settings->real_mib * MIB);
	json_put_u64(object, "jobs_bytes", jobs_bytes);
	json_put_u64(object, "total_bytes", known ? node.total_bytes : NO_VALUE);
	json_put_u64(object, "available_bytes", known ? node.available_bytes : NO_VALUE);
	json_put_u64(object, "swap_total_bytes", known ? node.swap_total_bytes : NO_VALUE);
	json_put_u64(object, "swap_used_bytes", node.swap_total_bytes - node.swap_free_bytes);
	return object;
}

json_t *warning_list(const struct agent *agent)
{
	json_t *list = json_array(), *warning;
	const char *topic;

	json_object_foreach(agent->warnings, topic, warning)
		json_array_append(list, warning);
	return list;
}
