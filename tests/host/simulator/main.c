// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * simulator LAYOUT, in an empty directory: reads a line from the pipe `orders`, and answers on the
 * pipe `answers`. H is a hostlist.
 *
 *   demand H PRIORITY WATTS      over the floor         caps H       their least, most and sum
 *   agent H running|dead|refusing|off                   counts       changes, raises, violations
 *   link H open|cut|trapping                            trapped      held, written or refused
 *   limit CENTER WATTS           what to check          ports        etcd's
 *   churn SECONDS                a job's length, or 0   doors H http|https   its ports for etcd
 *   work                         for each priority, the demand met, and that under an equal split
 */

#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/log.h"
#include "simulator.h"

struct console {
	struct simulator simulator;
	uint16_t ports[3 * ETCD_MEMBERS]; /* for clients, for peers, and for clients without TLS */
	int answers;
};

void die(const char *what)
{
	log_error("cannot %s", what);
	exit(EXIT_FAILURE);
}

static unsigned choose(const char *word, const char *const *choices)
{
	for (unsigned i = 0; choices[i]; i++)
		if (streq(word, choices[i]))
			return i;
	die("understand that order");
}

#define CHOOSE(word, ...) choose(word, (const char *const[]){ __VA_ARGS__, NULL })

static void order_node(struct console *console, struct simulated_node *node, char **words)
{
	switch (CHOOSE(words[0], "demand", "agent", "link", "doors")) {
	case 0:
		node->priority = strtol(words[2], NULL, 10);
		node->demand_watts = strtod(words[3], NULL);
		break;
	case 1:
		node_set_state(node, CHOOSE(words[2], "running", "dead", "refusing", "off"));
		break;
	case 2:
		link_set_state(node, CHOOSE(words[2], "open", "cut", "trapping"));
		break;
	default:
		link_open(node, console->ports + (streq(words[2], "http") ? 2 * ETCD_MEMBERS : 0));
		for (size_t i = 0; i < ETCD_MEMBERS; i++)
			dprintf(console->answers, "%u ", node->doors[i].port);
	}
}

static void order_nodes(struct console *console, char **words)
{
	double least = INFINITY, most = 0, sum = 0;
	AUTO_FREE size_t *nodes = NULL;
	struct error error;
	size_t count;

	if (site_select(&console->simulator.site, words[1], &nodes, &count, &error) < 0)
		die("find those nodes");
	for (size_t i = 0; i < count; i++) {
		struct simulated_node *node = &console->simulator.nodes[nodes[i]];

		least = MIN(least, node->cap_watts);
		most = MAX(most, node->cap_watts);
		sum += node->cap_watts;
		if (!streq(words[0], "caps"))
			order_node(console, node, words);
	}
	if (streq(words[0], "caps"))
		dprintf(console->answers, "%.0f %.0f %.0f", least, most, sum);
}

static void set_limit(struct simulator *simulator, const char *name, const char *watts)
{
	size_t center = site_find_center(&simulator->site,
					 streq(name, "cluster") ? WHOLE_CLUSTER_NAME : name);
	struct error error;

	if (center == NOT_IN_SITE ||
	    parse_budget(watts, &simulator->site.cluster.centers[center].budget_mw, &error) < 0)
		die("set that limit");
	check_limits(simulator);
}

static void set_churn(struct simulator *simulator, const char *seconds)
{
	bool starting = simulator->churn_ns == 0;

	simulator->churn_ns = strtoul(seconds, NULL, 10) * NS_PER_SEC;
	for (size_t i = 0;
	     starting && simulator->churn_ns && i < simulator->site.cluster.node_count; i++)
		node_draw_job(&simulator->nodes[i]);
	for (size_t i = 0; i < PRIORITIES; i++)
		simulator->wanted[i] = simulator->served[i] = simulator->served_if_equal[i] = 0;
}

static void obey(struct console *console, char **words)
{
	struct simulator *simulator = &console->simulator;

	if (streq(words[0], "limit")) {
		set_limit(simulator, words[1], words[2]);
	} else if (streq(words[0], "churn")) {
		set_churn(simulator, words[1]);
	} else if (streq(words[0], "counts")) {
		dprintf(console->answers, "%" PRIu64 " %" PRIu64 " %" PRIu64, simulator->changes,
			simulator->raises, simulator->violations);
	} else if (streq(words[0], "trapped")) {
		dprintf(console->answers, "%s", simulator->trapped ?: "nothing");
	} else if (streq(words[0], "ports")) {
		for (size_t i = 0; i < ARRAY_SIZE(console->ports); i++)
			dprintf(console->answers, "%u ", console->ports[i]);
	} else if (streq(words[0], "work")) {
		for (size_t i = 0; i < PRIORITIES; i++)
			dprintf(console->answers, "%.0f %.0f %.0f ", simulator->wanted[i],
				simulator->served[i], simulator->served_if_equal[i]);
	} else {
		order_nodes(console, words);
	}
}

static int on_order(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct console *console = context;
	char line[1024] = "", *rest = line, *words[4];

	if (read(fd, line, sizeof(line) - 1) <= 0)
		die("read an order");
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = strsep(&rest, " \n") ?: "";
	obey(console, words);
	return dprintf(console->answers, "\n");
}

static int open_pipe(const char *name)
{
	int fd = mkfifo(name, 0600) < 0 ? -1 : open(name, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		die("make a pipe");
	return fd;
}

static void choose_etcd_ports(struct console *console)
{
	int fds[ARRAY_SIZE(console->ports)];

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = listen_on_loopback(&console->ports[i]);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		close(fds[i]);
}

int main(int argc, char **argv)
{
	struct console console = { .simulator.random = { 1 } };
	struct simulator *simulator = &console.simulator;
	struct rlimit descriptors;
	struct error error;

	signal(SIGPIPE, SIG_IGN);
	umask(0);
	if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0)
		setrlimit(RLIMIT_NOFILE,
			  &(struct rlimit){ descriptors.rlim_max, descriptors.rlim_max });
	if (argc != 2 || site_load(&simulator->site, argv[1], &error) < 0 ||
	    sd_event_new(&simulator->loop) < 0)
		die("load the layout");
	simulator->site.cluster.centers[WHOLE_CLUSTER].budget_mw = NO_BUDGET;
	simulator->nodes = xcalloc(simulator->site.cluster.node_count, sizeof(*simulator->nodes));
	for (size_t i = 0; i < simulator->site.cluster.node_count; i++) {
		simulator->nodes[i] = (struct simulated_node){ .simulator = simulator, .index = i };
		node_open(&simulator->nodes[i]);
	}
	nodes_start_clock(simulator);
	choose_etcd_ports(&console);
	console.answers = open_pipe("answers");
	if (sd_event_add_io(simulator->loop, NULL, open_pipe("orders"), EPOLLIN, on_order,
			    &console) < 0)
		die("watch the pipe");
	return sd_event_loop(simulator->loop) < 0;
}
