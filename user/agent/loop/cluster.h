/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The node's share of a cluster's power budget. See docs/reference/cluster.md. */

#include "agent/core/timer.h"
#include "apply/journal.h"
#include "policy/cluster/share.h"

struct cluster {
	struct share share; /* with no safe share, the node is no member */
	double cap_watts; /* 0 then */
	uint64_t account; /* that may set a grant; 0: none */
	const struct connection *grantor;
	struct timer *expiry;
};

/* A member starts at its safe share, or with the grant that the last agent handed over. */
void cluster_open(struct agent *agent);
void cluster_close(struct agent *agent);

/* With the uid of [cluster] User, or 0. The caller puts the cap in force. */
void cluster_reload(struct agent *agent, uint64_t account);

void cluster_grant(struct agent *agent, double watts);
void cluster_withdraw(struct agent *agent, const char *why);
void cluster_hand_over(const struct agent *agent);

/* Holds the node to its safe share for good. Returns which journal entries must stay, or NULL. */
journal_filter *cluster_stop(struct agent *agent);
