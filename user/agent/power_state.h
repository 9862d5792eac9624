/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the power_*.c files share. Other modules use power.h and power_admission.h. */

#include "agent/power.h"
#include "measure/meter.h"
#include "policy/power/control.h"
#include "policy/power/energy.h"

#define METER_FAILURES_TO_WARN 3

/* One for each of the frequency module's policies, and a last one for CPUs that have none. */
struct policy_power {
	double busy_cpus;
	uint64_t khz; /* as last read; 0: never */
	uint64_t last_khz; /* an interval before */
	uint64_t ceiling_khz; /* the plan's */
	uint64_t opening_ceiling_khz; /* as the interval began */
	bool steered; /* the interval before had another */
};

/* Since the agent started. The three parts add up to the total. */
struct energy_totals {
	double joules, idle_joules, system_joules, jobs_joules;
	double settled_joules; /* charged to jobs that ended since the last reading */
	double joules_per_cpu_second; /* the node's mean, for a job that has no rate of its own */
	double unmetered_seconds;
};

struct power_backstop {
	struct rapl_zones packages;
	double *limits_watts; /* 0: not set */
	bool given_up; /* for want of limits that can be written */
};

struct power {
	struct meter meter;
	struct error meter_trouble; /* why there is no meter, or no reading */
	char *basis; /* the settings under which the estimator has learned */
	struct work *reading; /* under way */
	unsigned failures; /* on end */
	uint64_t readings;
	double watts; /* the latest; NAN if it failed */

	uint64_t interval_start_ns;
	struct cpu_time *cpu_times; /* at that time */
	struct policy_power *policies;
	size_t policy_count, next_to_read;

	struct power_estimator estimator;
	struct power_split split;
	struct energy_totals energy;

	double commanded_watts; /* by `power cap`; NAN: PowerCap decides */
	double overridden_watts; /* the PowerCap that the command replaced */
	/* Jobs are admitted by this alone, since a cluster grants watts only to jobs that run. */
	double own_cap_watts; /* without the cluster's share; 0: none */
	double cap_watts; /* in force; 0: none */
	struct power_controller controller;
	struct power_verdict verdict;
	struct power_backstop backstop;

	struct ladder_mark announced_mark;
	uint64_t announced_khz, announced_ns;
	uint64_t cap_reading; /* the count of readings when the cap last changed */
	bool unannounced;

	uint64_t calibrating_until_ns; /* 0: not calibrating */
};

/* power.c */

/* After commanded_watts or the settings have changed: acts on the cap at once. */
void power_take_cap(struct agent *agent, const char *who);

/* power_view.c */

/* The node as the policy sees it. Offline policies are there too, with no CPUs. */
struct power_view {
	struct power_snapshot snapshot;
	struct power_policy *policies;
	struct power_job *entries;
	struct job **jobs; /* of each entry */
};

#define AUTO_POWER_VIEW CLEANUP(power_view_free)

/* Ends an interval: takes the loads and frequencies over it. Returns its length in seconds. */
double power_sample(struct agent *agent);

/* From the last sample, with the jobs and limits as they are now. */
struct power_view power_view(struct agent *agent);
void power_view_free(struct power_view *view);

/* power_energy.c */

static inline bool has_cpu_time(const struct job *job)
{
	return group_is_active(&job->group) && job->group.usage.cpu_ns != NO_VALUE;
}

/*
 * Takes each job's newest CPU time off the account of a user's slice around it, which counts it
 * too. `only` is one job, or NULL for all.
 */
void power_discount_from_users(struct agent *agent, const struct job *only);

void power_account(struct agent *agent, const struct power_view *view, double seconds);

/* power_limits.c */

void power_enforce(struct agent *agent, const struct power_view *view,
		   const struct power_plan *plan);

/* Hands the frequency module the plan's ceilings, and those of jobs' admission. */
void power_pass_ceilings(struct agent *agent);

/* "priority 5 is slowed, and any below it at the floor", or NULL. The caller frees it. */
char *power_describe_shedding(const struct power *power);

/* power_backstop.c */

void power_backstop_open(struct agent *agent);
void power_backstop_close(struct power_backstop *backstop);
void power_backstop_follow(struct agent *agent, uint64_t now);
void power_backstop_clear(struct agent *agent);

/* power_store.c */

void power_load(struct agent *agent);
int power_save_cap(struct agent *agent, double commanded_watts, struct error *error);
void power_save_shedding(struct agent *agent);

/* power_requests.c */

/* Adds the floor, the maximum and the demand by priority, none of them past that many watts. */
void power_put_demand(json_t *reply, struct agent *agent, double most_watts);

void power_end_calibration(struct agent *agent);

static inline struct power_rules power_rules_of(const struct agent *agent)
{
	return (struct power_rules){ agent->power->cap_watts, agent->settings->power.floor_cpus };
}

/* While its cap is no higher than the one it was admitted under, a job keeps to that frequency. */
static inline uint64_t admitted_khz(const struct job *job)
{
	double cap_watts = job->agent->power->own_cap_watts;

	if (!job->own_cpus || !job->power.admitted_khz || cap_watts == 0 ||
	    cap_watts > job->power.admitted_cap_watts)
		return NO_VALUE;
	return job->power.admitted_khz;
}
