/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Lets events of a kind through at once, and then ever more rarely. */

#include "base/util.h"

/* All zero is a fresh one. */
struct backoff {
	uint64_t next_ns, gap_ns;
	uint64_t skipped;
};

bool backoff_is_due(struct backoff *backoff, uint64_t now);

/* For the end of an event that is due: how many were left out, or "". The caller frees it. */
char *backoff_take_skipped(struct backoff *backoff, const char *what);
