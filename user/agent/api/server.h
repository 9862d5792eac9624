/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The socket's connections and their limits. See docs/reference/protocol.md. */

#include "agent/jobs/submission.h"
#include "base/bytes.h"

/* A reply too long to hold in memory. Each piece is made when the last has gone. */
struct stream {
	bool (*write_more)(struct connection *connection, void *state); /* false after the last */
	void (*free_state)(void *state);
	void *state; /* NULL: there is no stream */
};

/* A reply that is held back. It will be the record of a job, a step, an array or a task. */
struct awaited {
	uint64_t id; /* 0: none */
	uint32_t step;
	uint64_t
		serial; /* of its submission's change that must be on disk; NO_VALUE: it is a job */
	bool until_over; /* and not just until no change to it is under way */
	bool patient; /* or else it is sent when the client's patience would run out */
};

/* What one person holds of the agent. Every limit is counted here, and never by uid. */
struct holdings {
	LIST_ENTRY(holdings) link;
	uint64_t person; /* as person_of() gives it */
	size_t connections, buffered_bytes;
	struct timer *turn_timer; /* set while their next request must wait for other people's */
	TAILQ_HEAD(, connection) queue; /* of those that wait for that */
};

struct connection {
	struct agent *agent;
	struct server *server;
	LIST_ENTRY(connection) link, listener_link;
	struct holdings *holdings;
	TAILQ_ENTRY(connection) queue_link;
	bool queued;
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
	struct history_probe *probe; /* what it is parked for */
	struct stream stream;
	bool follows_events;
	bool is_listener;
	struct step *step; /* whose client this is */
	struct awaited awaited;
	uint64_t awaited_reload; /* by agent->reloads_begun; 0: none */
	struct bytes payload; /* the parts that have come for its next submission */
};

struct server {
	int fd;
	char *path;
	sd_event_source *source;
	struct timer *resume_timer;
	struct descriptors *descriptors;
	uint64_t (*serve)(struct connection *connection, const char *line, size_t length);
	LIST_HEAD(, connection) connections;
	LIST_HEAD(, connection) listeners; /* a few of those, among them all that await or follow */
	struct connection *serving; /* its buffers are in use */
	size_t connection_count, buffered_bytes;
	LIST_HEAD(, holdings) holdings;
};

#define for_each_connection(connection, agent)                                           \
	for (struct connection *connection =                                             \
		     (agent)->server ? LIST_FIRST(&(agent)->server->connections) : NULL; \
	     connection; connection = LIST_NEXT(connection, link))

#define for_each_listener(connection, agent)                                           \
	for (struct connection *connection =                                           \
		     (agent)->server ? LIST_FIRST(&(agent)->server->listeners) : NULL; \
	     connection; connection = LIST_NEXT(connection, listener_link))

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

/* How many of that person's connections pass the test. For root, who has no limits, it is 0. */
unsigned connections_counted(const struct connection *asker,
			     bool (*test)(const struct connection *other));

/* Whether PrivateData lets the caller see what belongs to that user. */
bool connection_may_see(const struct connection *connection, uid_t owner);

/* Takes out of a record what /proc would hide from the caller, and returns it. */
json_t *connection_filter(const struct connection *connection, json_t *record);
bool connection_sees_commands(const struct connection *connection);

/* Holds back the reply until the group's job is steady. */
static inline void connection_await(struct connection *connection, const struct group *group)
{
	connection->awaited = (struct awaited){ group->job->id, group->step, .serial = NO_VALUE };
}

/* Sends the record as it is now; or, once something else has been sent, takes the next request. */
void connection_answer_awaited(struct connection *connection);
void connection_end_awaiting(struct connection *connection);

/* awaiting.c. These answer the connections whose `awaited` has come about. */
void server_answer_awaiting(struct agent *agent, struct job *job);
void server_answer_submission(struct agent *agent, const struct submission *submission, bool saved);
void server_refuse_submission(struct agent *agent, const struct submission *submission, int r,
			      const char *text);

/* Adds to the payload, within the limit on what the agent holds for one user. */
int connection_add_payload(struct connection *connection, const char *part, struct error *error);

/* All of it, which the caller frees. */
char *connection_take_payload(struct connection *connection);

/* Has the requests that are parked tried again. */
void server_retry_parked(struct agent *agent);

void connection_refuse(struct connection *connection, int r, const char *text);
