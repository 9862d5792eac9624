// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The job or step of Slurm's that a request names. */

#include "agent/api/handlers.h"
#include "agent/api/history_probe.h"
#include "agent/sources/slurm.h"

static bool is_meant(const struct slurm_facts *slurm, const struct slurm_reference *reference)
{
	if (reference->array_index != NO_VALUE)
		return slurm->array_job_id == reference->id &&
			slurm->array_task_id == reference->array_index;
	if (reference->het_offset != NO_VALUE)
		return slurm->het_job_id == reference->id &&
			slurm->het_job_offset == reference->het_offset;
	return slurm->job_id == reference->id;
}

struct job *call_find_slurm_job(struct call *call, const struct slurm_reference *reference)
{
	struct job *found = NULL;

	for_each_known_job(job, call->agent->jobs)
		if (job->source == &slurm_source && is_meant(slurm_facts(job), reference) &&
		    connection_may_see(call->connection, job->uid) &&
		    (!found || job->id > found->id))
			found = job;
	return found;
}

int call_slurm_job_is_in_history(struct call *call, const char *reference)
{
	struct history_probe *probe = call->connection->probe;

	if (!probe) {
		AUTO_JSON json_t *request = json_pack("{s:s, s:s}", "op", "show", "job", reference);
		AUTO_JSON json_t *message = call_message_for_helper(call, request);

		probe = call->connection->probe = history_probe_start(call->agent, message);
		call->connection->was_parked = false; /* that was for a user's name */
	}
	if (probe->answered || monotonic_ns() >= probe->due_ns)
		return streq(json_get_text(probe->result, "source") ?: "", slurm_source.name);
	call->retry_ns = probe->due_ns;
	return error_set(&call->error, -EAGAIN, "history has not answered yet");
}

int call_slurm_step(struct call *call, struct job *job, bool live, uint64_t *number)
{
	struct slurm_reference reference;
	const struct step *found = NULL;

	if (job->source != &slurm_source ||
	    !job_reference_is_slurm(json_get_text(call->request, "job") ?: "", &reference) ||
	    !*reference.step)
		return 0;
	for_each_step(step, job)
		if (streq(step->group.name, reference.step) &&
		    !(live && group_is_over(&step->group)))
			found = step;
	if (!found)
		return error_set(&call->error, -ENOENT,
				 "%s has no %sstep %s here; ballast show %s lists its steps",
				 group_label(&job->group).text, live ? "live " : "", reference.step,
				 group_reference(&job->group).text);
	*number = found->group.step;
	return 0;
}
