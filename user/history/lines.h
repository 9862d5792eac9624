/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the agent writes to ballast-history. Both come from one build, so this has no version. */

#define HISTORY_HELPER "ballast-history"

/*
 * A running job, as ten integers, of which -1 is unknown: its id; milliseconds since its start; its
 * CPU nanoseconds and millijoules; its anonymous, charged and swapped bytes; and their three peaks.
 */
#define SAMPLE_LINE "sample "

/* A finished job, in JSON as `show` gives it. */
#define JOB_LINE "job "

/*
 * JSON, sent with the client's connection: its `request` and `uid`, whether it `sees_all` users'
 * jobs, and for a report the job as it is `known` to the agent.
 */
#define REQUEST_LINE "request "

/* How each job of a listing starts, on its way to the client. */
#define LISTED_JOB "{\"job\":"
