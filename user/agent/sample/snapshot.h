/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Everything that a decision may know of the node. Reading it costs no system call. */

#include "agent/core/user_names.h"
#include "agent/jobs/idle.h"
#include "agent/sample/gpus.h"
#include "apply/cgroup_tree.h"
#include "apply/cpufreq_write.h"
#include "base/meminfo.h"
#include "policy/own_cpus.h"

/* Shares of the last tick, from 0 to 1; NAN before the first. `load` includes `nice`. */
struct cpu_load {
	double load, nice;
};

/* It keeps its index for as long as the agent runs. While offline it has no CPUs and no table. */
struct cpu_policy {
	unsigned number; /* the kernel's */
	struct cpufreq_policy kernel;
	struct cpufreq_speed speed;
	uint64_t speed_ns; /* when that was read; 0: never */
	struct frequency_setting applied;
	uint64_t applied_ns;
	bool failed; /* the last write did */
	unsigned busy_writes; /* in a row, that the kernel was too busy for */
	bool retaken; /* by a write, from another program; the next audit tells it */
	struct cpufreq_repair repair;
};

/* A finished job that still has pages in tmpfs or shared memory. */
struct leftover {
	uint64_t job, uid;
	char *name, *cgroup;
	struct memcg_id memcg;
	uint64_t outer_serial; /* of the memory cgroup of the job that it was inside; 0: none */
	uint64_t tree_bytes; /* with those of the jobs that were inside it */
	uint64_t bytes;

	/* Where the kernel hands a removed cgroup's pages to the one around it. */
	struct memcg_id heir; /* that has them now; none while its own has */
	uint64_t counted_serial; /* of the heir whose pages were last shared out; 0: none */
	uint64_t unnamed_bytes; /* that no leftover accounted for there */
	bool estimated;
};

struct node_snapshot {
	uint64_t now_ns; /* monotonic */
	const struct settings *settings;
	const struct user_names *user_names;
	struct job_index *jobs; /* each with its usage */

	char name[HOST_NAME_MAX + 1];
	struct boot_id boot_id;
	uint64_t start_time_ns; /* the agent's, in real time */
	int64_t boot_time_ns;
	bool observing, under_systemd;
	enum cgroup_mode cgroup_mode;
	bool has_memory_controller, has_swap_accounting, has_meter;
	bool has_cpu_controller, has_cpuset_controller,
		has_pids_controller; /* as of the last request */

	uint64_t tick_ns; /* of the last tick */
	uint64_t jobs_sampled_ns; /* then, or for a round since */
	struct meminfo memory; /* read only for whoever needs it */
	struct leftover *leftovers; /* likewise; the largest first */
	size_t leftover_count;
	uint64_t leftovers_due_ns; /* when a tick reads them; 0: none need */

	unsigned cpu_count; /* the highest possible number, plus one */
	struct cpumask possible, online;
	struct cpu_domains cores, numa_nodes; /* of the online CPUs */
	struct cpumask tickless; /* nohz_full */
	struct cpumask undisturbed; /* isolated, where reading a frequency would interrupt them */
	struct cpu_time *cpu_times; /* at the last tick; by CPU number, like cpu_loads */
	struct cpu_load *cpu_loads;
	struct cpu_policy *policies;
	size_t policy_count, next_policy_to_watch;
	struct frequency_sweeps *sweeps;
	struct cpu_domains frequency_domains; /* empty until a job needs them */
	bool rescan_due;
	uint64_t ticks_lacking_policy; /* on end, in which some online CPU had none */

	struct gpu_table gpus;
};

static inline bool policy_is_online(const struct cpu_policy *policy)
{
	return policy->kernel.count > 0;
}

static inline struct user_name owner_name(const struct node_snapshot *node, const struct job *job)
{
	return user_name(node->user_names, job->uid);
}

/* What neither suspending the group nor ending it would free, since it is only counted. */
static inline uint64_t unreachable_bytes(const struct node_snapshot *node,
					 const struct group *group)
{
	return group->job->source->follows && !node->settings->follow_processes ?
		group->usage.outside_anon_bytes :
		0;
}

static inline uint64_t reachable_bytes(const struct node_snapshot *node, const struct group *group)
{
	return subtract_or_zero(known_bytes(group->usage.anon_bytes),
				unreachable_bytes(node, group));
}

/* The one with the highest top frequency, or NULL. */
const struct cpufreq_policy *fastest_policy(const struct node_snapshot *node);

/* The ceilings that a job asking for this much would get. */
struct ceilings ceilings_for_request(const struct node_snapshot *node, uint64_t mem_bytes);

/* Works out the ceilings of a job and its steps from their requests. Nothing is written. */
void job_compute_ceilings(const struct node_snapshot *node, struct job *job);
