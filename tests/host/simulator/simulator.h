/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * Nodes for real ballast-cluster processes to talk to. Each has an agent's socket, which runs the
 * agent's own rule for a share, a meter, and a link to etcd that can be cut. The sum of the caps is
 * checked against the limits whenever one changes.
 */

#include <systemd/sd-event.h>

#include "config/site.h"
#include "policy/cluster/share.h"
#include "support/testing.h"

#define ETCD_MEMBERS 3
#define FLOOR_WATTS 110
#define SAFE_WATTS 120
#define PRIORITIES 3 /* that churn deals out */

enum agent_state {
	AGENT_RUNNING,
	AGENT_DEAD, /* and its last cap stays in force */
	AGENT_REFUSING,
	AGENT_SWITCHED_OFF,
};

enum link_state {
	LINK_OPEN,
	LINK_CUT, /* what is sent is held, and delivered once the link is open again */
	LINK_TRAPPING, /* open until a transaction is sent, which is held with all after it */
};

struct door {
	struct simulated_node *node;
	uint16_t port, etcd_port;
};

struct simulated_node {
	struct simulator *simulator;
	size_t index;
	enum agent_state state;
	struct share share;
	sd_event_source *connection;
	double cap_watts, draw_watts, demand_watts;
	int64_t priority;

	enum link_state link;
	struct door doors[ETCD_MEMBERS];
};

struct simulator {
	sd_event *loop;
	struct site site; /* its budgets are the limits to check */
	struct simulated_node *nodes;
	struct flow *flows;
	uint64_t changes, raises, violations;
	const char *trapped; /* what has become of the trapped transaction */

	struct random random;
	uint64_t churn_ns; /* how long a job lasts on average; 0: demand stands still */
	double wanted[PRIORITIES], served[PRIORITIES], served_if_equal[PRIORITIES]; /* joules */
};

_Noreturn void die(const char *what);

void node_open(struct simulated_node *node);
void node_set_state(struct simulated_node *node, enum agent_state state);
void node_draw_job(struct simulated_node *node);
void nodes_start_clock(struct simulator *simulator);
void check_limits(struct simulator *simulator);

/* Listens on a free port of the loopback address. */
int listen_on_loopback(uint16_t *ret_port);
void link_open(struct simulated_node *node, const uint16_t *etcd_ports);
void link_set_state(struct simulated_node *node, enum link_state state);
