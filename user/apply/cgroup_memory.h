/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * A cgroup's memory ceilings. Lowering one can block for long, so not on the event loop. On v1, the
 * swap ceiling is memsw less the limit, and memory_high is the soft limit, which never throttles.
 */

#include "apply/limit_table.h"
#include "base/error.h"

/* What the file of that kind holds when the cgroup has these ceilings. */
uint64_t ceiling_file_value(struct limit_values ceilings, enum limit kind);

int cgroup_read_ceiling(const char *cgroup, enum limit kind, uint64_t *ret_bytes);

/*
 * Returns 0 if the kernel still holds that one of `written`, given that it rounds down to a page,
 * and 1 with the value if it holds another.
 */
int cgroup_check_ceiling(const char *cgroup, struct limit_values written, enum limit kind,
			 uint64_t *ret_bytes);

enum lowering {
	LOWER_IF_IT_FITS,
	LOWER_BY_RECLAIM,
	LOWER_BY_FORCE, /* on v2, the kernel kills what does not fit; v1 cannot be forced */
};

/*
 * Writes each value of `wanted` that differs from `written`, and updates that. Returns -EAGAIN,
 * having lowered nothing, while the cgroup uses more than the new memory.max.
 */
int cgroup_write_ceilings(const char *cgroup, struct limit_values wanted,
			  struct limit_values *written, enum lowering lowering,
			  struct error *error);

/* Only v1 has this for each cgroup; on v2, and for NO_VALUE, it does nothing. */
int cgroup_set_swappiness(const char *cgroup, uint64_t swappiness, struct error *error);

/* Asks the kernel to bring the cgroup's use down to the target. It never kills. */
void cgroup_reclaim(const char *cgroup, uint64_t target_bytes);

/* The ceiling that it lowers for a moment, on a kernel without memory.reclaim. */
enum limit reclaim_limit(void);

/* All that is charged to it, cache included; 0 if that cannot be read. */
uint64_t cgroup_use_bytes(const char *cgroup);

/* What it has locked in memory. */
int cgroup_read_locked(const char *cgroup, uint64_t *ret_bytes);

/* The time for which some task of the cgroup has waited for memory. */
int cgroup_read_memory_wait(const char *cgroup, uint64_t *ret_ns);

/* The name of a file by which the cgroup itself limits its tasks' memory, or NULL. */
const char *cgroup_memory_limit_file(const char *cgroup);

/* v2's root has no limit files, so another cgroup shows whether the kernel offers swap's. */
bool cgroup_accounts_swap(const char *any_v2_cgroup);
