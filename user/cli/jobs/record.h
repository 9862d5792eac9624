/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* One job's record: asking for it, and what it says. */

#include "base/client.h"
#include "base/units.h"

#define STATE_GUESS_NOTE "? as far as this node can tell: Slurm has not said how the job ended"
#define MEMORY_SUMMED_NOTE                                                                      \
	"some of its processes were in others' cgroups: their heap is added up, without their " \
	"cache"
#define OUTSIDE_DAEMON_NOTE "it handed work to %s, outside the job: that is not in these figures"
#define GPU_INCOMPLETE_NOTE "its GPUs could not be measured all the time: their figures may be low"
#define GPU_DAMAGE_NOTE \
	"saving or restoring its GPU memory failed, and may have damaged it: check its results"

json_t *job_request_new(const char *op, const char *reference);

/* On a connection of its own, since history closes one that it has answered. */
int job_call(const char *op, const char *reference, json_t **ret, struct error *error);

/* What a user calls it: 12, 12_5 for a task of an array, or slurm-4242. */
struct short_text job_label(const json_t *job);

/* Its name, or the one that it has in Slurm. */
const char *job_title(const json_t *job);

/* A job of Slurm's that is over, and Slurm has not said how. Its `state` is the node's guess. */
bool job_state_is_guess(const json_t *job);

/* For a table: Slurm's word if it has said one, and for a guess "failed?" or "unknown?". */
struct short_text job_state_cell(const json_t *job);

/* For a sentence: "timeout (Slurm: TIMEOUT)". The caller frees it. */
char *job_state_text(const json_t *job);

/* "account physics, partition main", and so on, or NULL. The caller frees it. */
char *job_slurm_text(const json_t *job);

bool job_is_array(const json_t *job);
bool job_is_over(const json_t *job);

/* "waits for …", or NULL if neither it nor any of its tasks does. */
const char *job_wait_reason(const json_t *job);

/* Tells the user on standard error, if a job that is over did not complete. */
void explain_job_end(const json_t *job);

/* How many it has, has had or waits for. */
size_t job_gpu_count(const json_t *job);

/* "2 GPUs". */
struct short_text format_gpus(size_t count);
