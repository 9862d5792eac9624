// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The agent's socket, and clients' connections to it. They are real, but have abstract names that
 * are this process's alone. A client's name says which made-up process and user it is.
 */

#include <poll.h>
#include <stddef.h>
#include <sys/un.h>

#include "agent/node/parts.h"
#include "base/client.h"

static LIST_HEAD(, sim_connection) connections;
static struct sockaddr_un listener;
static socklen_t listener_size; /* 0: nobody listens */

static int new_socket(void)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		sim_fail("cannot make a socket: %s", strerror(errno));
	return fd;
}

/* With no name given, the kernel picks one that is free. */
static int listen_on(const char *path)
{
	int fd = new_socket();

	listener = (struct sockaddr_un){ .sun_family = AF_UNIX };
	listener_size = sizeof(listener);
	if (bind(fd, (struct sockaddr *)&listener, sizeof(sa_family_t)) < 0 ||
	    listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, (struct sockaddr *)&listener, &listener_size) < 0)
		sim_fail("cannot listen: %s", strerror(errno));
	return fd;
}

struct client_name {
	sa_family_t family;
	char abstract[2];
	struct ucred credentials;
	char listener[8];
	uint32_t serial;
};

static int peer(int fd, struct ucred *ret)
{
	struct client_name name = {};

	if (getpeername(fd, (struct sockaddr *)&name, &(socklen_t){ sizeof(name) }) < 0)
		return -errno;
	*ret = name.credentials;
	return 0;
}

static size_t peer_groups(int fd, gid_t **ret)
{
	struct ucred credentials = { .uid = NAMELESS };

	peer(fd, &credentials);
	return sim_groups_of(credentials.uid, ret);
}

const struct host_sockets sim_sockets = {
	.listen = listen_on,
	.peer = peer,
	.peer_groups = peer_groups,
};

struct sim_connection *sim_connect(const struct sim_process *process, uid_t uid)
{
	static uint32_t serial;
	struct client_name name = { .family = AF_UNIX,
				    .credentials = { process ? process->pid : 1, uid, uid },
				    .serial = ++serial };
	struct sim_connection *connection;

	if (!agent_is_running())
		return NULL;
	memcpy(name.listener, listener.sun_path, sizeof(name.listener));
	connection = sim_new(struct sim_connection);
	*connection = (struct sim_connection){ .fd = new_socket(), .uid = uid };
	LIST_INSERT_HEAD(&connections, connection, link);
	if (bind(connection->fd, (struct sockaddr *)&name, sizeof(name)) < 0 ||
	    connect(connection->fd, (struct sockaddr *)&listener, listener_size) < 0)
		sim_fail("cannot connect: %s", strerror(errno));
	return connection;
}

void sim_send(struct sim_connection *connection, const json_t *request, int fd)
{
	AUTO_FREE char *line = json_line(request);

	send_with_fd(connection->fd, line, strlen(line), fd, 0);
}

void sim_disconnect(struct sim_connection *connection)
{
	if (!connection || connection->fd < 0)
		return;
	close_and_reset(&connection->fd);
	free(TAKE_PTR(connection->unfinished_line));
	LIST_REMOVE(connection, link);
}

static void receive(struct sim_connection *connection)
{
	char piece[64 * KIB], *line, *end;
	ssize_t n = read(connection->fd, piece, sizeof(piece));
	AUTO_FREE char *text = NULL;

	if (n <= 0) {
		if (n == 0 || errno != EAGAIN)
			sim_disconnect(connection);
		return;
	}
	text = xasprintf("%s%.*s", connection->unfinished_line ?: "", (int)n, piece);
	end = strrchr(text, '\n');
	free(connection->unfinished_line);
	connection->unfinished_line = xstrdup(end ? end + 1 : text);
	for (line = text; (end = strchr(line, '\n')); line = end + 1) {
		AUTO_JSON json_t *message = json_loadb(line, end - line, 0, NULL);

		if (!json_is_object(message))
			sim_fail("the agent has sent this: %.*s", (int)(end - line), line);
		if (connection->heard)
			connection->heard(connection, message);
	}
}

/* The oldest connection first. Hearing a message traces it, which must not start this again. */
bool sim_receive(void)
{
	static bool receiving;
	AUTO_FREE struct sim_connection **polled = NULL;
	AUTO_FREE struct pollfd *sources = NULL;
	struct sim_connection *connection;
	size_t count = 0;

	if (receiving)
		return false;
	LIST_FOREACH(connection, &connections, link) {
		polled = array_grow(polled, count, sizeof(struct sim_connection *));
		polled[count] = connection;
		ARRAY_APPEND(sources, count, (struct pollfd){ connection->fd, POLLIN, 0 });
	}
	if (!count || poll(sources, count, 0) <= 0)
		return false;
	receiving = true;
	while (count-- > 0)
		if (sources[count].revents && polled[count]->fd >= 0)
			receive(polled[count]);
	receiving = false;
	return true;
}

void sim_cut_off_clients(void)
{
	while (sim_receive())
		continue;
	while (!LIST_EMPTY(&connections))
		sim_disconnect(LIST_FIRST(&connections));
}
