/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The one writer of CPU frequency: the load governor, jobs' requests and a power cap's ceilings. */

#include "agent/agent.h"
#include "apply/cpufreq.h"

/* It writes nothing before the loop runs, so ceilings that are set meanwhile survive a handover. */
void frequency_open(struct agent *agent);
void frequency_close(struct agent *agent);
void frequency_reload(struct agent *agent);

/* Follows CPU hot-plug, and mends what other writers have changed. */
void frequency_tick(struct agent *agent, uint64_t now);

/* Settles every policy and writes what changed. Returns how many could not be written. */
size_t frequency_commit(struct agent *agent);

/*
 * A policy keeps its index for as long as the agent runs, and hot-plug can add more. One that is
 * offline has no CPUs and an empty table. Keep no pointer; cpufreq_present_khz() gives its speed.
 */
size_t frequency_policy_count(const struct agent *agent);
const struct cpufreq_policy *frequency_policy(const struct agent *agent, size_t index);

/* The one with the highest top frequency, or NULL. */
const struct cpufreq_policy *frequency_fastest_policy(const struct agent *agent);
const struct cpumask *frequency_online_cpus(const struct agent *agent);

/* The fastest that it may run at by its jobs and governor, were there no ceiling. */
uint64_t frequency_wanted_khz(const struct agent *agent, size_t index);

/*
 * NO_VALUE clears either, and both wait for frequency_commit(). A forced frequency overrides jobs
 * and governor but not the ceiling. Whoever sets a ceiling records the event.
 */
void frequency_set_ceiling(struct agent *agent, size_t index, uint64_t khz);
void frequency_force(struct agent *agent, size_t index, uint64_t khz);

/* What each CPU runs at, or NO_VALUE, in an array by CPU number. The caller frees it. */
uint64_t *frequency_read_cpus(const struct agent *agent);
