/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The cluster as etcd has it, for the leader and for the commands. */

#include "cluster/etcd.h"
#include "config/site.h"

struct cluster_state {
	struct site site;
	json_t *orders; /* the operator's: `budgets`, `reservations`, `declared` */
	json_t *problems; /* by node: the report of one that cannot take a grant */
	json_t *leader; /* its record, or NULL */
	int64_t revision, leader_created, ledger_modified, orders_modified;
	bool changed; /* for the owner to clear */
};

/* Loads the layout. After a failure too, state_close() frees what there is. */
int state_open(struct cluster_state *state, const char *layout_path, struct error *error);
void state_close(struct cluster_state *state);

/* Replaces all that was known. */
int state_read(struct cluster_state *state, struct login *login, struct error *error);

/* An etcd_visitor, whose context is the state. */
void state_take(const struct etcd_record *record, void *context);

/*
 * Puts the orders into the site, with the reservations that hold at some time in the coming span.
 * Orders that cannot be followed give -EINVAL, and leave the cluster's budget unset.
 */
int state_follow_orders(struct cluster_state *state, uint64_t span_ns, struct error *error);

static inline json_t *orders_part(const struct cluster_state *state, const char *key)
{
	return json_object_get(state->orders, key);
}
