// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The socket, from accept() to the handlers and what they set off. The input is the bytes that
 * clients send, each piece with a pidfd, and between the pieces:
 *
 *   @0 @1 @2   what follows comes from root, alice or bob
 *   @x         that client hangs up, and connects again if it has more to send
 *   @-         it sends the next piece with no pidfd
 *   @+         it sends 30,000 spaces
 *   @s         Slurm makes the cgroups of job 7 and its batch step
 *   @t         a second passes
 */

#include "base/client.h"
#include "base/job_name.h"
#include "fuzz/agent.h"
#include "fuzz/fuzz.h"
#include "fuzz/mutator.h"
#include "protocol.h"

#define CLIENTS 3
#define PADDING_BYTES 30000
#define SILENCE_LIMIT_NS (30 * NS_PER_SEC) /* the agent's */

struct caller {
	struct sim_process *process, *child; /* one that the agent has not taken for a command */
	struct sim_connection *connection;
	size_t unanswered; /* whole lines */
	size_t line_bytes; /* of the one that is not yet whole */
	bool too_long;
	bool may_wait; /* it has sent the word, and a wait lasts for as long as its job */
	uint64_t active_ns; /* when it connected, or last sent a whole line */
};

struct session {
	struct caller clients[CLIENTS];
	unsigned current;
	bool without_pidfd, has_slurm_job;
};

void fuzz_setup(void)
{
	mutator_add_keys(
		"op version job step mem_bytes cpus cpu_freq time_ns priority queue name "
		"protect no_wait warn_signal force cancel follow all source exited watts "
		"khz uid job_mem_bytes step_mem_bytes job_cpus step_cpus sets_frequency "
		"payload array dependency begin_time requeue output error_output command directory "
		"pin tasks_max errno");
}

static void disconnect(struct caller *client)
{
	sim_disconnect(client->connection);
	*client = (struct caller){ .process = client->process, .child = client->child };
}

static void check_message(struct sim_connection *connection, json_t *message)
{
	const json_t *result = json_object_get(message, "result");
	bool is_refusal = json_object_get(message, "error");
	struct caller *client = connection->owner;

	check(json_object_size(message) == (is_refusal ? 2 : 1) ||
	      json_object_get(message, "started"));
	if (is_refusal)
		check(*(json_get_text(message, "error") ?: "") && json_get_text(message, "code"));
	if (is_refusal || result) {
		check(client->unanswered > 0 || client->too_long);
		client->unanswered = subtract_or_zero(client->unanswered, 1);
	}
	if (json_object_get(result, "job"))
		client->child = NULL;
}

static void connect_client(struct caller *client)
{
	client->connection = sim_connect(client->process, client->process->uid);
	client->connection->heard = check_message;
	client->connection->owner = client;
	client->active_ns = sim.now_ns;
}

/* A reply that waits for a job is given at the latest when the agent's patience ends. */
static void settle(struct session *session)
{
	sim_settle();
	for (struct caller *client = session->clients; client < session->clients + CLIENTS;
	     client++) {
		uint64_t until_ns = sim.now_ns + (client->unanswered + 1) * SILENCE_LIMIT_NS;

		while (client->unanswered && client->connection->fd >= 0 && sim.now_ns < until_ns)
			sim_advance(until_ns);
	}
	for (struct caller *client = session->clients; client < session->clients + CLIENTS;
	     client++) {
		if (client->connection && client->connection->fd < 0) {
			check(client->too_long ||
			      (!client->unanswered &&
			       sim.now_ns >= client->active_ns + SILENCE_LIMIT_NS));
			disconnect(client);
		}
		if (client->unanswered && client->may_wait)
			disconnect(client);
		check(client->unanswered == 0 && !client->too_long);
	}
}

/* Preemption, time limits and dependencies change a job too, but leave other events than these. */
static bool is_someones_doing(const json_t *event)
{
	const char *type = json_get_text(event, "type"), *message = json_get_text(event, "message");

	return streq(type, "update") ||
		(streq(type, "cancelled") && !strstr(message, ") can never start: ")) ||
		(streq(type, "suspend") && strstr(message, ") is suspended: by ")) ||
		(streq(type, "resume") && strstr(message, ") runs again: resumed by "));
}

static void describe_job(FILE *out, uint64_t id, uid_t asker)
{
	json_t *job = look("show job=%" PRIu64, id), *event;
	AUTO_FREE char *request = json_line(json_object_get(job, "request"));
	size_t i, doings = 0;

	json_array_foreach(json_object_get(job, "events"), i, event)
		doings += is_someones_doing(event);
	fprintf(out, " %s %" PRId64 " %s %zu %zu", json_get_text(job, "name"),
		json_get_int(job, "priority"), request,
		json_array_size(json_object_get(job, "steps")), doings);
	check(!skip_prefix(json_get_text(job, "reason") ?: "",
			   sim_text("by %s,", sim_user_name(asker))));
}

/* What no request of that user's may change. */
static char *describe_what_is_others(json_t *jobs, uid_t uid)
{
	char *text = NULL;
	size_t size, i;
	FILE *out = text_stream(&text, &size);
	const json_t *job;

	fputs(read_file(STATE_DIRECTORY "/power-cap.json"), out);
	json_array_foreach(jobs, i, job)
		if (uid != ROOT && json_get_u64(job, "uid") != uid)
			describe_job(out, json_get_u64(job, "id"), uid);
	fclose(out);
	return text;
}

static void check_limits(json_t *jobs_before, uid_t uid)
{
	json_t *jobs = look("jobs"), *job;
	uint64_t last_id = 0;
	size_t count = 0, i;

	json_array_foreach(jobs_before, i, job)
		last_id = json_get_u64(job, "id");
	json_array_foreach(jobs, i, job) {
		/* Its array has been checked, and each may run one task past MaxJobs. */
		if (json_get_u64(job, "array_task_id") != NO_VALUE)
			continue;
		check(!streq(json_get_text(job, "source"), "run") || ++count <= FUZZ_MAX_JOBS);
		check(job_name_check(json_get_text(job, "name"), &(struct error){}) == 0);
		if (json_get_u64(job, "id") <= last_id)
			continue;
		/* What root reruns stays its owner's. */
		check(json_get_u64(job, "uid") == uid ||
		      (uid == ROOT && json_get_bool(job, "submitted")));
		check(uid == ROOT || json_get_int(job, "priority") <= FUZZ_MAX_USER_PRIORITY);
		check(uid == ROOT || !streq(json_get_text(job, "queue"), "gpu") ||
		      (uid == ALICE &&
		       json_get_real(json_object_get(job, "request"), "time_seconds") <= 3600));
	}
}

static void transmit(struct session *session, const char *bytes, size_t size)
{
	struct caller *client = &session->clients[session->current];
	AUTO_CLOSE int pidfd = -1;

	if (!client->child)
		client->child = sim_fork(client->process->uid, "child",
					 (struct sim_work){ .parent = client->process });
	if (!session->without_pidfd)
		pidfd = sim_open_pidfd(client->child);
	check(send_with_fd(client->connection->fd, bytes, size, pidfd, 0) == (ssize_t)size);
	session->without_pidfd = false;
	client->may_wait |= client->line_bytes || memmem(bytes, size, "\"wait\"", 6) ||
		memmem(bytes, size, "\\u", 2);
	for (const char *at = bytes, *end = bytes + size; at < end && !client->too_long;) {
		const char *newline = memchr(at, '\n', end - at);

		client->line_bytes += (newline ?: end) - at;
		client->too_long = client->line_bytes >= REQUEST_LIMIT_BYTES;
		client->unanswered += newline != NULL;
		client->line_bytes = newline ? 0 : client->line_bytes;
		client->active_ns = newline ? sim.now_ns : client->active_ns;
		at = newline ? newline + 1 : end;
	}
}

static void send_piece(struct session *session, const char *bytes, size_t size)
{
	struct caller *client = &session->clients[session->current];
	AUTO_FREE char *before = NULL, *after = NULL;
	uid_t uid = client->process->uid;
	AUTO_JSON json_t *jobs = NULL;

	if (size == 0)
		return;
	if (!client->connection)
		connect_client(client);
	if (!memchr(bytes, '\n', size)) { /* no request is complete */
		transmit(session, bytes, size);
		settle(session);
		return;
	}
	jobs = json_incref(look("jobs"));
	before = describe_what_is_others(jobs, uid);
	transmit(session, bytes, size);
	settle(session);
	after = describe_what_is_others(jobs, uid);
	check(uid == ROOT || streq(before, after));
	check_limits(jobs, uid);
}

static void obey(struct session *session, char order)
{
	char padding[PADDING_BYTES];

	if (order >= '0' && order < '0' + CLIENTS) {
		session->current = order - '0';
	} else if (order == 'x') {
		disconnect(&session->clients[session->current]);
	} else if (order == '-') {
		session->without_pidfd = true;
	} else if (order == '+') {
		send_piece(session, memset(padding, ' ', sizeof(padding)), sizeof(padding));
	} else if (order == 's' && !session->has_slurm_job) {
		start_slurm_step(7, "batch", ALICE);
		session->has_slurm_job = true;
	} else if (order == 't') {
		pass_seconds(1);
	}
	settle(session);
}

/* Of one type, such as S_IFSOCK, or with 0 of any. */
static unsigned count_open_fds(mode_t type)
{
	AUTO_CLOSEDIR DIR *fds = opendir("/proc/self/fd");
	unsigned count = 0;
	struct stat status;

	check(fds);
	for (const struct dirent *entry; (entry = readdir(fds));)
		count += !type ||
			(fstatat(dirfd(fds), entry->d_name, &status, 0) == 0 &&
			 (status.st_mode & S_IFMT) == type);
	return count;
}

void fuzz_one(char *text, size_t size)
{
	static const uid_t uids[CLIENTS] = { ROOT, ALICE, BOB };
	unsigned fds = count_open_fds(0), sockets;
	const char *end = text + size, *at;
	struct session session = {};

	check(!fuzz_start_agent());
	sockets = count_open_fds(S_IFSOCK);
	for (unsigned i = 0; i < CLIENTS; i++)
		session.clients[i].process = spawn(uids[i], "client");
	for (; (at = memchr(text, '@', end - text)) && at + 1 < end; text = (char *)at + 2) {
		send_piece(&session, text, at - text);
		obey(&session, at[1]);
	}
	send_piece(&session, text, end - text);
	for (unsigned i = 0; i < CLIENTS; i++)
		disconnect(&session.clients[i]);
	settle(&session);
	check(count_open_fds(S_IFSOCK) == sockets);
	sim_remove();
	check(count_open_fds(0) == fds);
}
