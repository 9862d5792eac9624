// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The division against its definition, and the ledger against late messages and failures. */

#include "policy/cluster/divide.h"
#include "policy/cluster/ledger.h"
#include "sim/random_cluster.h"

#define NODES 12
#define CENTERS 5
#define HISTORY 4096

/* Where a milliwatt stands in line: by rank, and then by how much of that rank the node has. */
struct place {
	int64_t rank, held_mw;
};

static struct place place_of(const struct node_report *report, int64_t nth_mw)
{
	int64_t reached_mw = report->safe_mw, total_mw = report->floor_mw, rank = INT64_MAX;

	for (size_t i = 0; nth_mw > total_mw; i++) {
		reached_mw = MAX(reached_mw, total_mw);
		if (i == report->level_count)
			return (struct place){ INT64_MIN, nth_mw - reached_mw };
		total_mw += report->demand[i].mw;
		rank = report->demand[i].priority;
	}
	return (struct place){ rank, nth_mw - reached_mw };
}

static bool could_move(const struct cluster *cluster, int64_t *rooms, size_t from, size_t to)
{
	bool fits;

	room_take(cluster, rooms, from, -1);
	fits = room_around(cluster, rooms, to) > 0;
	room_take(cluster, rooms, from, 1);
	return fits;
}

static void check_division(const struct cluster *cluster)
{
	AUTO_FREE int64_t *dues = cluster_divide(cluster);
	int64_t rooms[CENTERS];

	for (size_t i = 0; i < CENTERS; i++)
		rooms[i] = center_limit(&cluster->centers[i]);
	for (size_t i = 0; i < NODES; i++)
		room_take(cluster, rooms, i, dues[i]);
	for (size_t to = 0; to < NODES; to++) {
		const struct node_report *report = &cluster->nodes[to].report;
		struct place next = place_of(report, dues[to] + 1);

		assert_true(room_around(cluster, rooms, to) >= 0);
		assert_in_range(dues[to], report->safe_mw, report->max_mw);
		if (dues[to] == report->max_mw)
			continue;
		assert_int_equal(room_around(cluster, rooms, to), 0);
		for (size_t from = 0; from < NODES; from++) {
			const struct node_report *other = &cluster->nodes[from].report;
			struct place last = place_of(other, dues[from]);

			if (dues[from] == other->safe_mw || !could_move(cluster, rooms, from, to))
				continue;
			assert_true(last.rank >= next.rank);
			assert_true(last.rank > next.rank ||
				    last.held_mw <= next.held_mw + CENTERS);
		}
	}
}

static void no_milliwatt_could_go_to_a_better_claim(void **state)
{
	for (uint64_t seed = 1; seed <= 3000; seed++) {
		struct random random = { seed };
		AUTO_CLUSTER struct cluster cluster = random_cluster(&random, NODES, CENTERS);

		check_division(&cluster);
	}
}

struct machine_state {
	struct node_report now; /* its true state */
	struct ledger_entry grants[HISTORY]; /* on their way to it, in order */
	struct node_report reports[HISTORY]; /* and from it */
	size_t grants_sent, grants_seen, reports_sent, reports_seen;
};

struct world {
	struct random random;
	struct cluster cluster;
	struct machine_state machines[NODES];
	int64_t bounds[CENTERS]; /* a lowered budget binds from when it is confirmed */
};

static void hear_grant(struct machine_state *machine)
{
	const struct ledger_entry *entry;

	machine->grants_seen += machine->grants_seen + 1 < machine->grants_sent;
	entry = &machine->grants[machine->grants_seen];
	machine->now.serial = entry->serial;
	machine->now.cap_mw = entry->grant_mw;
}

static void send_report(struct machine_state *machine)
{
	machine->now.draw_mw = MIN(report_wanted(&machine->now), machine->now.cap_mw);
	machine->reports[machine->reports_sent++] = machine->now;
}

static void hear_report(struct cluster_node *node, struct machine_state *machine)
{
	if (machine->reports_seen == machine->reports_sent)
		return;
	node->report = machine->reports[machine->reports_seen++];
	node->reporting = true;
}

/* The leader dies after that many writes, and the next one starts from what was stored. */
static void lead(struct world *world, int64_t writes)
{
	struct cluster_node *nodes = world->cluster.nodes;
	AUTO_FREE int64_t *rooms = NULL;
	struct ledger_entry before[NODES];
	size_t changed[NODES], count;

	for (size_t i = 0; i < NODES; i++)
		before[i] = nodes[i].entry;
	ledger_advance(&world->cluster);
	rooms = cluster_rooms(&world->cluster, node_charge);
	for (size_t i = 0; i < NODES; i++)
		if (nodes[i].entry.grant_mw > before[i].grant_mw)
			assert_true(room_around(&world->cluster, rooms, i) >= 0);
	count = ledger_list_changes(&world->cluster, before, changed);
	for (const size_t *i = changed; i < changed + count; i++) {
		struct machine_state *machine = &world->machines[*i];

		if (writes-- > 0)
			machine->grants[machine->grants_sent++] = nodes[*i].entry;
		else
			nodes[*i].entry = before[*i];
	}
}

static void act(struct world *world)
{
	struct random *random = &world->random;
	size_t i = random_between(random, 0, NODES - 1);
	struct cluster_node *node = &world->cluster.nodes[i];
	struct machine_state *machine = &world->machines[i];
	int64_t dice = random_between(random, 0, 99);

	if (dice < 25)
		hear_grant(machine);
	else if (dice < 45)
		send_report(machine);
	else if (dice < 75)
		hear_report(node, machine);
	else if (dice < 85)
		lead(world, random_between(random, 0, NODES));
	else if (dice < 92)
		random_demand(random, &machine->now, 3);
	else if (dice < 95) /* it reboots, or loses etcd */
		machine->now.cap_mw = machine->now.safe_mw;
	else if (dice < 97) /* while its agent keeps the cap */
		node->reporting = false;
	else if (dice < 99)
		node->stuck = true;
	else
		random_budget(random, &world->cluster, random_between(random, 0, CENTERS - 1));
}

static void check_caps(struct world *world)
{
	AUTO_FREE int64_t *rooms = cluster_rooms(&world->cluster, node_charge);
	int64_t left[CENTERS];

	for (size_t i = 0; i < CENTERS; i++) {
		int64_t limit = center_limit(&world->cluster.centers[i]);

		left[i] = world->bounds[i] = rooms[i] >= 0 ? limit : MAX(limit, world->bounds[i]);
	}
	for (size_t i = 0; i < NODES; i++)
		room_take(&world->cluster, left, i, world->machines[i].now.cap_mw);
	for (size_t i = 0; i < CENTERS; i++)
		assert_true(left[i] >= 0);
}

static void check_recovery(struct world *world)
{
	AUTO_FREE int64_t *dues = NULL, *rooms = NULL;

	for (int round = 0; round < 4; round++) {
		for (size_t i = 0; i < NODES; i++) {
			struct machine_state *machine = &world->machines[i];

			machine->grants_seen = machine->grants_sent - 1;
			hear_grant(machine);
			machine->reports_seen = machine->reports_sent;
			send_report(machine);
			hear_report(&world->cluster.nodes[i], machine);
		}
		lead(world, NODES);
		check_caps(world);
	}
	dues = cluster_divide(&world->cluster);
	rooms = cluster_rooms(&world->cluster, node_charge);
	for (size_t i = 0; i < NODES; i++) {
		assert_true(room_around(&world->cluster, rooms, i) >= 0);
		assert_true(world->machines[i].now.cap_mw * 50 >= dues[i] * 49);
	}
}

static void caps_never_exceed_a_budget_and_settle_when_failures_end(void **state)
{
	AUTO_FREE struct world *world = xcalloc(1, sizeof(*world));

	for (uint64_t seed = 1; seed <= 300; seed++) {
		world->random = (struct random){ seed };
		world->cluster = random_cluster(&world->random, NODES, CENTERS);
		for (size_t i = 0; i < NODES; i++) {
			struct machine_state *machine = &world->machines[i];

			machine->now = world->cluster.nodes[i].report;
			machine->grants[0] = world->cluster.nodes[i].entry;
			machine->grants_sent = 1;
			machine->grants_seen = machine->reports_sent = machine->reports_seen = 0;
		}
		check_caps(world);
		for (int step = 0; step < HISTORY / 2; step++) {
			act(world);
			check_caps(world);
		}
		check_recovery(world);
		random_cluster_free(&world->cluster);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_milliwatt_could_go_to_a_better_claim),
		cmocka_unit_test(caps_never_exceed_a_budget_and_settle_when_failures_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
