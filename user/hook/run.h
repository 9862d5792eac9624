/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Runs the hook once, and leaves none of its processes behind. */

#include "base/error.h"

/* Call it first: whatever a hook leaves behind becomes this process's child. */
int hook_adopt_orphans(struct error *error);

/*
 * With that standard input and environment. Returns when all its processes have ended, or have been
 * killed at the time limit. -EBUSY if one outlives that.
 */
int hook_run(const char *program, const char *input, char *const *environment, uint64_t limit_ns,
	     struct error *error);
