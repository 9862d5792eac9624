/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * The survey of processes, for the node's recording. None of this is pinned: each agent begins
 * with a survey of everything. See docs/reference/recording.md.
 */

#include "maps.h"

#define ENDED_SUMS_LIMIT 4096

/* A process that has not run since the last survey is left out, unless it holds this much. */
#define SURVEYED_FROM_BYTES (8 << 20)

/* `ended_sums`: what has ended since the last survey. */
struct ended_key {
	__u32 pid; /* of one that a survey may have seen; 0 for the younger, which are added up */
	__u32 uid;
	char comm[COMM_SIZE];
};

struct ended_sum {
	__u64 cpu_ns;
	__u64 rss_peak_bytes; /* of the largest */
	__u32 count;
	__u32 job; /* 0: none, or several */
};

/* A process that lives, or an entry of `ended_sums`. */
struct survey_row {
	__u32 pid, uid, job, count;
	__u64 start_ns;
	__u64 cpu_ns; /* in its whole life */
	__u64 rss_bytes, anon_bytes, swap_bytes; /* of what has ended, only the first: its peak */
	char comm[COMM_SIZE];
};
