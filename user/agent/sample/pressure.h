/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the guard reads: the node's memory, and the processes that hold it. */

#include "agent/sample/sample.h"
#include "policy/guard/suspects.h"

/*
 * What the guard has sent to swap, and MemAvailable does not show yet: pages that wait to be
 * dropped, and free ones that a CPU keeps for itself. It only falls, until the next page-out.
 */
struct paged_out {
	uint64_t bytes; /* NO_VALUE: all there is */
	uint64_t per_cpu_before_bytes;
};

void paged_out_expect(struct paged_out *paged_out);

/* With ample memory and nothing paged out, this is one read of /proc/meminfo. */
struct pressure_reading sample_pressure(struct agent *agent, struct paged_out *paged_out);

/* Whether the kernel is reclaiming from the job, or soon will, for a limit of its own. */
bool job_is_at_ceiling(const struct job *job);

/* Replaces the table, from the BPF programs, which wait for no process. */
void sample_process_sizes(struct agent *agent, const struct trouble *trouble,
			  struct process_table *table);

/* Adds the parents, process groups and sessions of those that are in no job. */
void sample_process_relations(struct process_table *table);

/* Whether it has been sent a signal that would end or stop it, and has yet to act on that. */
bool process_awaits_signal(pid_t pid);
