/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* CPU frequency: the load governor, jobs' requests, and a power cap's ceilings. */

#include <math.h>

#include "agent/control/own_cpus.h"
#include "apply/cpufreq_write.h"
#include "policy/backoff.h"
#include "policy/governor.h"

/* One for each of the snapshot's policies. */
struct policy_control {
	size_t step_count; /* for which the governor was started */
	struct governor_state governor;
	struct governor_state
		before; /* its last step, which is taken back if it cannot be written */
	uint64_t before_khz;
	/* NO_VALUE: none. A forced frequency overrides jobs and governor, but not the ceiling. */
	uint64_t ceiling_khz, forced_khz;
	struct frequency_decision wanted; /* before the ceiling */
	struct frequency_decision announced; /* by the latest event */
	bool deferred; /* its write waits for another turn of the loop */
	uint64_t written_for; /* the job that decided its latest write, if one did */
	uint64_t announced_top_khz, announced_limit_khz, seen_limit_khz; /* 0: none */
	bool inherited; /* as an earlier agent set it, and not yet announced */
};

struct frequency {
	struct policy_control *policies;
	size_t count;
	uint64_t hands_off_until_ns; /* a manager is setting frequencies, on CPUs not yet known */
	struct cpu_time *times; /* at the governor's last look */
	uint64_t times_ns; /* 0: there are none */
	struct backoff step_events, repair_events, limit_events;
	size_t next_audit, next_write;
	struct timer *backlog_timer;
	uint64_t *placing; /* the jobs whose launch waits for deferred writes */
	size_t placing_count;
	struct cpumask shared_cpus; /* that the idle jobs' cpusets were made for */
	struct cpumask mended_online; /* the online CPUs when jobs' own were last looked at */
	bool stopping; /* only ceilings can outlast the agent */
	bool failed_lately; /* a write, since the last tick */
	struct error failure; /* the latest */
};

/* frequency.c. After the snapshot's policies were read again. */
void frequency_follow_policies(struct frequency *frequency, const struct node_snapshot *node);

/* Asks for each policy's setting that is not in place. */
void frequency_decide(struct frequency *frequency, const struct node_snapshot *node,
		      struct actions *actions);

/* The same after a step of the load governor, by the CPUs' times now. */
void frequency_govern(struct frequency *frequency, const struct node_snapshot *node,
		      const struct cpu_time *times, struct actions *actions);

/* The fastest that it may run at by its jobs and governor, were there no ceiling. */
uint64_t frequency_wanted_khz(const struct frequency *frequency, const struct node_snapshot *node,
			      size_t index);

static inline bool is_governing(const struct node_snapshot *node)
{
	return node->settings->governor.mode == GOVERNOR_LOAD && node->policy_count > 0;
}

static inline struct governor_thresholds thresholds_of(const struct governor_settings *settings)
{
	return governor_thresholds(settings->performance, settings->up_threshold,
				   settings->jump_threshold);
}

/* frequency_events.c, after the writes: one event for each set of policies that changed alike. */
void frequency_announce_decisions(struct frequency *frequency, const struct node_snapshot *node,
				  struct actions *actions);
void frequency_announce_steps(struct frequency *frequency, const struct node_snapshot *node,
			      struct actions *actions);
void frequency_announce_repair(struct frequency *frequency, const struct node_snapshot *node,
			       size_t index, const struct cpufreq_repair *repair,
			       struct actions *actions);
void frequency_announce_limit(struct frequency *frequency, const struct node_snapshot *node,
			      size_t index, struct actions *actions);
void frequency_announce_tops(struct frequency *frequency, const struct node_snapshot *node,
			     struct actions *actions);
