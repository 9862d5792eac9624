/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* One node's part: carries its grant from etcd to its agent, and the agent's report back. */

#include "base/client.h"
#include "cluster/session.h"

struct member {
	struct session *session;
	struct login *login;
	const char *node;
	bool leaving; /* it asks for nothing, so that it is charged only its safe share once gone */

	struct etcd_lease lease;
	struct transfer watch;
	struct ledger_entry entry;
	bool owns_report; /* no other process goes by this node's name */
	bool denied; /* by etcd, so the report cannot be kept true, and is left to expire */

	struct client agent;
	uint64_t asked_ns, asked_serial, answered_ns;
	bool granted; /* the agent holds the entry's grant */
	bool answered; /* otherwise there is a problem */
	struct node_report report;
	struct error problem;
	bool refuses; /* the problem is the agent's settings */
	char *trouble;

	struct node_report sent_report;
	char *sent_problem;
	uint64_t sent_ns; /* 0: what etcd has is not known */
};

/* Keeps the lease and the entry current. */
int member_listen(struct member *member, struct error *error);

/* Hands the grant to the agent, or withdraws it, if that is due. Lowers *next_ns to the next time.
 */
void member_ask_agent(struct member *member, bool in_touch, uint64_t *next_ns);

/* Writes the report if it has changed enough. */
int member_report(struct member *member, struct error *error);

/* After a failure: the lease is renewed, and the report written, at the next chance. */
void member_doubt(struct member *member);

void member_close(struct member *member);
