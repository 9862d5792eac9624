/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* How a job ended that the agent did not end itself. See docs/reference/jobs.md. */

#include "base/util.h"

enum outcome {
	OUTCOME_COMPLETED,
	OUTCOME_OUT_OF_MEMORY,
	OUTCOME_UNKNOWN, /* which counts as a failure, like those below */
	OUTCOME_SIGNALLED,
	OUTCOME_FAILED,
};

struct ending {
	uint64_t status; /* as wait() gives it; NO_VALUE: unknown */
	bool has_command; /* unlike a cgroup that is only watched */
	bool launched; /* by the agent, which should then know the status */
	bool oom_kills;
};

enum outcome outcome_of(const struct ending *ending);
