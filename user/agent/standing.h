/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the scheduler keeps about each step. Other modules only store and show it. */

#include "policy/preempt/live.h"

struct standing {
	/* Stored with the job. */
	struct sched_notes notes;
	uint64_t since_ns; /* when it arrived, was admitted or was displaced; 0: not yet seen */
	uint64_t warn_signal; /* 0: none */
	uint64_t displaced_by; /* the job that it last made room for; 0: none */
	uint64_t anon_before_push_bytes;

	double smooth_cpus;
	uint64_t smoothed_ns;
	uint64_t locked_bytes, locked_read_ns;
	bool freezing; /* so if its hold goes, the freeze has failed */
	uint64_t unfreezable_until_ns;

	bool pushing; /* its limits.work is a push to swap */
	bool announced_push;
	int64_t resident_mib; /* as the latest round took it */
	uint64_t push_stalled_ns; /* since when pushing has freed nothing; 0: it has */
	uint64_t unpushable_until_ns;

	size_t place; /* in line; 0: not in it */
	char *waits_for;
	size_t told_place;
	uint64_t told_ns;
};

extern const char *const cause_names[]; /* ends with NULL */
