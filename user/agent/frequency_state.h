/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the frequency_*.c files share. Other modules use frequency.h. */

#include "agent/frequency.h"
#include "policy/governor.h"
#include "policy/own_cpus.h"

struct managed_policy {
	unsigned number; /* the kernel's */
	struct cpufreq_policy kernel;
	struct governor_state governor;
	uint64_t ceiling_khz, forced_khz;

	struct frequency_decision wanted; /* before the ceiling */
	struct frequency_decision announced; /* by the latest event */
	bool inherited; /* as an earlier agent set it, and not yet announced */
	struct frequency_setting applied;
	uint64_t applied_ns;
	bool disputed; /* the last audit did not find what was applied */
};

/* Lets events of a kind through at once, and then ever more rarely. */
struct backoff {
	uint64_t next_ns, gap_ns;
	uint64_t skipped;
};

struct frequency {
	struct managed_policy *policies;
	size_t count;
	struct cpumask possible, online;
	struct islands islands; /* empty until a job needs them */
	bool rescan_due;
	size_t next_audit;
	bool failed_lately; /* a write, since the last tick */
	struct error failure; /* the latest */

	sd_event_source *timer;
	struct cpu_time *times, *earlier_times;
	uint64_t times_ns; /* 0: there are none */

	struct backoff step_events, repair_events;
};

struct job_claim {
	struct frequency_claim claim;
	bool has_own_cpus; /* or else it runs on the shared ones */
	struct cpumask own_cpus;
};

/* frequency.c */

/* Fails if a policy that follows this job's request could not be written. */
int frequency_check_applied(const struct agent *agent, uint64_t job_id, struct error *error);

/* frequency_jobs.c */

/* The requests of the jobs that are on their CPUs. The caller frees the array. */
size_t frequency_jobs_claims(struct agent *agent, struct job_claim **ret);

/* The CPUs of jobs whose frequency is not the agent's to choose. */
struct cpumask frequency_jobs_left_alone(struct agent *agent);
void frequency_jobs_write_cpusets(struct agent *agent);

/* frequency_events.c */

/* One event for each set of policies that have changed hands in the same way. */
void frequency_announce_decisions(struct agent *agent);
void frequency_announce_step(struct agent *agent, const struct managed_policy *policy,
			     struct governor_state before, uint64_t now);
void frequency_announce_repair(struct agent *agent, const struct managed_policy *policy,
			       const struct cpufreq_attributes *written, uint64_t now);

static inline struct governor_thresholds thresholds_of(const struct governor_settings *settings)
{
	return governor_thresholds(settings->performance, settings->up_threshold,
				   settings->jump_threshold);
}
