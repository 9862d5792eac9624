/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The socket's connections and their limits. See docs/protocol.md. */

#include "agent/jobs/job.h"
#include "base/bytes.h"

/* A reply too long to hold in memory. Each piece is made when the last has gone. */
struct stream {
	bool (*write_more)(struct connection *connection, void *state); /* false after the last */
	void (*free_state)(void *state);
	void *state; /* NULL: there is no stream */
};

struct connection {
	struct agent *agent;
	struct server *server;
	LIST_ENTRY(connection) link;
	struct account *account; /* what its user holds in all */
	pid_t pid;
	uid_t uid;
	int fd;
	int passed_fd; /* the latest pidfd that came with a request, or -1 */
	sd_event_source *source;
	struct timer *timer;
	struct bytes input, output;
	bool broken; /* it is closed when the loop next comes to it */

	bool parked; /* its next request waits a moment, for a name or for new settings */
	bool was_parked; /* and does not wait again */
	uint64_t asked_ns; /* when that request was first looked at; 0: it has not been */
	struct stream stream;
	bool follows_events;
	struct step *step; /* whose client this is */
	struct group_id awaited; /* the reply is its record, once it is steady; job 0: none */
};

struct server {
	int fd;
	char *path;
	sd_event_source *source;
	struct timer *resume_timer;
	struct descriptors *descriptors;
	uint64_t (*serve)(struct connection *connection, const char *line, size_t length);
	LIST_HEAD(, connection) connections;
	size_t connection_count;
	LIST_HEAD(, account) accounts;
};

#define for_each_connection(connection, agent)                                           \
	for (struct connection *connection =                                             \
		     (agent)->server ? LIST_FIRST(&(agent)->server->connections) : NULL; \
	     connection; connection = LIST_NEXT(connection, link))

/* Serves one request. Returns 0, or until when to wait for a notification and then try again. */
typedef uint64_t request_handler(struct connection *connection, const char *line, size_t length);

int server_open(struct agent *agent, request_handler *serve, struct error *error);
void server_close(struct server *server);

/* Neither blocks or fails: a client that does not read is dropped. Nothing is freed under the
 * caller. */
void connection_write(struct connection *connection, const char *data, size_t size);

static inline void connection_print(struct connection *connection, const char *text)
{
	connection_write(connection, text, strlen(text));
}

void connection_send_object(struct connection *connection, const json_t *message);

/* The line {"KEY":VALUE}. Takes over the value. */
void connection_send(struct connection *connection, const char *key, json_t *value);

/* Parts the connection from its step, after which it may time out like any other. */
void connection_unbind(struct connection *connection);

/* Returns the socket, for another process to answer on; this one is done with it. */
int connection_detach(struct connection *connection);

/* Whether PrivateData lets the caller see what belongs to that user. */
bool connection_may_see(const struct connection *connection, uid_t owner);

/* Holds back the reply until the job is steady, or the client's patience would run out. */
void connection_await(struct connection *connection, const struct group *group);
void server_answer_awaiting(struct agent *agent, struct job *job);

/* Has the requests that are parked tried again. */
void server_retry_parked(struct agent *agent);

void connection_refuse(struct connection *connection, int r, const char *text);
