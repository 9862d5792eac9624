/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What one user may use of a login node. See docs/reference/logins.md. */

#include "base/units.h"
#include "policy/fair_use.h"
#include "policy/limits.h"

/* 0 is no limit. In an override, NO_VALUE leaves the value that it would have had. */
struct user_limits {
	uint64_t mem_bytes;
	uint64_t millicpus;
	uint64_t tasks;
	uint64_t exempt; /* 0 or 1 */
};

struct user_override {
	char *name;
	struct user_limits limits;
};

struct user_rules {
	bool enforce;
	bool run_outside;
	bool cron; /* the limits cover what cron and at start */
	bool gpus; /* they may open one outside a job */
	uint64_t min_uid;
	uint64_t cpu_weight;
	uint64_t total_mem_bytes; /* 0: no limit */
	struct user_limits defaults;
	struct fair_use_rules fair_use;
	char *exempt_programs; /* a list with commas; NULL: none */
	struct user_override *users, *groups;
	size_t user_count, group_count;
};

struct user_identity {
	uint64_t uid;
	char *name; /* NULL if unknown */
	char **groups;
	size_t group_count;
};

/* An exempt user has no limit at all. */
struct user_limits user_limits_for(const struct user_rules *rules,
				   const struct user_identity *user);

/* With the ceilings for the user's memory. systemd has no swap limit for cgroup v1. */
struct limit_values user_slice_limits(const struct user_rules *rules,
				      const struct user_limits *limits, struct ceilings ceilings,
				      bool has_swap_limit);

/* Whether a ceiling can be put on a slice that holds that much, without a kill. */
bool ceiling_fits(uint64_t ceiling_bytes, uint64_t held_bytes);

/*
 * The memory.high of a slice whose ceiling does not fit yet: a little above what it holds. It
 * follows use down and never up. `last_bytes` is the last result, or NO_VALUE.
 */
uint64_t growth_stop_bytes(uint64_t ceiling_bytes, uint64_t held_bytes, uint64_t last_bytes);

/* Whether anyone could have a limit, enforced or not. */
bool user_rules_limit_anyone(const struct user_rules *rules);

enum user_limit {
	USER_MEMORY,
	USER_CPUS,
	USER_TASKS,
	USER_LIMITS
};

struct short_text format_cpus(double cpus); /* 1 CPU, 0.5 CPUs */

/* "4 CPUs"; "8G of memory, 4 CPUs, 2000 tasks". NULL for none; the caller frees each. */
char *describe_user_limit(const struct user_limits *limits, enum user_limit kind);
char *describe_user_limits(const struct user_limits *limits);
