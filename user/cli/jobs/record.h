/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* One job's record: asking for it, and what it says. */

#include "base/client.h"
#include "base/units.h"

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

/* What a user calls it: 12, or 12_5 for a task of an array. */
struct short_text job_label(const json_t *job);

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
