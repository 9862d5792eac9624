/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Why a job was slow, and what to do about it. See docs/reference/slow-jobs.md. */

#include "policy/delay.h"

enum slow_cause {
	SLOW_CPU_QUOTA,
	SLOW_SHARED_QUOTA,
	SLOW_POWER_CAP,
	SLOW_SUSPENSION,
	SLOW_MEMORY,
	SLOW_IO,
	SLOW_CROWDED_NODE,
	SLOW_CAUSES,
};

extern const char *const slow_cause_names[SLOW_CAUSES];

/* Which decides the words for asking for more. */
enum job_kind {
	JOB_OF_BALLAST,
	JOB_OF_SLURM,
	JOB_OF_LOGIN, /* it asks for nothing, so it gets no advice */
	JOB_OF_OTHERS, /* a container or a watched cgroup */
};

struct job_course {
	enum job_kind kind;
	uint64_t ran_ns, suspended_ns; /* together its life; a wait in the queue is in neither */
	struct delays delays;
	uint64_t capped_khz, uncapped_khz; /* NO_VALUE: unknown */
	uint64_t unexplained_throttled_ns; /* by a quota that may have been its own or the cap's */

	double requested_cpus; /* 0: none */
	bool has_smaller_step; /* one that asked for fewer CPUs than the job */
	bool has_own_cpus;
	uint64_t cpu_ns, io_bytes, swap_peak_bytes; /* 0 if unknown */
	uint64_t memory_peak_bytes, memory_limit_bytes; /* NO_VALUE: unknown, and none */
};

struct slowdown {
	enum slow_cause cause;
	uint64_t ns;
	double share; /* of its life */
};

/* Those that matter, the costliest first. */
struct slowdowns {
	struct slowdown list[SLOW_CAUSES];
	size_t count;
};

struct slowdowns judge_slowdowns(const struct job_course *course);
bool slowdowns_include(const struct slowdowns *slowdowns, enum slow_cause cause);

/* Whether a wait for memory is down to its own limit. */
bool filled_its_memory(const struct job_course *course);

/* What cannot be told, where there are signs that it mattered: a bit for each cause. */
unsigned suspected_causes(const struct job_course *course);

/* slowdown_text.c. The caller frees each. "the power cap for 2m10s (95% of its time)" */
char *slowdown_name(const struct slowdown *slowdown);

/* These three are NULL when there is nothing to say. */
char *slowdown_details(const struct job_course *course, const struct slowdown *slowdown);
char *slowdown_advice(const struct job_course *course, const struct slowdown *slowdown);
char *describe_suspicions(const struct job_course *course);
