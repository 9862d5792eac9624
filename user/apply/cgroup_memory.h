/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A cgroup's memory ceilings. Lowering one can block for long, so not on the event loop. */

#include "base/error.h"
#include "policy/ceilings.h"

/* In the order of writing: swap comes first, so that reclaim has the new room. */
enum ceiling_kind {
	CEILING_SWAP,
	CEILING_MAX,
	CEILING_HIGH,
	CEILING_KINDS
};

const char *ceiling_file(enum ceiling_kind kind);
uint64_t *ceiling_value(struct ceilings *ceilings, enum ceiling_kind kind);

/* Whether the kernel holds this value, given that it rounds down to a page. */
bool ceiling_is_held(uint64_t wanted_bytes, uint64_t found_bytes);

int cgroup_read_ceiling(const char *cgroup, enum ceiling_kind kind, uint64_t *ret_bytes);

enum lowering {
	LOWER_IF_IT_FITS,
	LOWER_BY_RECLAIM,
	LOWER_BY_FORCE, /* the kernel kills what does not fit */
};

/*
 * Writes each value of `wanted` that differs from `written`, and updates that. Returns -EAGAIN,
 * leaving memory.max and memory.high alone, while the cgroup uses more than the new memory.max.
 */
int cgroup_write_ceilings(const char *cgroup, struct ceilings wanted, struct ceilings *written,
			  enum lowering lowering, struct error *error);

/* Asks the kernel to bring the cgroup's use down to the target. It never kills. */
void cgroup_reclaim(const char *cgroup, uint64_t target_bytes);

/* The time for which some task of the cgroup has waited for memory. */
int cgroup_read_memory_wait(const char *cgroup, uint64_t *ret_ns);
