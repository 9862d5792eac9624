// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A node's way to etcd: a relay on the loopback address for each member. */

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/file.h"
#include "simulator.h"

/* One direction of a connection. */
struct flow {
	struct flow *next, *back;
	struct simulated_node *node;
	sd_event_source *source;
	int fd;
	bool to_etcd, trapped;
};

static struct sockaddr_in loopback(uint16_t port)
{
	return (struct sockaddr_in){ AF_INET, htons(port), { htonl(INADDR_LOOPBACK) }, {} };
}

int listen_on_loopback(uint16_t *ret_port)
{
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_in address = loopback(0);
	socklen_t size = sizeof(address);

	if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, 64) < 0 ||
	    getsockname(fd, (struct sockaddr *)&address, &size) < 0)
		die("listen on the loopback address");
	*ret_port = ntohs(address.sin_port);
	return fd;
}

static void end_flow(struct flow *flow)
{
	struct flow **link = &flow->node->simulator->flows;

	while (*link != flow)
		link = &(*link)->next;
	*link = flow->next;
	sd_event_source_unref(flow->source);
	close(flow->fd);
	free(flow);
}

static int on_data(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct flow *flow = context;
	struct simulator *simulator = flow->node->simulator;
	char data[65536];
	ssize_t size = recv(fd, data, sizeof(data) - 1, MSG_PEEK);

	data[MAX(size, 0)] = '\0';
	if (flow->node->link == LINK_TRAPPING && flow->to_etcd && strstr(data, "/kv/txn")) {
		flow->trapped = true;
		simulator->trapped = "held";
		link_set_state(flow->node, LINK_CUT);
		return 0;
	}
	if (flow->back->trapped && size > 0) {
		flow->back->trapped = false;
		simulator->trapped = !strstr(data, "\"revision\"") ? "failed" :
			strstr(data, "\"succeeded\"")		   ? "written" :
								     "refused";
	}
	if (size > 0 && read(fd, data, size) == size && write_all(flow->back->fd, data, size) == 0)
		return 0;
	/* Its sender has given up, but etcd must not learn so before it has answered. */
	if (flow->trapped)
		return sd_event_source_set_enabled(source, SD_EVENT_OFF);
	end_flow(flow->back);
	end_flow(flow);
	return 0;
}

static void follow_link(const struct flow *flow)
{
	sd_event_source_set_enabled(flow->source,
				    flow->node->link == LINK_CUT ? SD_EVENT_OFF : SD_EVENT_ON);
}

static struct flow *start_flow(struct simulated_node *node, int fd, bool to_etcd)
{
	struct flow *flow = xcalloc(1, sizeof(*flow));

	*flow = (struct flow){
		.next = node->simulator->flows, .node = node, .fd = fd, .to_etcd = to_etcd
	};
	node->simulator->flows = flow;
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	if (sd_event_add_io(node->simulator->loop, &flow->source, fd, EPOLLIN, on_data, flow) < 0)
		die("watch a connection");
	follow_link(flow);
	return flow;
}

static int on_knock(sd_event_source *source, int listener, uint32_t events, void *context)
{
	const struct door *door = context;
	AUTO_CLOSE int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	AUTO_CLOSE int etcd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_in address = loopback(door->etcd_port);
	struct flow *flow;

	if (client < 0 || connect(etcd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return 0;
	flow = start_flow(door->node, take_fd(&client), true);
	flow->back = start_flow(door->node, take_fd(&etcd), false);
	flow->back->back = flow;
	return 0;
}

void link_open(struct simulated_node *node, const uint16_t *etcd_ports)
{
	for (size_t i = 0; i < ETCD_MEMBERS; i++) {
		struct door *door = &node->doors[i];

		door->node = node;
		door->etcd_port = etcd_ports[i];
		if (door->port == 0 &&
		    sd_event_add_io(node->simulator->loop, NULL, listen_on_loopback(&door->port),
				    EPOLLIN, on_knock, door) < 0)
			die("watch a port");
	}
}

void link_set_state(struct simulated_node *node, enum link_state state)
{
	node->link = state;
	for (const struct flow *flow = node->simulator->flows; flow; flow = flow->next)
		if (flow->node == node)
			follow_link(flow);
}
