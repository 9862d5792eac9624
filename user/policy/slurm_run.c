// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/slurm_run.h"

/* A node sees a run only after the controller has started it, unless their clocks differ. */
#define USUAL_SKEW_SECONDS 5
#define GREATEST_SKEW_SECONDS 300 /* beyond which MUNGE refuses their messages */

static bool is_queued(const char *state)
{
	return streq(state, "PENDING") || streq(state, "SPECIAL_EXIT") ||
		streq(state, "RESV_DEL_HOLD") || skip_prefix(state, "REQUEUE");
}

static bool starts_later(const struct slurm_run *seen, const struct slurm_run *told,
			 uint64_t skew_seconds)
{
	return told->start_seconds != NO_VALUE &&
		subtract_or_zero(told->start_seconds, seen->start_seconds) > skew_seconds;
}

enum slurm_match slurm_run_match(const struct slurm_run *seen, const struct slurm_run *told,
				 const char *state)
{
	if (seen->uid != NO_VALUE && seen->uid != told->uid)
		return SLURM_OTHER_JOB;
	if (seen->restart_count != NO_VALUE && seen->restart_count != told->restart_count)
		return told->restart_count > seen->restart_count ? SLURM_LATER_RUN :
								   SLURM_OTHER_JOB;
	if (seen->restart_count == NO_VALUE && told->restart_count > 0 &&
	    (is_queued(state) || starts_later(seen, told, USUAL_SKEW_SECONDS)))
		return SLURM_LATER_RUN;
	return starts_later(seen, told, GREATEST_SKEW_SECONDS) ? SLURM_OTHER_JOB : SLURM_SAME_RUN;
}
