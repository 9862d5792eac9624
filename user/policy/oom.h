/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Why the kernel killed for memory, and what the job's user can do. See docs/reference/memory.md.
 */

#include "base/util.h"

/* Whose limit was reached. */
enum oom_cause {
	OOM_UNKNOWN, /* or there was no kill */
	OOM_JOB,
	OOM_STEP,
	OOM_INNER, /* of a cgroup that the job made itself, such as a container's */
	OOM_ALL_JOBS,
	OOM_USER,
	OOM_OUTER, /* of any other cgroup around it */
	OOM_NODE,
};

extern const char *const oom_cause_names[]; /* ends with NULL */

enum oom_cause oom_cause_named(const char *name); /* which may be NULL */

/* The cgroup that was full at a kill, as seen from the job's. */
struct full_cgroup {
	uint64_t limit_bytes; /* 0: none was */
	int64_t levels_out; /* negative: it is inside */
	bool is_all_jobs, is_users_slice;
	uint64_t job_ceiling, step_ceiling; /* the victim's; NO_VALUE: it has none of its own */
};

enum oom_cause oom_cause_of(const struct full_cgroup *full);

struct shortage {
	enum oom_cause cause;
	uint64_t limit_bytes; /* that was reached; NO_VALUE: unknown */
	uint64_t requested_bytes; /* by whoever reached it, or else by the job; 0: none */
	uint64_t peak_bytes;
	uint64_t most_bytes; /* the largest request that can run; for a step, inside its job */
};

/* What to do next time, as a clause. The caller frees it. */
char *oom_advise(const struct shortage *shortage);
