/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The node's share of a cluster's power budget. See docs/cluster.md. */

#include "agent/server.h"
#include "apply/journal.h"

/* A member starts at its safe share, or with the grant that the last agent handed over. */
void membership_open(struct agent *agent);
void membership_close(struct agent *agent);

/* Before power_reload(), which puts the cap in force. */
void membership_reload(struct agent *agent);

/* 0 if the node is no member. */
double membership_cap_watts(const struct agent *agent);

bool membership_is_grantor(const struct connection *connection);
void membership_lose(const struct connection *connection);
void membership_hand_over(const struct agent *agent);

/* Holds the node to its safe share for good. Returns which journal entries must stay, or NULL. */
journal_filter *membership_stop(struct agent *agent);

int handle_grant(struct call *call);
