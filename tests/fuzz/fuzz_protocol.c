// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The socket, from accept() to the handlers and what they set off. The input is the bytes that
 * clients send, each piece with a pidfd, and between the pieces:
 *
 *   @0 @1 @2   what follows comes from root, alice or a third user
 *   @x         that client hangs up, and connects again if it has more to send
 *   @-         it sends the next piece with no pidfd
 *   @+         it sends 30,000 spaces
 *   @s         Slurm makes the cgroups of job 7 and its batch step
 *   @t         a second passes
 */

#include <sys/eventfd.h>

#include "agent/power_state.h"
#include "agent/server.h"
#include "agent/slurm_jobs.h"
#include "base/client.h"
#include "base/paths.h"
#include "fuzz/agent.h"
#include "fuzz/fuzz.h"
#include "fuzz/mutator.h"
#include "fuzz/node.h"
#include "protocol.h"

#define CLIENTS 3
#define PADDING_BYTES 30000

struct caller {
	int fd;
	size_t unanswered; /* whole lines */
	size_t line_bytes; /* of the one that is not yet whole */
	bool too_long;
	char *heard; /* the start of a line */
};

struct session {
	struct agent agent;
	struct caller clients[CLIENTS];
	unsigned current, children;
	bool without_pidfd;
};

void fuzz_setup(void)
{
	mutator_add_keys("op version job step mem_bytes cpus cpu_freq time_ns priority queue name "
			 "protect no_wait warn_signal force cancel follow all source exited watts "
			 "khz uid job_mem_bytes step_mem_bytes job_cpus step_cpus sets_frequency");
}

static void hang_up(struct caller *client)
{
	close_and_reset(&client->fd);
	free(client->heard);
	*client = (struct caller){ .fd = -1 };
}

static void connect_current(struct session *session)
{
	struct caller *client = &session->clients[session->current];
	struct sockaddr_un address;

	node.peer = (struct ucred){ .pid = NODE_CLIENT_PID((pid_t)session->current),
				    .uid = node_client_uid(session->current) };
	client->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	check(socket_address(session->agent.server->path, &address) == 0);
	check(connect(client->fd, (struct sockaddr *)&address, sizeof(address)) == 0);
	fuzz_agent_settle(&session->agent);
}

static void check_message(struct caller *client, const char *line)
{
	AUTO_JSON json_t *message = json_loads(line, 0, NULL);
	bool is_refusal = json_object_get(message, "error");

	check(json_object_size(message) == (is_refusal ? 2 : 1));
	if (is_refusal)
		check(*(json_get_text(message, "error") ?: "") && json_get_text(message, "code"));
	if (is_refusal || json_object_get(message, "result")) {
		check(client->unanswered > 0 || client->too_long);
		client->unanswered = subtract_or_zero(client->unanswered, 1);
	}
}

/* Returns whether there was anything. */
static bool listen_to_agent(struct caller *client)
{
	char piece[16 * KIB], *line, *end;
	ssize_t n = client->fd < 0 ? -1 : read(client->fd, piece, sizeof(piece));
	AUTO_FREE char *text = NULL;

	if (client->fd < 0 || (n < 0 && errno == EAGAIN))
		return false;
	if (n <= 0) {
		check(client->too_long);
		hang_up(client);
		return true;
	}
	text = xasprintf("%s%.*s", client->heard ?: "", (int)n, piece);
	for (line = text; (end = strchr(line, '\n')); line = end + 1) {
		*end = '\0';
		check_message(client, line);
	}
	free(client->heard);
	client->heard = xstrdup(line);
	return true;
}

/* A reply that waits for a job to settle is given when the agent's patience ends. */
static void settle(struct session *session)
{
	for (bool busy = true; busy;) {
		fuzz_agent_settle(&session->agent);
		busy = false;
		for (unsigned i = 0; i < CLIENTS; i++)
			busy |= listen_to_agent(&session->clients[i]);
		for_each_connection(connection, &session->agent) {
			if (connection->awaited.job)
				timer_set(connection->timer, 0);
			busy |= connection->awaited.job != 0;
		}
	}
	for (unsigned i = 0; i < CLIENTS; i++)
		check(session->clients[i].unanswered == 0 && !session->clients[i].too_long);
}

/* What no request of that user's may change. */
static char *describe_what_is_others(struct agent *agent, uid_t uid)
{
	char *text = NULL;
	size_t size;
	FILE *out = text_stream(&text, &size);

	fprintf(out, "%g", agent->power->own_cap_watts);
	for (uint64_t id = 1; id <= agent->last_job_id; id++) {
		const struct job *job = job_find_id(agent, id);
		const struct group *group = job ? &job->group : NULL;

		if (job && job->uid != uid)
			fprintf(out, " %s %" PRId64 " %" PRIu64 " %g %" PRIu64 " %" PRIu64 " %d",
				group->name, job->priority, group->request.mem_bytes,
				group->request.cpus, group->request.time_ns, job->next_step,
				(group->holds & (HOLD_OWNER | HOLD_ADMINISTRATOR)) ||
					group->verdict == STATE_CANCELLED);
	}
	fclose(out);
	return text;
}

static void check_limits(struct agent *agent, uid_t uid, uint64_t last_id_before)
{
	size_t count = 0;

	for_each_job(job, agent) {
		check(job->source != SOURCE_RUN || ++count <= FUZZ_MAX_JOBS);
		check(job_name_check(job->group.name, &(struct error){}) == 0);
		if (job->id <= last_id_before)
			continue;
		check(job->uid == uid);
		check(uid == 0 || job->priority <= FUZZ_MAX_USER_PRIORITY);
		check(uid == 0 || !streq(job->queue, "gpu") ||
		      (uid == node_client_uid(1) &&
		       job->group.request.time_ns <= 3600 * NS_PER_SEC));
	}
}

static void transmit(struct session *session, const char *bytes, size_t size)
{
	struct caller *client = &session->clients[session->current];
	AUTO_CLOSE int pidfd = session->without_pidfd ? -1 : eventfd(0, EFD_CLOEXEC);

	node.child = NODE_CLIENT_PID((pid_t)session->current) + (pid_t)++session->children;
	check(send_with_fd(client->fd, bytes, size, pidfd, 0) == (ssize_t)size);
	session->without_pidfd = false;
	for (const char *at = bytes, *end = bytes + size; at < end && !client->too_long;) {
		const char *newline = memchr(at, '\n', end - at);

		client->line_bytes += (newline ?: end) - at;
		client->too_long = client->line_bytes >= REQUEST_LIMIT_BYTES;
		client->unanswered += newline != NULL;
		client->line_bytes = newline ? 0 : client->line_bytes;
		at = newline ? newline + 1 : end;
	}
}

static void send_piece(struct session *session, const char *bytes, size_t size)
{
	struct agent *agent = &session->agent;
	uid_t uid = node_client_uid(session->current);
	uint64_t last_id = agent->last_job_id;
	AUTO_FREE char *before = NULL, *after = NULL;

	if (size == 0)
		return;
	if (session->clients[session->current].fd < 0)
		connect_current(session);
	before = describe_what_is_others(agent, uid);
	transmit(session, bytes, size);
	settle(session);
	after = describe_what_is_others(agent, uid);
	check(uid == 0 || streq(before, after));
	check_limits(agent, uid, last_id);
}

static void start_slurm_job(struct agent *agent)
{
	static const char *const cgroups[] = { CGROUP_ROOT "/slurmstepd.scope/job_7",
					       CGROUP_ROOT
					       "/slurmstepd.scope/job_7/step_batch/user" };
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(cgroups); i++) {
		struct slurm_path path = slurm_path_parse(cgroups[i] + strlen(CGROUP_ROOT));

		slurm_group_found(agent, cgroups[i], &path, &error);
	}
}

static void obey(struct session *session, char order)
{
	char padding[PADDING_BYTES];

	if (order >= '0' && order < '0' + CLIENTS)
		session->current = order - '0';
	else if (order == 'x')
		hang_up(&session->clients[session->current]);
	else if (order == '-')
		session->without_pidfd = true;
	else if (order == '+')
		send_piece(session, memset(padding, ' ', sizeof(padding)), sizeof(padding));
	else if (order == 's')
		start_slurm_job(&session->agent);
	else if (order == 't')
		fuzz_agent_tick(&session->agent);
	settle(session);
}

static unsigned count_open_fds(void)
{
	AUTO_CLOSEDIR DIR *fds = opendir("/proc/self/fd");
	unsigned count = 0;

	check(fds);
	while (readdir(fds))
		count++;
	return count;
}

void fuzz_one(char *text, size_t size)
{
	struct session session = { .clients = { { .fd = -1 }, { .fd = -1 }, { .fd = -1 } } };
	const char *end = text + size, *at;
	unsigned fds = count_open_fds();

	fuzz_agent_open(&session.agent);
	for (; (at = memchr(text, '@', end - text)) && at + 1 < end; text = (char *)at + 2) {
		send_piece(&session, text, at - text);
		obey(&session, at[1]);
	}
	send_piece(&session, text, end - text);
	for (unsigned i = 0; i < CLIENTS; i++)
		hang_up(&session.clients[i]);
	settle(&session);
	check(LIST_EMPTY(&session.agent.server->connections));
	agent_close(&session.agent);
	node_reset();
	check(count_open_fds() == fds);
}
