// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/oom.h"

#include "base/units.h"

#define LARGEST_PAGE_BYTES (64 * KIB)

const char *const oom_cause_names[] = {
	[OOM_UNKNOWN] = "unknown", [OOM_JOB] = "job",		[OOM_STEP] = "step",
	[OOM_INNER] = "inner",	   [OOM_ALL_JOBS] = "all_jobs", [OOM_USER] = "user",
	[OOM_OUTER] = "outer",	   [OOM_NODE] = "node",		NULL,
};

enum oom_cause oom_cause_named(const char *name)
{
	for (enum oom_cause cause = 0; name && oom_cause_names[cause]; cause++)
		if (streq(name, oom_cause_names[cause]))
			return cause;
	return OOM_UNKNOWN;
}

/* The kernel rounds a limit down to a page. */
static bool is_as_high_as(uint64_t limit_bytes, uint64_t ceiling)
{
	return ceiling != NO_VALUE && limit_bytes + LARGEST_PAGE_BYTES > ceiling;
}

enum oom_cause oom_cause_of(const struct full_cgroup *full)
{
	if (!full->limit_bytes)
		return OOM_NODE;
	if (full->levels_out > 0)
		return full->is_all_jobs     ? OOM_ALL_JOBS :
			full->is_users_slice ? OOM_USER :
					       OOM_OUTER;
	/* A step may repeat its job's ceiling, and then either is found full. */
	if (full->levels_out == 0 || is_as_high_as(full->limit_bytes, full->job_ceiling))
		return OOM_JOB;
	return is_as_high_as(full->limit_bytes, full->step_ceiling) ? OOM_STEP : OOM_INNER;
}

static char *advise_more(const struct shortage *shortage)
{
	bool is_step = shortage->cause == OOM_STEP;
	uint64_t had = MAX(shortage->limit_bytes, shortage->requested_bytes);
	/* Nothing shows how much more it wanted, only that this was too little. */
	uint64_t next = 2 * MAX(had, shortage->peak_bytes);

	if (shortage->limit_bytes == NO_VALUE)
		return xstrdup("it reached its own limit");
	if (had + MIB > shortage->most_bytes)
		return xasprintf("that is all that %s",
				 is_step ? "a step of this job can have" : "this node gives a job");
	return xasprintf("next time ask%s for more, such as --mem %" PRIu64 "M%s",
			 is_step ? " the step" : "", MIN(next, shortage->most_bytes) / MIB,
			 next > shortage->most_bytes ? ", the most that it can have here" : "");
}

static char *blame_limit(const char *whose, const struct shortage *shortage, const char *remedy)
{
	return xasprintf("it was within its own limit, but %s limit of %s was reached, so a "
			 "larger --mem would not help; %s",
			 whose, format_size(shortage->limit_bytes).text, remedy);
}

char *oom_advise(const struct shortage *shortage)
{
	switch (shortage->cause) {
	case OOM_JOB:
	case OOM_STEP:
		return advise_more(shortage);
	case OOM_INNER:
		return blame_limit("an inner cgroup's", shortage,
				   "raise that where the job sets it");
	case OOM_ALL_JOBS:
		return blame_limit("all jobs' common", shortage, "run it beside fewer jobs");
	case OOM_USER:
		return blame_limit("its user's", shortage,
				   "that covers their sessions and jobs together");
	case OOM_OUTER:
		return blame_limit("an outer cgroup's", shortage, "ask the administrator");
	case OOM_NODE:
		return xasprintf("it was within its own limit, but the node was full%s; ballast "
				 "status shows what holds its memory",
				 shortage->requested_bytes ?
					 ", so a larger --mem would not help" :
					 ", and only a job with a --mem waits until that is free");
	case OOM_UNKNOWN:
		break;
	}
	return xstrdup("it was within its own limit, but the node or its user's share was full");
}
