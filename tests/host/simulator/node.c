// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <sys/socket.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/paths.h"
#include "protocol.h"
#include "simulator.h"

#define TICK_NS (100 * NS_PER_MS)
#define TICKS_IN_A_READING 10 /* the meter is a second behind, at worst */

static const struct power_node *table_of(const struct simulated_node *node)
{
	return &node->simulator->site.layout->model.nodes[node->index];
}

void check_limits(struct simulator *simulator)
{
	const struct cluster *cluster = &simulator->site.cluster;
	AUTO_FREE int64_t *sums = xcalloc(cluster->center_count, sizeof(*sums));

	for (size_t i = 0; i < cluster->node_count; i++)
		room_take(cluster, sums, i, -watts_to_mw(simulator->nodes[i].cap_watts));
	for (size_t i = 0; i < cluster->center_count; i++) {
		if (sums[i] <= cluster->centers[i].budget_mw)
			continue;
		simulator->violations++;
		log_error("the caps in %s add up to %" PRId64 " mW",
			  simulator->site.center_names[i], sums[i]);
	}
}

static void update_cap(struct simulated_node *node)
{
	struct simulator *simulator = node->simulator;
	double watts = node->state == AGENT_SWITCHED_OFF ? mw_to_watts(table_of(node)->down_mw) :
							   share_cap(&node->share, monotonic_ns());

	if (node->state == AGENT_DEAD || watts == node->cap_watts)
		return;
	simulator->changes++;
	simulator->raises += watts > node->cap_watts;
	node->cap_watts = watts;
	check_limits(simulator);
}

static void disconnect(struct simulated_node *node)
{
	node->connection = sd_event_source_unref(node->connection);
	share_withdraw(&node->share);
	update_cap(node);
}

void node_set_state(struct simulated_node *node, enum agent_state state)
{
	node->state = state;
	node->share = share_at_boot(SAFE_WATTS);
	disconnect(node);
}

static json_t *answer_grant(struct simulated_node *node, const json_t *request)
{
	const json_t *watts = json_object_get(request, "watts");

	if (node->state == AGENT_REFUSING)
		return json_pack("{ssss}", "error", "its meter sees only the CPUs", "code",
				 "invalid");
	if (watts)
		share_grant(&node->share, json_number_value(watts), monotonic_ns());
	else
		share_withdraw(&node->share);
	update_cap(node);
	return json_pack("{s{sf si si sf sf s[{sIsf}]}}", "result", "cap_watts", node->cap_watts,
			 "safe_watts", SAFE_WATTS, "floor_watts", FLOOR_WATTS, "max_watts",
			 mw_to_watts(table_of(node)->max_mw), "watts", node->draw_watts, "demand",
			 "priority", (json_int_t)node->priority, "watts", node->demand_watts);
}

static int on_request(sd_event_source *source, int fd, uint32_t events, void *context)
{
	AUTO_JSON json_t *request = NULL, *answer = NULL;
	AUTO_FREE char *line = NULL;
	char text[1024];
	ssize_t size = read(fd, text, sizeof(text));

	if (size <= 0) {
		disconnect(context);
		return 0;
	}
	request = json_loadb(text, size, 0, NULL);
	answer = answer_grant(context, request);
	line = json_line(answer);
	write_all(fd, line, strlen(line));
	return 0;
}

static int on_connection(sd_event_source *source, int listener, uint32_t events, void *context)
{
	struct simulated_node *node = context;
	AUTO_CLOSE int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	if (fd < 0 || node->connection || node->state == AGENT_DEAD ||
	    node->state == AGENT_SWITCHED_OFF)
		return 0;
	if (sd_event_add_io(node->simulator->loop, &node->connection, take_fd(&fd), EPOLLIN,
			    on_request, node) < 0)
		die("watch a connection");
	return sd_event_source_set_io_fd_own(node->connection, true);
}

void node_open(struct simulated_node *node)
{
	const char *name = node->simulator->site.node_names[node->index];
	AUTO_FREE char *path = xasprintf("%s/" AGENT_SOCKET, name);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;

	node->share = share_at_boot(SAFE_WATTS);
	node->cap_watts = SAFE_WATTS;
	node->draw_watts = FLOOR_WATTS;
	if (fd < 0 || make_directories(name, 0755) < 0 || socket_address(path, &address) < 0 ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, 8) < 0 ||
	    sd_event_add_io(node->simulator->loop, NULL, fd, EPOLLIN, on_connection, node) < 0)
		die("listen as an agent");
}

/* A quarter of the nodes idle, and the others want 100 to 290 W over their floor. */
void node_draw_job(struct simulated_node *node)
{
	struct random *random = &node->simulator->random;

	node->priority = random_between(random, 0, PRIORITIES - 1);
	node->demand_watts =
		(double)(random_between(random, 0, 3) ? random_between(random, 100, 290) : 0);
}

static void churn(struct simulated_node *node)
{
	struct simulator *simulator = node->simulator;
	const struct cluster *cluster = &simulator->site.cluster;
	double equal_watts = mw_to_watts(cluster->centers[WHOLE_CLUSTER].budget_mw) /
		(double)cluster->node_count;
	size_t level = CLAMP(node->priority, 0, PRIORITIES - 1);
	double seconds = (double)TICK_NS / NS_PER_SEC;

	simulator->wanted[level] += seconds * node->demand_watts;
	simulator->served[level] +=
		seconds * MIN(node->demand_watts, node->cap_watts - FLOOR_WATTS);
	simulator->served_if_equal[level] +=
		seconds * MIN(node->demand_watts, equal_watts - FLOOR_WATTS);
	if (random_next(&simulator->random) % simulator->churn_ns < TICK_NS)
		node_draw_job(node);
}

static int on_tick(sd_event_source *source, uint64_t now_us, void *context)
{
	struct simulator *simulator = context;
	uint64_t tick = now_us * NS_PER_US / TICK_NS;

	for (size_t i = 0; i < simulator->site.cluster.node_count; i++) {
		struct simulated_node *node = &simulator->nodes[i];

		update_cap(node);
		if ((tick + i) % TICKS_IN_A_READING == 0)
			node->draw_watts = MIN(FLOOR_WATTS + node->demand_watts, node->cap_watts) *
				random_real(&simulator->random, 0.985, 1.015);
		if (simulator->churn_ns)
			churn(node);
	}
	sd_event_source_set_time(source, now_us + TICK_NS / NS_PER_US);
	return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

void nodes_start_clock(struct simulator *simulator)
{
	if (sd_event_add_time(simulator->loop, NULL, CLOCK_MONOTONIC, monotonic_ns() / NS_PER_US,
			      1000, on_tick, simulator) < 0)
		die("set a timer");
}
