/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What tells the causes of a wait apart. It is read only for a job that is being held back. */

#include "agent/sample/snapshot.h"

/* A figure is NAN while it is unknown, and otherwise stays as it was last read. */
struct delay_clues {
	uint64_t next_search_ns; /* for quotas */
	uint64_t some_ns, full_ns; /* in cpu.pressure */
	double off_cpu; /* the second's growth over the first's */

	bool was_throttled; /* in the last interval */
	double quota_cpus; /* on its cgroup, whoever set it; INFINITY: none */
	bool has_inner_quotas; /* on those just inside it, as a pod's containers have */
	size_t shared_length; /* of the path of the nearest around it that has one; 0: none has */
	double shared_quota_cpus;
	uint64_t shared_throttled_ns, shared_read_ns;
	double shared_throttled; /* in CPUs, between the last two readings */

	uint64_t swapped_in_bytes, io_bytes;
	double swap_in; /* the first's growth over the second's */
};

/* How far one of the job's totals has grown since its delays were last counted. */
uint64_t uncounted_ns(const struct job *job, enum counted_total total, uint64_t now);
uint64_t uncounted_throttled_ns(const struct group *group);

/* Just after the job's usage. After an absence, nothing else says whether it was throttled. */
void sample_delays(struct agent *agent, struct job *job, bool after_absence);
