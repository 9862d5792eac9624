/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What becomes of the figures: records, history, totals and metrics. */

#include "agent/loop/submissions.h"

#define FINISHED_JOBS_LIMIT 1000 /* the most that the agent keeps */

/* record.c. These also see to it that the owner's name is looked up. */
json_t *record_of(struct agent *agent, const struct group *group);

/* A job's record, with its steps and events. */
json_t *job_details(struct agent *agent, struct job *job);

static inline size_t job_gpu_total(const struct job *job)
{
	return json_array_size(job->gpus.allocated ?: job->gpus.opened);
}

/* "; slowed by the power cap for …", for the summary of a job or a step, or NULL. The caller frees
 * it. */
char *slowdown_summary(struct agent *agent, const struct group *group);

/* "; the job's 2 GPUs: 85% busy, …", for a summary, or NULL. The caller frees it. */
char *gpu_summary(const struct job *job);

/* array_record.c. Of the array or the task with that id, by what the submission alone knows. */
json_t *submission_record(struct agent *agent, const struct submission *submission, uint64_t id);

/* history.c feeds ballast-history with samples and finished jobs. */
void history_open(struct agent *agent);
void history_reload(struct agent *agent);
void history_close(struct history *history);
void history_tick(struct agent *agent);
void history_job_was_idle(struct agent *agent, struct job *job, uint64_t tick_ns);

/* Also lets go of the oldest finished jobs, once history has them. */
void history_job_finished(struct agent *agent);

/* A submitted job is held back until its end is on disk, which it may be now. */
void history_end_saved(struct agent *agent);

/* Has a finished job sent again. It becomes the last of the finished. */
void history_job_changed(struct agent *agent, struct job *job);
json_t *history_status(const struct history *history);
bool history_is_on(const struct agent *agent);

/* Whether it can take a client now. If so, it answers the request on that socket, and closes it. */
int history_check(const struct history *history, struct error *error);
void history_hand_over(struct history *history, const json_t *message, int fd);

/* totals.c counts since the agent started: what adopted jobs used before is the last one's. */
void totals_open(struct agent *agent);
void totals_close(struct totals *totals);
void totals_count_job(struct agent *agent, struct job *job);

/* For a job that awaited its final state when it was counted, since a counter cannot fall. */
void totals_count_outcome(struct agent *agent, const struct job *job);
void totals_tick_done(struct agent *agent, uint64_t began_ns);

/* By source, by user, and of the agent itself. With a uid other than NO_VALUE, of no other user. */
json_t *totals_record(struct agent *agent, uint64_t only_uid);

/* metrics.c runs ballast-metrics as the settings ask: once for HTTP, and once for a textfile. */
void metrics_reload(struct agent *agent);
void metrics_close(struct agent *agent);
