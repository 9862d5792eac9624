/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Who may be preempted for whom, and the fewest of them that will do. */

#include "policy/preempt/ledger.h"

struct pick {
	struct member *victim;
	enum cause cause;
	bool lethal, checkpoint; /* the second counts only without the first */
	struct amount used, limit; /* of the user or queue that is over, before this loss */
};

/* A set of victims under trial. The ledger's accounts and budgets are as if they were taken. */
struct trial {
	struct ledger *ledger;
	struct member *waiter; /* NULL under memory pressure */
	struct amount lack;
	int64_t spare_mib; /* beyond the waiter's need, which checkpoints may fill */
	bool within_share, within_guarantee; /* the waiter, once started */
	size_t reach; /* how many of the candidates may be tried */
	bool may_kill; /* where the action is auto */
	bool take_young; /* whose MinRunTime is not over, and other second choices */

	struct pick *picks;
	size_t count;
	struct amount freed; /* without swap */
	int64_t swappable_mib, copied_mib;
};

/* These leave the victims in `picks`. The first returns whether they are enough. */
bool trial_find_for_waiter(struct trial *trial);
void trial_find_for_pressure(struct trial *trial, int64_t margin_mib);

uint64_t member_mature_ns(const struct member *member);
bool pick_is_checkpointed(const struct pick *pick);
int64_t pick_swappable_mib(const struct pick *pick);
struct amount trial_lack_after(const struct trial *trial, struct amount gain);
void trial_add_pick(struct trial *trial, const struct pick *pick);

/* Whether the node and its user have the memory for it, beside the trial's other checkpoints. */
bool trial_can_checkpoint(const struct trial *trial, const struct member *victim);
