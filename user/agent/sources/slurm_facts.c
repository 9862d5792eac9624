// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What is known of a job of Slurm's, and what follows from it. */

#include "agent/sources/slurm.h"
#include "policy/slurm_run.h"

void slurm_job_update(struct agent *agent, struct job *job)
{
	const struct slurm_facts *slurm = slurm_facts(job);

	free(job->group.name);
	if (slurm->job_id == NO_VALUE)
		job->group.name = xasprintf("slurm-%s", strrchr(job->group.cgroup, '/') + 1);
	else
		job->group.name = xasprintf("slurm-%" PRIu64, slurm->job_id);
	job->priority = settings_slurm_priority(agent->settings, slurm->partition, slurm->qos);
	job_update_permissions(agent, job);
	job_mark_unsaved(job);
}

/* What a requeue cannot change. */
static void take_identity(struct slurm_facts *slurm, const json_t *row)
{
	slurm->array_task_id = json_get_u64(row, "array_task_id");
	slurm->array_job_id =
		slurm->array_task_id == NO_VALUE ? NO_VALUE : json_get_u64(row, "array_job_id");
	slurm->het_job_id = json_get_u64(row, "het_job_id");
	slurm->het_job_offset = json_get_u64(row, "het_job_offset");
	slurm_keep_text(&slurm->job_name, json_get_text(row, "name"));
	slurm_keep_text(&slurm->cluster, json_get_text(row, "cluster"));
	if (!slurm->account)
		slurm_keep_text(&slurm->account, json_get_text(row, "account"));
}

static void take_allocation(struct agent *agent, struct job *job, const json_t *row)
{
	struct slurm_facts *slurm = slurm_facts(job);

	slurm->restart_count = json_get_u64(row, "restart_count");
	slurm->nodes = MAX(slurm->nodes, (uint64_t)MAX(json_get_int(row, "nodes"), 0));
	slurm_keep_text(&slurm->partition, json_get_text(row, "partition"));
	slurm_keep_text(&slurm->account, json_get_text(row, "account"));
	free(TAKE_PTR(slurm->qos));
	slurm_keep_text(&slurm->qos, json_get_text(row, "qos"));
	if (group_is_over(&job->group))
		return;
	slurm_job_update(agent, job);
	agent->notify->capacity_changed(agent);
}

bool slurm_take_answer(struct agent *agent, struct job *job, const json_t *row)
{
	const char *state = json_get_text(row, "state") ?: "";
	uint64_t start_ns = job->group.start_time_ns;
	const struct slurm_run seen = { job->owner_unknown ? NO_VALUE : job->uid,
					slurm_facts(job)->restart_count, start_ns / NS_PER_SEC };
	const struct slurm_run told = { json_get_u64(row, "uid"),
					json_get_u64(row, "restart_count"),
					json_get_u64(row, "start_time") };
	enum slurm_match match = slurm_run_match(&seen, &told, state);
	bool is_final = match == SLURM_LATER_RUN || slurm_state_is_final(state);

	if (match == SLURM_OTHER_JOB)
		return true;
	take_identity(slurm_facts(job), row);
	/* One that is being requeued has the next run's count already. */
	if (match == SLURM_SAME_RUN && !streq(state, "COMPLETING"))
		take_allocation(agent, job, row);
	if (!group_is_over(&job->group))
		return true;
	if (is_final)
		slurm_take_final_state(agent, job,
				       match == SLURM_LATER_RUN ? SLURM_REQUEUED : state,
				       json_get_u64(row, "status"));
	return is_final;
}
