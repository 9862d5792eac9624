/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A round's orders, in words. The caller frees each result. */

#include "policy/preempt/live.h"

/* Positive in each resource that a waiter is short of. */
struct amount order_shortage(const struct order *order);

/*
 * "waits for 2 CPUs, with 1 CPU free". `obstacle` names the order's, and
 * `lack` replaces what it waits for, if that is no resource of the round's.
 */
char *order_explain_wait(const struct live_node *node, const struct order *order,
			 const char *obstacle, const char *lack);

struct victim_names {
	const char *claimant, *user, *queue;
	int64_t claimant_priority;
};

/* "for job 9 (urgent) of bob, which needs …": for whom a victim is preempted, and by what right. */
char *order_explain_preemption(const struct live_node *node, const struct sched_job *victim,
			       const struct victim_names *names);
