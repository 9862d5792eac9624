// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/backoff.h"

#define FIRST_GAP_NS NS_PER_SEC
#define LONGEST_GAP_NS (600 * NS_PER_SEC)

bool backoff_is_due(struct backoff *backoff, uint64_t now)
{
	if (now < backoff->next_ns) {
		backoff->skipped++;
		return false;
	}
	backoff->gap_ns = CLAMP(2 * backoff->gap_ns, FIRST_GAP_NS, LONGEST_GAP_NS);
	backoff->next_ns = now + backoff->gap_ns;
	return true;
}

char *backoff_take_skipped(struct backoff *backoff, const char *what)
{
	uint64_t skipped = backoff->skipped;

	backoff->skipped = 0;
	return skipped ? xasprintf("; %s not shown since the last: %" PRIu64, what, skipped) :
			 xstrdup("");
}
