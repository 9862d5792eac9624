/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Between the guard's files. */

#include "agent/loop/guard.h"

/* guard_culprits.c keeps the list of them. */
void culprits_adopt(struct agent *agent);
void culprit_free(struct guard *guard, struct culprit *culprit);

/* NULL for a tree, and for a job that is over. */
struct job *culprit_job(struct agent *agent, const struct culprit *culprit);

/* After the table of processes is read: which are whose. */
void culprit_find_processes(struct agent *agent, struct culprit *culprit);

/* At each look: what the kernel and the rest of the agent have made of it. */
void culprit_sample(struct agent *agent, struct culprit *culprit);

/* Fills in the priority, and the like. */
void suspect_describe(struct agent *agent, struct suspect *suspect);

/* The one that it was before, or a new one. NULL if it has gone, or there is no slot. */
struct culprit *culprit_for(struct agent *agent, const struct suspect *suspect);

/* guard_orders.c does it, and tells of it. `suspect` is given for one that is new. */
void guard_carry_out(struct agent *agent, const struct guard_outlook *outlook,
		     struct culprit *culprit, struct guard_order order,
		     const struct suspect *suspect);

/* For one that the guard may not touch, or not yet: says so, but not again soon. */
void guard_name_culprit(struct agent *agent, const struct guard_outlook *outlook,
			struct culprit *culprit);
void guard_report_no_culprit(struct agent *agent);
