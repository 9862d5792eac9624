/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The socket: connections, their limits, and one request at a time from each. See docs/protocol.md.
 */

#include "agent/agent.h"

struct buffer {
	char *data;
	size_t start, end, capacity;
};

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
	sd_event_source *source, *timer;
	struct buffer input, output;
	bool broken; /* it is closed when the loop next comes to it */

	struct stream stream;
	bool follows_events;
	struct step *step; /* whose client this is */
	struct group_id awaited; /* the reply is its record, once it has settled; job 0: none */
};

struct server {
	int fd;
	char *path;
	sd_event_source *source, *resume_timer;
	struct descriptors *descriptors;
	LIST_HEAD(, connection) connections;
	size_t connection_count;
	LIST_HEAD(, account) accounts;
};

#define for_each_connection(connection, agent)                                           \
	for (struct connection *connection =                                             \
		     (agent)->server ? LIST_FIRST(&(agent)->server->connections) : NULL; \
	     connection; connection = LIST_NEXT(connection, link))

int server_open(struct agent *agent, struct error *error);
void server_close(struct server *server);

/* Neither blocks or fails: a client that does not read is dropped. Nothing is freed under the
 * caller. */
void connection_write(struct connection *connection, const char *data, size_t size);

static inline void connection_print(struct connection *connection, const char *text)
{
	connection_write(connection, text, strlen(text));
}

/* The line {"KEY":VALUE}. Takes over the value. */
void connection_send(struct connection *connection, const char *key, json_t *value);

/* Parts the connection from its step, after which it may time out like any other. */
void connection_unbind(struct connection *connection);

/* Returns the socket, for another process to answer on; this one is done with it. */
int connection_detach(struct connection *connection);

/* Whether PrivateData lets the caller see what belongs to that user. */
bool connection_may_see(const struct connection *connection, uid_t owner);

/* Holds back the reply until the job has settled, or the client's patience would run out. */
void connection_await(struct connection *connection, const struct group *group);
void server_answer_awaiting(struct job *job);

/* One request. A handler returns 0 to send `result`, a negative errno to refuse, or CALL_ANSWERED.
 */
struct call {
	struct agent *agent;
	struct connection *connection;
	uid_t uid;
	const json_t *request;
	json_t *result;
	struct error error;
};

#define CALL_ANSWERED 1 /* the handler has replied itself, or will */

/* In requests.c: parses a line, runs its handler and replies. */
void request_serve(struct connection *connection, const char *line, size_t length);
void request_refuse(struct connection *connection, int r, const char *text);

/* Each leaves *value alone if the field is absent or null, and refuses a wrong type or range. */
int call_integer(struct call *call, const char *key, int64_t min, int64_t max, int64_t *value);
int call_amount(struct call *call, const char *key, uint64_t max, uint64_t *value);
int call_number(struct call *call, const char *key, double min, double max, double *value);
int call_text(struct call *call, const char *key, size_t limit_bytes, const char **value);

/* The job that the `job` field names: one that the caller may see, or a live one that they may
 * change. */
int call_visible_job(struct call *call, struct job **ret);
int call_own_job(struct call *call, enum control control, struct job **ret);
