/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A job from its arrival to its record: its time limit, and its ending. */

#include "agent/agent.h"

/* Puts a new job among the live ones. */
void job_add(struct job *job);

/* Starts to look after one that is already among them. */
void job_attend(struct job *job);

/* Has the job looked at, and saved if it has changed, when the loop next turns. */
void job_wake(struct job *job);

/* Notices what has happened to a live job behind the agent's back. */
void job_tick(struct job *job);

/* Follows the step's command and client, whose pidfds are set. */
int step_follow(struct step *step);

/*
 * Ends a step, or a job with all its steps: SIGTERM now and SIGKILL after the grace. `verdict` is
 * its final state. A group that is already ending keeps its first verdict.
 */
void group_end(struct group *group, enum job_state verdict, uint64_t grace_ns, const char *format,
	       ...) PRINTF_LIKE(4);

/* Signals and thaws a group that is ending, once. Returns how many processes that reached. */
unsigned group_ask_to_leave(struct group *group);

/* For a job that the agent did not launch, or a step of one, whose processes have left. */
void job_complete(struct job *job);
void step_complete(struct step *step);

/* Tells the step's client that it is over. */
void step_send_finished(struct step *step, struct connection *connection);

/* When to look again at a cgroup that is emptying or freezing: soon at first, then less often. */
static inline uint64_t next_poll_ns(uint64_t since_ns, uint64_t now)
{
	return now + CLAMP(subtract_or_zero(now, since_ns) / 4, NS_PER_MS, 100 * NS_PER_MS);
}
