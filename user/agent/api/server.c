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

#define CONNECTIONS_PER_USER 1024
#define UNREAD_BYTES_PER_USER (64 * MIB)
/* One person can be many users, through a range of subuids. */
#define SPARE_CONNECTIONS_LIMIT 4096
#define UNREAD_BYTES_LIMIT (128 * MIB)
#define SILENCE_LIMIT_NS (30 * NS_PER_SEC)
#define ACCEPT_PAUSE_NS (100 * NS_PER_MS)
#define READ_CHUNK_BYTES (4 * KIB)

struct account {
	LIST_ENTRY(account) link;
	uid_t uid;
	size_t connections, unread_bytes;
};

/* An idle connection holds no memory. */
static void consume(struct bytes *buffer, size_t size)
{
	bytes_consume(buffer, size);
	if (bytes_size(buffer) == 0)
		bytes_clear(buffer);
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

static void connection_close(struct connection *connection)
{
	struct account *account = connection->account;

	if (is_grantor(connection)) {
		connection->agent->cluster->grantor = NULL;
		cluster_withdraw(connection->agent, "ballast-cluster has gone");
	}
	if (connection->step)
		connection->step->connection = NULL;
	account->unread_bytes -= bytes_size(&connection->output) + bytes_size(&connection->payload);
	if (--account->connections == 0) {
		LIST_REMOVE(account, link);
		free(account);
	}
	LIST_REMOVE(connection, link);
	connection->server->connection_count--;
	end_stream(&connection->stream);
	history_probe_free(&connection->probe);
	sd_event_source_disable_unref(connection->source);
	timer_free(connection->timer);
	descriptors_close_socket(connection->server->descriptors, &connection->fd);
	close_and_reset(&connection->passed_fd);
	free(connection->input.data);
	free(connection->output.data);
	free(connection->payload.data);
	free(connection);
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

static bool has_room(const struct connection *connection, size_t size)
{
	const struct account *account;
	size_t all = size;

	if (connection->account->unread_bytes + size > UNREAD_BYTES_PER_USER)
		return false;
	if (connection->uid == 0 || connection->account->unread_bytes + size < READ_CHUNK_BYTES)
		return true;
	LIST_FOREACH(account, &connection->server->accounts, link)
		all += account->unread_bytes;
	return all <= UNREAD_BYTES_LIMIT;
}

void connection_write(struct connection *connection, const char *data, size_t size)
{
	size_t sent = 0;

	if (!connection->broken && bytes_size(&connection->output) == 0)
		sent = send_some(connection, data, size);
	if (connection->broken || sent == size)
		return;
	if (!has_room(connection, size - sent)) {
		connection_break(connection);
		return;
	}
	bytes_append(&connection->output, data + sent, size - sent);
	connection->account->unread_bytes += size - sent;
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
	int fd;

	if (connection->step)
		return -EISCONN;
	fd = fcntl(connection->fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	descriptors_stop_input(connection->server->descriptors, fd);
	connection_break(connection);
	return fd;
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

	if (too_big || !has_room(connection, size)) {
		free(connection_take_payload(connection));
		if (too_big)
			return error_set(error, -EINVAL,
					 "the payload is longer than the limit of %s",
					 format_size(PAYLOAD_LIMIT_BYTES).text);
		return error_set(error, -EBUSY,
				 "too many large submissions are under way; try again");
	}
	bytes_append(&connection->payload, part, size);
	connection->account->unread_bytes += size;
	return 0;
}

char *connection_take_payload(struct connection *connection)
{
	struct bytes payload = connection->payload;

	connection->account->unread_bytes -= bytes_size(&payload);
	connection->payload = (struct bytes){};
	bytes_append(&payload, "", 1);
	return payload.data;
}

static void flush_output(struct connection *connection)
{
	struct bytes *output = &connection->output;
	size_t sent = send_some(connection, bytes_front(output), bytes_size(output));

	connection->account->unread_bytes -= sent;
	consume(output, sent);
}

static void receive(struct connection *connection)
{
	char chunk[READ_CHUNK_BYTES];
	ssize_t n =
		descriptors_receive(connection->server->descriptors, connection->fd,
				    connection->uid, chunk, sizeof(chunk), &connection->passed_fd);

	if (n < 0 && errno == EAGAIN)
		return;
	if (n <= 0) {
		connection_break(connection);
		return;
	}
	bytes_append(&connection->input, chunk, n);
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
		until_ns = connection->server->serve(connection, bytes_front(input), length);
		connection->parked = until_ns != 0;
		connection->was_parked = false;
		if (connection->parked) {
			timer_set(connection->timer, until_ns);
		} else {
			connection->asked_ns = 0;
			history_probe_free(&connection->probe);
			consume(input, length + 1);
		}
	}
}

static void continue_stream(struct connection *connection)
{
	timer_set(connection->timer, monotonic_ns() + SILENCE_LIMIT_NS);
	if (!connection->stream.write_more(connection, connection->stream.state))
		end_stream(&connection->stream);
}

static int on_connection_ready(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct connection *connection = context;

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
	if (connection->broken)
		connection_close(connection);
	else
		choose_wakeup(connection);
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
		 !(connection->step || connection->follows_events || connection->awaited.id))
		connection_close(connection);
}

static struct account *account_of(struct server *server, uid_t uid)
{
	struct account *account;

	LIST_FOREACH(account, &server->accounts, link)
		if (account->uid == uid)
			return account;
	account = xcalloc(1, sizeof(*account));
	account->uid = uid;
	LIST_INSERT_HEAD(&server->accounts, account, link);
	return account;
}

/* Past the limit the oldest gives way, so a newcomer is always served. Jobs' clients never do. */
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
		.account = account_of(agent->server, peer->uid),
		.pid = peer->pid,
		.uid = peer->uid,
		.fd = fd,
		.passed_fd = -1,
		.timer = timer_new(agent, on_connection_timer, connection),
	};
	connection->account->connections++;
	agent->server->connection_count++;
	LIST_INSERT_HEAD(&agent->server->connections, connection, link);
	start_silence_timer(connection);
	if (sd_event_add_io(agent->loop, &connection->source, fd, EPOLLIN, on_connection_ready,
			    connection) < 0) {
		connection_close(connection);
	} else if (peer->uid != 0 && connection->account->connections > CONNECTIONS_PER_USER) {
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
	descriptors_close_socket(server->descriptors, &server->fd);
	for (struct connection *connection = LIST_FIRST(&server->connections), *next; connection;
	     connection = next) {
		next = LIST_NEXT(connection, link);
		connection_close(connection);
	}
	descriptors_close(server->descriptors);
	free(server->path);
	free(server);
}
