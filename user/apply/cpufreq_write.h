/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Taking a cpufreq policy over, keeping it as it was set, and giving it back. */

#include "apply/cpufreq.h"
#include "apply/journal.h"

/*
 * Journals and writes what differs, and makes no system call if nothing does. An untouched setting
 * writes the originals back, but leaves them in the journal: limits take effect later, and one that
 * was read again at once could be taken for an original. journal_forget() them a while after.
 */
int cpufreq_apply(struct cpufreq_policy *policy, const struct frequency_setting *setting,
		  struct journal *journal, struct error *error);

/* Whether the journal holds an original of it. */
bool cpufreq_is_changed(const struct cpufreq_policy *policy, const struct journal *journal);

/* What a policy read before and after it was written again. */
struct cpufreq_repair {
	struct cpufreq_attributes found, mended;
};

/*
 * After an apply that got -EINVAL, as a speed does once another program has changed the governor.
 * Returns whether that was the cause, and the setting is now in place.
 */
bool cpufreq_retake(struct cpufreq_policy *policy, const struct frequency_setting *setting,
		    struct journal *journal, struct cpufreq_repair *ret);

/*
 * Checks that the setting last applied is in place, and applies it again if not. Returns whether
 * another program had changed it; a limit that outlasts the write is the kernel's, in `limit_khz`.
 */
bool cpufreq_audit(struct cpufreq_policy *policy, const struct frequency_setting *setting,
		   struct journal *journal, struct cpufreq_repair *ret);
