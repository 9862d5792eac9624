/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Winning the election, and then keeping the ledger. */

#include "cluster/session.h"

struct leader {
	struct session *session;
	struct login *login;
	const char *node;
	struct etcd_lease lease;
	int64_t term; /* the revision that created our leader key; 0: we do not lead */
	struct transfer watch; /* while it runs, the session's state is current */
	uint64_t round_ns; /* when the last round began */
	uint64_t *awaited_ns; /* by node: since when it has owed a confirmation, or 0 */
	size_t awaited_count;
	bool pending;
	char *trouble;
};

/* To lose is no error. */
int leader_campaign(struct leader *leader, struct error *error);

/* Does what is due, and lowers *next_ns to when more will be. */
int leader_work(struct leader *leader, uint64_t *next_ns, struct error *error);

void leader_resign(struct leader *leader);
