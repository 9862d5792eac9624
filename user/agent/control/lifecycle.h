/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* When a job's time is up, how it has ended, and what to do when it outgrows its memory. */

#include "agent/enforce/actions.h"
#include "agent/sample/snapshot.h"

/* Returns when to look at the job again, or NO_VALUE. */
uint64_t lifecycle_decide(const struct node_snapshot *node, struct job *job,
			  struct actions *actions);

/* Whether nothing of it is left, so that its record can be closed. */
bool step_has_ended(const struct node_snapshot *node, const struct step *step);
bool job_has_ended(struct job *job);

/* Whether no change to it is under way. */
bool job_is_steady(struct job *job);

/* Sets its exit code and reason, by the group whose command decides. Returns its state. */
enum job_state group_conclude(const struct node_snapshot *node, struct group *group,
			      const struct group *command);

/* memory.c. At each tick: lifts memory.high where a group has been stalled for StallTimeout. */
void lift_stalls(const struct node_snapshot *node, struct job *job, struct actions *actions);

/* Tells the user of each step's first out-of-memory kill, once. */
void report_ooms(const struct node_snapshot *node, struct job *job, struct actions *actions);

/* What was killed, at which limit, and what to ask for next time. The caller frees it. */
char *explain_oom(const struct node_snapshot *node, struct group *group);
char *advise_after_oom(const struct node_snapshot *node, struct group *group); /* the last part */
bool group_reached_its_ceiling(const struct group *group);

/* Bounds all advice for the job. The node's memory must have just been sampled. */
void note_most_memory(const struct node_snapshot *node, struct job *job);

/* At its end: tells the user what it has left in tmpfs or shared memory. */
void report_leftover(const struct node_snapshot *node, struct job *job, struct actions *actions);

/* following.c. Ends a job whose cgroups together pass its ceiling, or says that it would. */
void following_decide(const struct node_snapshot *node, struct job *job, struct actions *actions);
void report_first_move(const struct node_snapshot *node, struct job *job, const char *cgroup,
		       struct actions *actions);
void report_left_running(struct group *group, struct actions *actions);

/* `kinds` has a bit for each of daemon_kinds that has done work for it. */
void report_daemons(struct job *job, unsigned kinds, struct actions *actions);
