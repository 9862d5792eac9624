// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/api/server.h"

#include <fcntl.h>
#include <sys/un.h>

#include "agent/api/descriptors.h"
#include "agent/api/history_probe.h"
#include "agent/loop/cluster.h"
#include "agent/report/report.h"
#include "base/client.h"
#include "base/job_record.h"
#include "base/paths.h"
#include "base/units.h"
#include "protocol.h"

#define CONNECTIONS_PER_PERSON 1024
#define BUFFERED_BYTES_PER_PERSON (64 * MIB)
#define SPARE_CONNECTIONS_LIMIT 4096
#define BUFFERED_BYTES_LIMIT (128 * MIB)
#define CONNECTIONS_WITHOUT_TURNS 8
#define SILENCE_LIMIT_NS (30 * NS_PER_SEC)
#define ACCEPT_PAUSE_NS (100 * NS_PER_MS)
#define READ_CHUNK_BYTES (4 * KIB)

static size_t buffered_bytes(const struct connection *connection)
{
	return bytes_size(&connection->input) + bytes_size(&connection->output) +
		bytes_size(&connection->payload);
}

static void append(struct connection *connection, struct bytes *buffer, const char *data,
		   size_t size)
{
	bytes_append(buffer, data, size);
	connection->holdings->buffered_bytes += size;
	connection->server->buffered_bytes += size;
}

static void discount(struct connection *connection, size_t size)
{
	connection->holdings->buffered_bytes -= size;
	connection->server->buffered_bytes -= size;
}

/* An idle connection holds no memory. */
static void consume(struct connection *connection, struct bytes *buffer, size_t size)
{
	discount(connection, size);
	bytes_consume(buffer, size);
	if (bytes_size(buffer) == 0)
		bytes_clear(buffer);
}

static void drop_buffers(struct connection *connection)
{
	discount(connection, buffered_bytes(connection));
	bytes_clear(&connection->input);
	bytes_clear(&connection->output);
	bytes_clear(&connection->payload);
}

static void end_stream(struct stream *stream)
{
	if (stream->state)
		stream->free_state(TAKE_PTR(stream->state));
}

static bool is_grantor(const struct connection *connection)
{
	return connection->agent->cluster && connection->agent->cluster->grantor == connection;
}

static void leave_queue(struct connection *connection)
{
	if (connection->queued)
		TAILQ_REMOVE(&connection->holdings->queue, connection, queue_link);
	connection->queued = false;
}

static void set_listener(struct connection *connection, bool is_listener)
{
	if (is_listener && !connection->is_listener)
		LIST_INSERT_HEAD(&connection->server->listeners, connection, listener_link);
	else if (!is_listener && connection->is_listener)
		LIST_REMOVE(connection, listener_link);
	connection->is_listener = is_listener;
}

static void connection_close(struct connection *connection)
{
	struct holdings *holdings = connection->holdings;

	if (is_grantor(connection)) {
		connection->agent->cluster->grantor = NULL;
		cluster_withdraw(connection->agent, "ballast-cluster has gone");
	}
	if (connection->step)
		connection->step->connection = NULL;
	drop_buffers(connection);
	leave_queue(connection);
	set_listener(connection, false);
	LIST_REMOVE(connection, link);
	connection->server->connection_count--;
	end_stream(&connection->stream);
	history_probe_free(&connection->probe);
	sd_event_source_disable_unref(connection->source);
	timer_free(connection->timer);
	descriptors_close_socket(connection->server->descriptors, &connection->fd,
				 holdings->person);
	close_and_reset(&connection->passed_fd);
	free(connection);
	if (--holdings->connections == 0) {
		LIST_REMOVE(holdings, link);
		timer_free(holdings->turn_timer);
		free(holdings);
	}
}

/*
 * A request is taken only when the last reply has gone, so nobody can pile replies up. One shot,
 * or each turn of the loop would hear again of every connection that is still waiting for its own.
 */
static void choose_wakeup(struct connection *connection)
{
	bool waits = connection->awaited.id || connection->awaited_reload || connection->parked;
	bool has_request = !waits && bytes_find_newline(&connection->input);
	uint32_t events = waits ? 0 : EPOLLIN;

	if (bytes_size(&connection->output) || connection->stream.state || has_request)
		events = EPOLLOUT;
	sd_event_source_set_io_events(connection->source, events);
	sd_event_source_set_enabled(connection->source, SD_EVENT_ONESHOT);
}

static void connection_break(struct connection *connection)
{
	connection->broken = true;
	timer_set(connection->timer, 0);
}

static size_t send_some(struct connection *connection, const char *data, size_t size)
{
	ssize_t n = send(connection->fd, data, size, MSG_NOSIGNAL);

	if (n < 0 && errno != EAGAIN)
		connection_break(connection);
	return MAX(n, 0);
}

/* The connection that holds most, of the person who does. NULL if that is the asker. */
static struct connection *find_greediest(const struct connection *asker, size_t size)
{
	size_t own = asker->uid == 0 ? 0 : asker->holdings->buffered_bytes + size;
	struct connection *found = NULL;

	for_each_connection(connection, asker->agent) {
		size_t theirs = connection->holdings->buffered_bytes;

		if (connection->uid == 0 || theirs <= own || connection == asker->server->serving)
			continue;
		if (!found || theirs > found->holdings->buffered_bytes ||
		    (connection->holdings == found->holdings &&
		     buffered_bytes(connection) > buffered_bytes(found)))
			found = connection;
	}
	return found && buffered_bytes(found) ? found : NULL;
}

/* When everyone together holds too much, whoever holds most gives way. */
static bool make_room(const struct connection *connection, size_t size)
{
	size_t own = connection->holdings->buffered_bytes + size;

	if (own > BUFFERED_BYTES_PER_PERSON)
		return false;
	while (connection->server->buffered_bytes + size > BUFFERED_BYTES_LIMIT) {
		struct connection *greediest = find_greediest(connection, size);

		if (!greediest)
			return connection->uid == 0 || own < READ_CHUNK_BYTES;
		drop_buffers(greediest);
		connection_break(greediest);
	}
	return true;
}

void connection_write(struct connection *connection, const char *data, size_t size)
{
	size_t sent = 0;

	if (!connection->broken && bytes_size(&connection->output) == 0)
		sent = send_some(connection, data, size);
	if (connection->broken || sent == size)
		return;
	if (!make_room(connection, size - sent)) {
		connection_break(connection);
		return;
	}
	append(connection, &connection->output, data + sent, size - sent);
	choose_wakeup(connection);
}

void connection_send_object(struct connection *connection, const json_t *message)
{
	AUTO_FREE char *line = json_line(message);

	connection_print(connection, line);
}

void connection_send(struct connection *connection, const char *key, json_t *value)
{
	AUTO_JSON json_t *message = json_pack("{s:o?}", key, value);

	connection_send_object(connection, message);
}

void connection_refuse(struct connection *connection, int r, const char *text)
{
	AUTO_JSON json_t *refusal =
		json_pack("{s:o, s:s}", "error", json_text(text), "code", refusal_code(r));

	connection_send_object(connection, refusal);
}

static void start_silence_timer(struct connection *connection)
{
	if (!connection->broken)
		timer_set(connection->timer, monotonic_ns() + SILENCE_LIMIT_NS);
}

void connection_unbind(struct connection *connection)
{
	connection->step = NULL;
	start_silence_timer(connection);
}

int connection_detach(struct connection *connection)
{
	int fd, r;

	if (connection->step)
		return -EISCONN;
	r = descriptors_stop_input(connection->server->descriptors, connection->fd,
				   connection->holdings->person);
	if (r < 0)
		return r;
	fd = fcntl(connection->fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	connection_break(connection);
	return fd;
}

unsigned connections_counted(const struct connection *asker,
			     bool (*test)(const struct connection *other))
{
	unsigned count = 0;

	if (asker->uid == 0)
		return 0;
	for_each_connection(connection, asker->agent)
		count += connection->holdings == asker->holdings && test(connection);
	return count;
}

bool connection_may_see(const struct connection *connection, uid_t owner)
{
	return !connection->agent->settings->private_data || connection->uid == 0 ||
		connection->uid == owner;
}

bool connection_sees_commands(const struct connection *connection)
{
	return !connection->agent->settings->hides_pids || connection->uid == 0;
}

json_t *connection_filter(const struct connection *connection, json_t *record)
{
	if (!connection_sees_commands(connection))
		job_record_hide_command(record, connection->uid);
	return record;
}

int connection_add_payload(struct connection *connection, const char *part, struct error *error)
{
	size_t size = strlen(part);
	bool too_big = bytes_size(&connection->payload) + size > PAYLOAD_LIMIT_BYTES;

	if (too_big || !make_room(connection, size)) {
		free(connection_take_payload(connection));
		if (too_big)
			return error_set(error, -EINVAL,
					 "the payload is longer than the limit of %s",
					 format_size(PAYLOAD_LIMIT_BYTES).text);
		return error_set(error, -EBUSY,
				 "too many large submissions are under way; try again");
	}
	append(connection, &connection->payload, part, size);
	return 0;
}

char *connection_take_payload(struct connection *connection)
{
	struct bytes payload = connection->payload;

	discount(connection, bytes_size(&payload));
	connection->payload = (struct bytes){};
	bytes_append(&payload, "", 1);
	return payload.data;
}

static void flush_output(struct connection *connection)
{
	struct bytes *output = &connection->output;

	consume(connection, output, send_some(connection, bytes_front(output), bytes_size(output)));
}

static void receive(struct connection *connection)
{
	char chunk[READ_CHUNK_BYTES];
	ssize_t n = descriptors_receive(connection->server->descriptors, connection->fd,
					connection->holdings->person, chunk, sizeof(chunk),
					&connection->passed_fd);

	if (n == -EAGAIN)
		return;
	if (n == -EBADF)
		connection_refuse(
			connection, -EINVAL,
			"run needs a pidfd of the caller's child, and no other descriptor may be "
			"passed");
	else if (n == -EBUSY)
		connection_refuse(
			connection, -EBUSY,
			"the agent takes no descriptor from you until one that was passed "
			"earlier has closed");
	/* A short request is taken whatever else the person holds. */
	if (n > 0 &&
	    (bytes_size(&connection->input) + n < READ_CHUNK_BYTES || make_room(connection, n)))
		append(connection, &connection->input, chunk, n);
	else
		connection_break(connection);
}

static void serve_one_request(struct connection *connection)
{
	struct bytes *input = &connection->input;
	const char *end = bytes_find_newline(&connection->input);
	size_t length = end ? (size_t)(end - bytes_front(input)) : bytes_size(input);

	if (length >= REQUEST_LIMIT_BYTES) {
		connection_refuse(connection, -EINVAL,
				  "the request is longer than the limit of 64 KiB");
		connection_break(connection);
	} else if (end) {
		uint64_t until_ns;

		start_silence_timer(connection);
		connection->asked_ns = connection->asked_ns ?: monotonic_ns();
		set_listener(connection, true);
		until_ns = connection->server->serve(connection, bytes_front(input), length);
		set_listener(connection, connection->awaited.id || connection->follows_events);
		connection->parked = until_ns != 0;
		connection->was_parked = false;
		if (connection->parked) {
			timer_set(connection->timer, until_ns);
		} else {
			connection->asked_ns = 0;
			history_probe_free(&connection->probe);
			consume(connection, input, length + 1);
		}
	}
}

static void continue_stream(struct connection *connection)
{
	timer_set(connection->timer, monotonic_ns() + SILENCE_LIMIT_NS);
	if (!connection->stream.write_more(connection, connection->stream.state))
		end_stream(&connection->stream);
}

static void advance(struct connection *connection)
{
	struct server *server = connection->server;

	server->serving = connection;
	if (bytes_size(&connection->output)) {
		flush_output(connection);
	} else if (connection->stream.state) {
		continue_stream(connection);
	} else if (connection->awaited.id || connection->awaited_reload) {
		connection_break(connection); /* only a hang-up wakes it */
	} else {
		/* A hang-up wakes one that is parked, whose request still counts. */
		connection->was_parked |= connection->parked;
		if (!bytes_find_newline(&connection->input))
			receive(connection);
		if (!connection->broken)
			serve_one_request(connection);
	}
	server->serving = NULL;
	if (connection->broken)
		connection_close(connection);
	else
		choose_wakeup(connection);
}

static void on_turn(struct agent *agent, void *context)
{
	struct holdings *holdings = context;
	struct connection *first = TAILQ_FIRST(&holdings->queue);

	if (!first)
		return;
	leave_queue(first);
	if (timer_due_ns(first->timer) == NO_VALUE)
		start_silence_timer(first);
	timer_set(holdings->turn_timer, 0);
	advance(first);
}

/*
 * The loop takes each ready connection in turn, so a person with a thousand would have a thousand
 * turns for anyone else's one, and for each tick. Theirs share the turn of one timer instead.
 */
static int on_connection_ready(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct connection *connection = context;
	struct holdings *holdings = connection->holdings;

	if (connection->queued)
		return 0;
	if (connection->uid == 0 || holdings->connections <= CONNECTIONS_WITHOUT_TURNS) {
		advance(connection);
		return 0;
	}
	connection->queued = true;
	TAILQ_INSERT_TAIL(&holdings->queue, connection, queue_link);
	if (timer_due_ns(holdings->turn_timer) == NO_VALUE)
		timer_set(holdings->turn_timer, 0);
	return 0;
}

void connection_end_awaiting(struct connection *connection)
{
	connection->awaited.id = connection->awaited_reload = 0;
	start_silence_timer(connection);
	choose_wakeup(connection);
}

void connection_answer_awaited(struct connection *connection)
{
	struct agent *agent = connection->agent;
	uint64_t id = connection->awaited.id;
	struct job *job = job_find_id(agent->jobs, id);
	struct step *step = job ? job_find_step(job, connection->awaited.step) : NULL;
	const struct submission *submission = job ? NULL : submission_find(agent->jobs, id);
	json_t *record = submission ? submission_record(agent, submission, id) : NULL;

	if (job)
		record = record_of(agent, step ? &step->group : &job->group);
	connection_send(connection, "result", connection_filter(connection, record));
	connection_end_awaiting(connection);
}

static void unpark(struct connection *connection)
{
	connection->parked = false;
	start_silence_timer(connection);
	choose_wakeup(connection);
}

void server_retry_parked(struct agent *agent)
{
	for_each_connection(connection, agent)
		if (connection->parked)
			unpark(connection);
}

static void on_connection_timer(struct agent *agent, void *context)
{
	struct connection *connection = context;

	connection->was_parked |= connection->parked;
	if (!connection->broken && connection->parked)
		unpark(connection);
	else if (!connection->broken && connection->awaited_reload)
		agent->notify->reload_overdue(agent);
	else if (!connection->broken && connection->awaited.id && !connection->awaited.patient)
		connection_answer_awaited(connection);
	else if (connection->broken ||
		 !(connection->step || connection->follows_events || connection->awaited.id ||
		   connection->queued))
		connection_close(connection);
}

static struct holdings *holdings_of(struct agent *agent, uid_t uid)
{
	uint64_t person = person_of(agent->user_names, uid);
	struct holdings *holdings;

	LIST_FOREACH(holdings, &agent->server->holdings, link)
		if (holdings->person == person)
			return holdings;
	holdings = xcalloc(1, sizeof(*holdings));
	holdings->person = person;
	holdings->turn_timer = timer_new(agent, on_turn, holdings);
	TAILQ_INIT(&holdings->queue);
	LIST_INSERT_HEAD(&agent->server->holdings, holdings, link);
	return holdings;
}

/*
 * Past the limit, the oldest connection of whoever has most gives way, so a newcomer is always
 * served. Jobs' clients never do.
 */
static void drop_oldest(struct agent *agent)
{
	struct connection *oldest = NULL;
	size_t spare = 0;

	if (agent->server->connection_count <= SPARE_CONNECTIONS_LIMIT)
		return;
	for_each_connection(connection, agent) {
		if (connection->uid == 0 || connection->step || connection->broken ||
		    is_grantor(connection))
			continue;
		if (!oldest || connection->holdings->connections >= oldest->holdings->connections)
			oldest = connection;
		spare++;
	}
	if (oldest && spare > SPARE_CONNECTIONS_LIMIT) {
		connection_refuse(oldest, -EBUSY,
				  "the agent has too many connections, and this is the oldest");
		connection_break(oldest);
	}
}

static void add_connection(struct agent *agent, int fd, const struct ucred *peer)
{
	struct connection *connection = xcalloc(1, sizeof(*connection));

	*connection = (struct connection){
		.agent = agent,
		.server = agent->server,
		.holdings = holdings_of(agent, peer->uid),
		.pid = peer->pid,
		.uid = peer->uid,
		.fd = fd,
		.passed_fd = -1,
		.timer = timer_new(agent, on_connection_timer, connection),
	};
	/* Or a read would drop an urgent byte, and its descriptors, that a peek has passed over. */
	setsockopt(fd, SOL_SOCKET, SO_OOBINLINE, &(int){ 1 }, sizeof(int));
	connection->holdings->connections++;
	agent->server->connection_count++;
	LIST_INSERT_HEAD(&agent->server->connections, connection, link);
	start_silence_timer(connection);
	if (sd_event_add_io(agent->loop, &connection->source, fd, EPOLLIN, on_connection_ready,
			    connection) < 0) {
		connection_close(connection);
	} else if (peer->uid != 0 && connection->holdings->connections > CONNECTIONS_PER_PERSON) {
		connection_refuse(
			connection, -EPERM,
			"you have 1024 connections to the agent, which is the limit; close some");
		connection_close(connection);
	} else {
		choose_wakeup(connection);
	}
}

static int on_incoming(sd_event_source *source, int listener, uint32_t events, void *context)
{
	AUTO_CLOSE int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct agent *agent = context;
	struct ucred peer;

	if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED) {
		/* The caller is still queued, so without a pause this would spin. */
		agent_warn(agent, "socket", "cannot accept connections: %s", strerror(errno));
		sd_event_source_set_enabled(source, SD_EVENT_OFF);
		timer_set(agent->server->resume_timer, monotonic_ns() + ACCEPT_PAUSE_NS);
	}
	if (fd < 0 || host.sockets->peer(fd, &peer) < 0)
		return 0;
	agent_clear_warning(agent, "socket");
	add_connection(agent, take_fd(&fd), &peer);
	drop_oldest(agent);
	return 0;
}

static void on_resume(struct agent *agent, void *unused)
{
	sd_event_source_set_enabled(agent->server->source, SD_EVENT_ON);
}

int server_open(struct agent *agent, request_handler *serve, struct error *error)
{
	struct descriptors *descriptors = NULL;
	struct server *server;
	int r = descriptors_open(agent, &descriptors);

	if (r < 0)
		return error_errno(error, r, "cannot make a timer");
	server = agent->server = xcalloc(1, sizeof(*server));
	server->descriptors = descriptors;
	server->serve = serve;
	server->path = run_path(agent->options.observe ? OBSERVER_SOCKET : AGENT_SOCKET);
	server->resume_timer = timer_new(agent, on_resume, server);
	/* We hold the lock, so a socket that is there is a dead agent's. */
	server->fd = host.sockets->listen(server->path);
	r = MIN(server->fd, 0);
	if (r == 0)
		r = sd_event_add_io(agent->loop, &server->source, server->fd, EPOLLIN, on_incoming,
				    agent);
	return r < 0 ? error_errno(error, r, "cannot listen on %s", server->path) : 0;
}

void server_close(struct server *server)
{
	if (!server)
		return;
	host.files->unlink(server->path);
	sd_event_source_disable_unref(server->source);
	timer_free(server->resume_timer);
	descriptors_close_listener(server->descriptors, &server->fd);
	for (struct connection *connection = LIST_FIRST(&server->connections), *next; connection;
	     connection = next) {
		next = LIST_NEXT(connection, link);
		connection_close(connection);
	}
	descriptors_close(server->descriptors);
	free(server->path);
	free(server);
}
