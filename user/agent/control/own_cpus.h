/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The CPUs that jobs have to themselves, for --pin or --cpu-freq. See docs/reference/cpus.md. */

#include "agent/enforce/actions.h"
#include "agent/sample/snapshot.h"
#include "policy/whole_cores.h"

/* Who has which CPUs. A preempted job has none. */
struct cpu_owners {
	struct cpumask owned;
	struct cpumask avoided; /* preempted jobs would like them back, or Slurm's jobs are there */
	size_t sharers; /* jobs on the CPUs that are not owned */
	double shared_cpus; /* that those have asked for */
	struct job *owed; /* a job that waits for cores, and for which victims have been taken */
};

/*
 * own_cpus_check.c. Refuses a new job's --cpu-freq or --pin if it is malformed, forbidden or
 * impossible, and pins the job if its queue says so.
 */
int frequency_check_job(const struct node_snapshot *node, struct job *job, struct error *error);

/* own_cpus.c. Leaves out `except`, unless that is NULL. */
struct cpu_owners cpu_owners(const struct node_snapshot *node, const struct job *except);
unsigned unowned_cpus(const struct node_snapshot *node, const struct cpu_owners *owners);

/* Admitted, and not frozen as a victim. */
bool job_occupies_cpus(struct job *job);

/* Of two that have yet to start. */
bool jobs_want_same_cpus(const struct job *a, const struct job *b);

/* As domains_choose(). */
int own_cpus_choose(const struct node_snapshot *node, const struct cpu_owners *owners,
		    const struct job *job, unsigned to_leave, struct cpumask *ret);

/*
 * Whether a waiting or preempted job could have its CPUs now: its own, or else a shared one. If
 * not, it says what the job "waits for …".
 */
bool own_cpus_are_free(const struct node_snapshot *node, struct job *job, struct error *ret_reason);

/* As a job starts or resumes. */
void own_cpus_reserve(const struct node_snapshot *node, struct job *job, struct actions *actions);

/* Replaces cores that have gone offline, if others are free. After a hot-plug, it does more. */
void own_cpus_mend(const struct node_snapshot *node, bool plugged, struct actions *actions);

/* own_cpus_round.c. Returns whether any of the round's jobs has or wants CPUs of its own. */
bool own_cpus_enter_round(const struct node_snapshot *node, struct live_node *live,
			  struct step **steps);

/*
 * A job gives up its cores or its GPUs only as a whole, through its command. Its other steps then
 * keep what they hold, as under ballast suspend, unless they are victims themselves.
 */
void step_follow_command(struct sched_job *entry, const struct step *step,
			 struct sched_job *command);

/* cpusets.c. Offline CPUs are among the shared, so that a job can use one that comes back. */
struct cpumask cpusets_shared(const struct node_snapshot *node);

/* Keeps that job, or with NULL each busy job, to its own CPUs or else to the shared ones. */
void cpusets_decide(const struct node_snapshot *node, struct job *only, struct actions *actions);

static inline bool wants_own_cpus(const struct job *job)
{
	return request_owns_cpus(&job->group.request);
}

/* A suspended job lends its CPUs to the shared jobs. */
static inline bool is_on_its_cpus(const struct job *job)
{
	return job->group.state == STATE_RUNNING || group_is_launching(&job->group);
}

static inline struct cpumask own_cpus(const struct job *job)
{
	struct cpumask cpus = {};

	cpumask_parse(job->own_cpus ?: "", &cpus);
	return cpus;
}

static inline unsigned count_online(const struct node_snapshot *node, struct cpumask cpus)
{
	cpumask_keep(&cpus, &node->online);
	return cpumask_count(&cpus);
}

static inline unsigned own_cpus_online(const struct node_snapshot *node, const struct job *job)
{
	return count_online(node, own_cpus(job));
}
