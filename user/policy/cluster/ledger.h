/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Moves the grants toward the dues, in steps of which none can exceed a budget. */

#include "policy/cluster/cluster.h"

/* A difference of a fiftieth is within a meter's noise, and not worth a write. */
static inline bool differs_notably(int64_t a_mw, int64_t b_mw)
{
	return llabs(a_mw - b_mw) * 50 > MAX(a_mw, b_mw);
}

/*
 * One round, on the nodes' entries: takes in confirmations, lowers nodes that are in another's way,
 * and raises others into the room that is confirmed free. No node may learn a changed entry before
 * it is stored.
 */
void ledger_advance(struct cluster *cluster);

/*
 * The nodes whose entries differ from `before`, in an order in which storing may stop at any point:
 * no charge rises until every fall is stored. Returns how many.
 */
size_t ledger_list_changes(const struct cluster *cluster, const struct ledger_entry *before,
			   size_t *ret_nodes);

/* Whether the node has yet to confirm a lower grant. */
static inline bool ledger_awaits(const struct ledger_entry *entry)
{
	return entry->charge_mw > MAX(entry->grant_mw, entry->safe_mw);
}
