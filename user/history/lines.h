/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the agent writes to ballast-history. Both come from one build, so this has no version. */

#include "history/series.h"

#define HISTORY_HELPER "ballast-history"

/*
 * A running job, as twelve integers, of which -1 is unknown: its id; milliseconds since its start;
 * its CPU nanoseconds and millijoules; its anonymous, charged and swapped bytes; their three peaks;
 * and the milliseconds and CPU nanoseconds that those millijoules do not cover yet.
 */
#define SAMPLE_LINE "sample "

void sample_line_print(FILE *out, uint64_t id, const struct sample *sample);
uint64_t sample_line_parse(char *text, struct sample *ret); /* from the id, which it returns */

/*
 * After the sample of a job with GPUs, four more: its id; the milliseconds for which its GPUs were
 * busy, and were measured; and its bytes on them.
 */
#define GPU_LINE "gpus "

void gpu_line_print(FILE *out, uint64_t id, const struct gpu_sample *sample);
uint64_t gpu_line_parse(char *text, struct gpu_sample *ret);

/* After the sample of a job with others inside it, two more: its id, and their CPU nanoseconds. */
#define INNER_LINE "inner "

/* A finished job, in JSON as `show` gives it. */
#define JOB_LINE "job "

/*
 * JSON, sent with the client's connection: its `request` and `uid`, whether it `sees_all` users'
 * jobs, and whether the node `hides_commands` of others from it. For a report, the job as it is
 * `known` to the agent; for a submitted job that the agent no longer has, an `outline`. For usage,
 * the entries of the jobs that are `running`.
 */
#define REQUEST_LINE "request "

/* How each job of a listing starts, on its way to the client. */
#define LISTED_JOB "{\"job\":"
