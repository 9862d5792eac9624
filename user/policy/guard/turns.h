/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * The processes of a tree that did not fit together come back from swap in turns, or a build would
 * thrash each time that it was thawed. See docs/reference/guard.md.
 */

#include "policy/guard/suspects.h"

/* What is available beyond one and a half reserves. It may be negative. */
int64_t spare_memory_bytes(const struct trouble *trouble);

/* Whether it is large enough to take turns. Others, such as make, always run. */
bool takes_turns(const struct watched_process *process, uint64_t reserve_bytes);

/* What it needs to come back, and to grow as much again. */
uint64_t turn_bytes(const struct watched_process *process);

/*
 * Leaves in `pids` those that must wait, oldest first, and returns how many. The oldest that takes
 * turns runs in any case, and the next ones as long as they fit.
 */
size_t turns_choose_waiters(const struct process_table *table, const struct trouble *trouble,
			    pid_t *pids, size_t count);
