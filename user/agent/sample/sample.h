/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Reads the machine into the snapshot: most of it once a tick, and the rest when it is needed. */

#include "agent/sample/snapshot.h"

/* The snapshot, at the present time. */
static inline const struct node_snapshot *snapshot(struct agent *agent)
{
	agent->node->now_ns = monotonic_ns();
	agent->node->settings = agent->settings;
	return agent->node;
}

/* sample.c. The first learns what does not change; the second loads or adopts the BPF programs. */
int sample_node(struct agent *agent, struct error *error);
int sample_open(struct agent *agent, struct error *error);

/* The pins outlast an enforcing agent, unless it has stopped with no job to count. */
void sample_close(struct agent *agent, bool keep_pins);

/* Every job's figures, the CPUs' loads, and the rates over the interval. */
void sample_tick(struct agent *agent);
void sample_memory(struct agent *agent);
void sample_controllers(struct agent *agent);

/* usage.c. Between ticks: the totals, and no rates. */
void sample_jobs(struct agent *agent);
void sample_job(struct agent *agent, struct job *job);
void sample_job_alone(struct agent *agent, struct job *job); /* and none around or inside it */
void sample_rates(struct agent *agent, struct group *group);
void sample_throttling(struct group *group);

/* Has the maps count the group. `leader`, unless 0, is the process whose exit status counts. */
int usage_watch(struct agent *agent, struct group *group, pid_t leader, bool on_time,
		struct error *error);

/* For a group with a past: watches it again, and carries its totals over if the maps are new. */
void usage_adopt(struct agent *agent, struct group *group, pid_t leader);

/* For a new group whose cgroup an earlier one had: leaves out the CPU time which that has. */
void usage_continue_from(struct group *group, const struct group *earlier);

/* For a group whose cgroup has been made anew: its figures go on in that one. */
int usage_move_watch(struct agent *agent, struct group *group);

/* A group that is over holds nothing; its totals and peaks stay. */
void usage_close(struct group *group);

/* nesting.c. The first follows a reading of every job, and the second a job's last. */
void nesting_add_up(struct job_index *index);
void nesting_close_job(const struct node_snapshot *node, struct job *job);

/* A new login begins with its slice's CPU time, in which some short jobs may be over already. */
void nesting_take_in_finished(struct job_index *index, struct job *login, uint64_t slice_inode);
void nesting_adopt(struct job_index *index);

/* leftovers.c. What finished jobs have left in tmpfs and shared memory. */
void sample_leftovers(struct agent *agent);
void sample_leftovers_close(struct node_snapshot *node);

/* For a job whose last process has gone: sets tmpfs_left_bytes, and follows that from now on. */
void sample_leftover_of(struct agent *agent, struct job *job);

/* leftovers_file.c keeps them for the next agent of this boot. */
void leftovers_load(struct node_snapshot *node);
void leftovers_save(const struct node_snapshot *node);

/* processes.c. When a job is looked at: who has exited, and what has emptied. */
void sample_exits(struct agent *agent, struct job *job);

/* Once a tick: what has happened to a job's commands that wakes nobody. */
void sample_commands(struct agent *agent, struct job *job);

/* Before a round: who is stopped while waiting, and on which CPUs each may run. */
void sample_waiters(struct agent *agent);
void sample_locked_memory(struct agent *agent);
void sample_affinity(struct job *job);

/* cpus.c. Follows hot-plug and turbo, or with `afresh` reads every policy again. */
void sample_policies(struct agent *agent, bool afresh);
void sample_frequency_domains(struct agent *agent);

/* For a job that may get CPUs of its own: which it could be given. */
void sample_allowed_cpus(struct agent *agent, struct job *job);

/* frequencies.c */
void sample_frequencies_open(struct agent *agent);
void sample_frequencies_close(struct agent *agent);

/* As an interval ends: has that many policies read, in turn, just before the next one does. */
void sample_frequencies(struct agent *agent, size_t count);

/* Starts that, if it is due. True: the tick is to wait, and has been set for when they are in. */
bool sample_frequencies_before_tick(struct agent *agent, bool all);

/* Has them all read, unless they just were. Returns until when that is worth waiting for, or 0. */
uint64_t sample_all_frequencies(struct agent *agent, uint64_t asked_ns);
void sample_frequencies_changed(struct agent *agent);

/* What each CPU was lately seen to run at, or NO_VALUE, by CPU number. The caller frees it. */
uint64_t *cpu_frequencies(const struct node_snapshot *node);
