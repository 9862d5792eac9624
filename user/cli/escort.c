// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/escort.h"

#include <poll.h>

#include "apply/cgroup.h"
#include "base/client.h"
#include "base/clock.h"
#include "base/log.h"
#include "command/command.h"

#define RECONNECT_INTERVAL_MS 100

/* How long the record is waited for, once the command has ended. */
#define PATIENCE_WITHOUT_AGENT_NS NS_PER_SEC
#define PATIENCE_NS (60 * NS_PER_SEC)

struct escort {
	const json_t *request;
	struct child child;
	struct client client;
	uint64_t job, step; /* 0 until the agent has accepted it */
	char *cgroup; /* NULL until the command has started */
	json_t *record;
	bool wants_record;
	uint64_t ended_ns; /* 0 until the command has ended */
	bool done;
	int failure; /* an exit status of our own */
};

static void escort_clear(struct escort *escort)
{
	client_close(&escort->client);
	json_decref(escort->record);
	free(escort->cgroup);
}

static int introduce(struct escort *escort, struct error *error)
{
	AUTO_JSON json_t *attach = escort->job ? request_new("attach") : NULL;
	AUTO_FREE char *job = xasprintf("%" PRIu64, escort->job);
	int r = client_connect(&escort->client, error);

	if (r < 0)
		return r;
	if (!attach)
		return client_send(&escort->client, escort->request, escort->child.pidfd, error);
	json_put_text(attach, "job", job);
	json_put_u64(attach, "step", escort->step);
	return client_send(&escort->client, attach, -1, error);
}

static void take_refusal(struct escort *escort, int r, const struct error *error)
{
	client_close(&escort->client);
	/* An observer answers only while the agent is away, and knows nothing of us. */
	if (r == -ENOTCONN || (r == -EROFS && escort->job)) {
		if (!escort->cgroup && r == -ENOTCONN)
			log_info("the agent has gone; waiting for it to come back");
		return;
	}
	if (escort->cgroup) {
		log_error("the agent has lost track of this job: %s", error->text);
		escort->job = NO_VALUE;
		return;
	}
	/* A child that has died of Ctrl-C explains the refusal well enough. */
	if (!escort->child.exited) {
		log_error("%s", error->text);
		escort->failure = r == -EBUSY ? EXIT_WOULD_WAIT : EXIT_RUN_FAILED;
	}
	escort->done = true;
}

static void take_message(struct escort *escort)
{
	AUTO_JSON json_t *message = NULL;
	const json_t *result;
	struct error error;
	int r = client_receive(&escort->client, &message, &error);

	if (r < 0) {
		take_refusal(escort, r, &error);
		return;
	}
	result = json_object_get(message, "result");
	if (json_object_get(result, "job")) {
		escort->job = json_get_u64(result, "job");
		escort->step = json_get_u64(result, "step");
	}
	if (json_get_bool(result, "suspended") && escort->child.stop_was_asked)
		child_stop_with(&escort->child, SIGTSTP);
	if (json_get_text(message, "notice"))
		log_info("%s", json_get_text(message, "notice"));
	if (json_get_text(message, "started") && !escort->cgroup) {
		escort->cgroup = xstrdup(json_get_text(message, "started"));
		child_release(&escort->child, escort->job, escort->step);
	}
	if (json_object_get(message, "finished")) {
		escort->record = json_incref(json_object_get(message, "finished"));
		escort->done = !escort->cgroup;
		if (!escort->cgroup && !escort->child.exited)
			escort->failure = EXIT_RUN_FAILED;
	}
}

/* A frozen command acts on no signal, so the agent must hear of the ones that a user waits on. */
static void take_signal(struct escort *escort)
{
	bool had_ended = escort->child.exited;
	int number = child_take_signal(&escort->child);
	bool ends = number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
	AUTO_JSON json_t *request = NULL;
	struct error error;

	if (escort->child.exited && !had_ended)
		escort->ended_ns = monotonic_ns();
	if (ends && had_ended && number == SIGINT)
		escort->done = true;
	/* Even before "started" is read: we may have been stopped since the agent sent it. */
	if ((ends || number == SIGTSTP) && escort->client.fd >= 0) {
		request = request_new("interrupt");
		json_put_bool(request, "cancel", ends);
		client_send(&escort->client, request, -1, &error);
	}
}

static bool has_waited_enough(const struct escort *escort)
{
	bool may_come = escort->client.fd >= 0 || (escort->wants_record && escort->job != NO_VALUE);

	if (!escort->child.exited)
		return false;
	return escort->record ||
		monotonic_ns() - escort->ended_ns >
		(may_come ? PATIENCE_NS : PATIENCE_WITHOUT_AGENT_NS);
}

static void follow(struct escort *escort)
{
	while (!escort->done && !has_waited_enough(escort)) {
		struct pollfd sources[] = { { escort->child.signal_fd, POLLIN, 0 },
					    { escort->client.fd, POLLIN, 0 } };
		bool reconnecting =
			escort->client.fd < 0 && escort->job != NO_VALUE && !escort->record;
		bool buffered = client_has_line(&escort->client);
		struct error error;

		poll(sources, ARRAY_SIZE(sources),
		     buffered					  ? 0 :
			     reconnecting || escort->child.exited ? RECONNECT_INTERVAL_MS :
								    -1);
		if (sources[0].revents)
			take_signal(escort);
		else if (buffered || sources[1].revents)
			take_message(escort);
		else if (reconnecting && introduce(escort, &error) < 0)
			client_close(&escort->client);
	}
}

static void write_report(const struct escort *escort, FILE *report)
{
	if (!escort->record && !escort->failure)
		log_error("--report: the agent has given no record; try ballast show %" PRIu64
			  " --json later",
			  escort->job);
	if (escort->record && write_json(report, escort->record) < 0)
		log_errno(-errno, "--report: cannot write the record");
}

int escort_command(const json_t *request, char **command, FILE *report)
{
	CLEANUP(escort_clear)
	struct escort escort = { .request = request,
				 .client = CLIENT_UNCONNECTED,
				 .wants_record = report };
	struct error error;

	if (child_fork(&escort.child, command, &error) < 0 || introduce(&escort, &error) < 0) {
		log_error("%s", error.text);
		escort.failure = EXIT_RUN_FAILED;
	} else {
		follow(&escort);
	}
	child_abandon(&escort.child);
	/* With no agent to clear up, we end as many of the command's leavings as we may. */
	if (escort.cgroup && !escort.record)
		cgroup_signal(escort.cgroup, SIGKILL);
	if (report)
		write_report(&escort, report);
	return escort.failure ?: child_mirror_exit(&escort.child);
}
