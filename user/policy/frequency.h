/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What a policy, a set of CPUs that share a frequency, is set to. See docs/reference/frequency.md.
 */

#include "policy/frequency_request.h"

/* A job that runs on the policy and has a --cpu-freq. */
struct frequency_claim {
	uint64_t job;
	int64_t priority;
	struct frequency_request request;
};

/* A frequency that is NO_VALUE has no say. */
struct frequency_demands {
	const uint64_t *table_khz;
	size_t count;
	const struct frequency_claim *claims;
	size_t claim_count;
	uint64_t forced_khz; /* for calibration */
	uint64_t governor_khz; /* the load governor's choice */
	uint64_t ceiling_khz; /* the power cap's */
};

enum frequency_mode {
	FREQUENCY_UNTOUCHED, /* as the administrator has it */
	FREQUENCY_CAPPED, /* the same, but never above max_khz */
	FREQUENCY_BOUNDED, /* a governor of the kernel's chooses from min_khz to max_khz */
	FREQUENCY_PINNED, /* min_khz and max_khz are equal */
};

struct frequency_setting {
	enum frequency_mode mode;
	uint64_t min_khz, max_khz;
	const char *governor; /* when bounded; NULL keeps the administrator's */
};

enum frequency_decider {
	DECIDED_BY_KERNEL,
	DECIDED_BY_GOVERNOR,
	DECIDED_BY_JOB,
	DECIDED_BY_FORCE
};

struct frequency_decision {
	struct frequency_setting setting;
	enum frequency_decider decider;
	uint64_t job; /* whose request counts, or 0 */
	struct frequency_range range; /* that request's, or the whole table */
	bool follows_load; /* the load governor chooses within the range */
	bool capped; /* the ceiling lowered it */
};

/*
 * A forced frequency comes first, then the request of the highest-priority job (of equals, the
 * oldest), then the load governor. Nothing passes the ceiling, unless the slowest entry does.
 */
struct frequency_decision frequency_resolve(const struct frequency_demands *demands);

bool frequency_setting_equal(const struct frequency_setting *a, const struct frequency_setting *b);

/* "2.4GHz", "1.2GHz-2.4GHz under ondemand", "at most 2GHz". The caller frees it. */
char *frequency_setting_format(const struct frequency_setting *setting);

/* The same, or "1.2GHz-3GHz by load". */
char *frequency_decision_format(const struct frequency_decision *decision,
				const uint64_t *table_khz, size_t count);

/* Whether nothing has changed but a step of the governor's or a calibration's. */
bool frequency_same_decider(const struct frequency_decision *a, const struct frequency_decision *b);
