/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The live power cap, admission under it, and each job's energy. See docs/reference/power.md. */

#include "agent/control/frequency.h"
#include "agent/control/power_gpus.h"
#include "agent/control/power_meters.h"
#include "policy/power/control.h"
#include "policy/power/energy.h"
#include "policy/power/live_admission.h"

#define FIRST_INTERVAL_NS (100 * NS_PER_MS)

/* A kind of hardware whose watts the estimator learns, and that sheds them by the step. */
struct power_domain {
	size_t (*count)(const struct node_snapshot *node); /* of its parts; it never falls */
	/* Sets the part's table_khz, step_count, top_khz and khz, and returns its CPUs or NULL. */
	const struct cpumask *(*describe)(const struct frequency *frequency,
					  const struct node_snapshot *node, size_t index,
					  struct power_policy *ret);
	/* Both are NULL if it cannot be slowed. The name is the part's key in stored files. */
	void (*set_ceiling)(struct frequency *frequency, size_t index, uint64_t khz);
	const char *(*name)(const struct node_snapshot *node, size_t index);
};

/* One part of a domain, such as a cpufreq policy. */
struct power_part {
	const struct power_domain *domain;
	size_t index; /* within it */
	double busy_cpus;
	uint64_t khz; /* as last read; 0: never */
	uint64_t last_khz; /* an interval before */
	uint64_t ceiling_khz; /* the plan's */
	uint64_t opening_ceiling_khz; /* as the interval began */
	bool steered; /* the interval before had another */
};

struct power {
	struct frequency *frequency;
	char *basis; /* the settings under which the estimator has learned */
	struct power_meters meters;
	json_t *saved_meters; /* as last stored */
	uint64_t meters_saved_ns;
	bool awaits_meter, awaits_gpus; /* the interval ends when they have answered */
	bool gpus_are_late; /* they did not within a tick, and have not since */
	bool knows_speeds, will_know_speeds; /* of every part, as the last one ended and the next */
	bool first_reading_due; /* after a reload: until it comes, no job is admitted blind */
	uint64_t readings;
	double watts; /* the latest; NAN if it failed */

	uint64_t interval_start_ns;
	struct cpu_time *cpu_times; /* at that time */
	struct power_part *parts;
	size_t part_count;
	struct power_gpus gpus;
	struct power_estimator estimator;
	struct power_split split;
	struct energy_totals energy;
	double modelled_joules; /* the part of it that no trusted meter measured */

	double commanded_watts; /* by `power cap`; NAN: PowerCap decides */
	double overridden_watts; /* the PowerCap that the command replaced */
	/* Jobs are admitted by this alone, since a cluster grants watts only to jobs that run. */
	double own_cap_watts; /* without the cluster's share; 0: none */
	double cap_watts; /* in force; 0: none */
	struct power_controller controller;
	struct power_verdict verdict;
	bool shedding_unsaved;

	struct ladder_mark announced_mark;
	uint64_t announced_khz, announced_ns;
	uint64_t cap_reading; /* the count of readings when the cap last changed */
	bool unannounced;
	bool told_of_gpus; /* that the cap, which binds, leaves them out */
	uint64_t calibrating_until_ns; /* 0: not calibrating */
};

/* The snapshot as user/policy/power wants it. An offline part is there, with no CPUs. */
struct power_view {
	struct power_snapshot snapshot;
	struct power_policy *policies;
	struct power_job *entries;
	struct job **jobs; /* of each entry */
	struct power_gpu *gpus;
};

#define AUTO_POWER_VIEW CLEANUP(power_view_free)

/* power.c. Learns from the meters' readings, and shares out the energy. */
void power_take_reading(struct power *power, const struct node_snapshot *node,
			struct power_view *view, double seconds, struct actions *actions);

void power_forget_model(struct power *power, const struct settings *settings);

/* Takes the lowest of the caps that apply, `share_watts` being a cluster's or 0. */
void power_choose_cap(struct power *power, const struct node_snapshot *node, double share_watts,
		      const char *who, struct actions *actions);

/* Sets the domains' ceilings, and asks for the jobs' limits, that keep the node under the cap. */
void power_steer(struct power *power, const struct node_snapshot *node,
		 const struct power_view *view, struct actions *actions);

/* The same, for a node that nobody will steer. Returns whether that takes quotas. */
bool power_steer_unattended(struct power *power, const struct node_snapshot *node,
			    const struct power_view *view, struct actions *actions);

/* power_domains.c. Lists the parts that there are now. */
void power_follow_domains(struct power *power, const struct node_snapshot *node);
const struct cpumask *power_describe_part(const struct power *power,
					  const struct node_snapshot *node, size_t index,
					  struct power_policy *ret);

/* Hands each domain the plan's ceilings, and those of jobs' admission. */
void power_pass_ceilings(const struct power *power, const struct node_snapshot *node);

/* power_view.c. Ends an interval: takes the loads and frequencies over it. Returns its seconds. */
double power_end_interval(struct power *power, const struct node_snapshot *node);

/* Whether the next view will want the job's affinity read again. */
bool power_wants_affinity(const struct power *power, struct job *job);

/* From the last interval, with the jobs and limits as they are now. */
struct power_view power_view(const struct power *power, const struct node_snapshot *node,
			     bool with_idle_jobs);
void power_view_free(struct power_view *view);

/* power_limits.c */
struct power_rules power_rules_of(const struct power *power, const struct node_snapshot *node);
void power_follow_plan(struct power *power, const struct node_snapshot *node,
		       const struct power_view *view, const struct power_plan *plan,
		       struct actions *actions);

/* "priority 5 jobs are slowed, …", or NULL. The caller frees it. */
char *power_describe_shedding(const struct power *power);

/*
 * power_admission.c. Watts are a resource like any other: a job fits when those that it would add
 * are within the capacity less what each job draws. With no cap, it fits at once and adds 0 W.
 */
struct power_fit power_check_job(const struct power *power, const struct node_snapshot *node,
				 const struct job *job);
void power_explain_wait(const struct power *power, const struct node_snapshot *node,
			const struct power_fit *fit, struct error *ret_reason);
double power_capacity_watts(const struct power *power, const struct node_snapshot *node);

/* What stopping the job would free: its draw, or what it was admitted for until that shows. */
double power_job_watts(const struct power *power, const struct job *job);

/* Just before a job runs, whether it fits or not: its watts count until the meter shows them. */
struct power_fit power_book_job(const struct power *power, const struct node_snapshot *node,
				struct job *job);

/* When a job starts or resumes, and has its CPUs: books its watts and narrows its frequency. */
void power_admit_job(const struct power *power, const struct node_snapshot *node, struct job *job,
		     struct actions *actions);

/* energy.c. Takes a job's newest CPU time, or with NULL each one's, off a slice around it. */
void energy_discount_inner(const struct node_snapshot *node, const struct job *only);
void energy_account(struct power *power, const struct power_view *view, double seconds);

/* With [gpus] Power=yes, adds to each job's energy what its GPUs have used since the last call. */
void energy_charge_gpus(struct power *power, const struct node_snapshot *node);

/* Once a job's final CPU time is known: charges it for the time since the last reading. */
void energy_close_job(struct power *power, const struct node_snapshot *node, struct job *job);

/* What the energy of a live job would be if it were closed now; NAN with no meter. */
double energy_so_far(const struct power *power, const struct node_snapshot *node,
		     const struct job *job);

/* Whether the latest watts are no trusted measurement. */
static inline bool power_is_modelled(const struct power *power)
{
	return power->meters.panel.choice.modelled ||
		(power->gpus.blind && !power_meter_used_sees_gpus(&power->meters));
}

/* Whether they are unknown only because some GPUs are. */
static inline bool power_misses_gpus(const struct power *power)
{
	return power->gpus.unknown && power_has_meter(&power->meters) &&
		!power_meter_used_sees_gpus(&power->meters);
}

static inline bool has_cpu_time(const struct job *job)
{
	return group_is_active(&job->group) && job->group.usage.cpu_ns != NO_VALUE;
}

/* While its cap is no higher than the one it was admitted under, a job keeps to that frequency. */
static inline uint64_t admitted_khz(const struct power *power, const struct job *job)
{
	if (!job->own_cpus || !job->power.admitted_khz || power->own_cap_watts == 0 ||
	    power->own_cap_watts > job->power.admitted_cap_watts)
		return NO_VALUE;
	return job->power.admitted_khz;
}
