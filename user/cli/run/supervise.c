// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/run/supervise.h"

#include <poll.h>

#include "apply/cgroup.h"
#include "base/client.h"
#include "base/clock.h"
#include "base/log.h"
#include "command/command.h"

#define RECONNECT_INTERVAL_MS 100

/* How long the record is waited for, once the command has ended. */
#define NO_AGENT_TIMEOUT_NS NS_PER_SEC
#define RECORD_TIMEOUT_NS (60 * NS_PER_SEC)

struct supervisor {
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

static void supervisor_clear(struct supervisor *supervisor)
{
	client_close(&supervisor->client);
	json_decref(supervisor->record);
	free(supervisor->cgroup);
}

static int connect_to_agent(struct supervisor *supervisor, struct error *error)
{
	AUTO_JSON json_t *attach = supervisor->job ? request_new("attach") : NULL;
	AUTO_FREE char *job = xasprintf("%" PRIu64, supervisor->job);
	int r = client_connect(&supervisor->client, error);

	if (r < 0)
		return r;
	if (!attach)
		return client_send(&supervisor->client, supervisor->request,
				   supervisor->child.pidfd, error);
	json_put_text(attach, "job", job);
	json_put_u64(attach, "step", supervisor->step);
	return client_send(&supervisor->client, attach, -1, error);
}

static void handle_refusal(struct supervisor *supervisor, int r, const struct error *error)
{
	client_close(&supervisor->client);
	/* An observer answers only while the agent is away, and knows nothing of us. */
	if (r == -ENOTCONN || (r == -EROFS && supervisor->job)) {
		if (!supervisor->cgroup && r == -ENOTCONN)
			log_info("the agent has gone; waiting for it to come back");
		return;
	}
	if (supervisor->cgroup) {
		log_error("the agent has lost track of this job: %s", error->text);
		supervisor->job = NO_VALUE;
		return;
	}
	/* A child that has died of Ctrl-C explains the refusal well enough. */
	if (!supervisor->child.exited) {
		log_error("%s", error->text);
		supervisor->failure = r == -EBUSY ? EXIT_WOULD_WAIT : EXIT_RUN_FAILED;
	}
	supervisor->done = true;
}

static void handle_message(struct supervisor *supervisor)
{
	AUTO_JSON json_t *message = NULL;
	const json_t *result;
	struct error error;
	int r = client_receive(&supervisor->client, &message, &error);

	if (r < 0) {
		handle_refusal(supervisor, r, &error);
		return;
	}
	result = json_object_get(message, "result");
	if (json_object_get(result, "job")) {
		supervisor->job = json_get_u64(result, "job");
		supervisor->step = json_get_u64(result, "step");
	}
	if (json_get_bool(result, "suspended") && supervisor->child.stop_was_asked)
		child_stop_with(&supervisor->child, SIGTSTP);
	if (json_get_text(message, "notice"))
		log_info("%s", json_get_text(message, "notice"));
	if (json_get_text(message, "started") && !supervisor->cgroup) {
		uint64_t threads = json_get_u64(message, "threads");
		struct child_facts facts = { supervisor->job, supervisor->step,
					     .threads = threads == NO_VALUE ? 0 : threads,
					     .keep_runtimes =
						     json_get_bool(message, "keep_runtimes") };

		supervisor->cgroup = xstrdup(json_get_text(message, "started"));
		json_dumpb(json_object_get(message, "gpu_variables"), facts.gpu_variables,
			   sizeof(facts.gpu_variables) - 1, JSON_COMPACT);
		child_release(&supervisor->child, &facts);
	}
	if (json_object_get(message, "finished")) {
		supervisor->record = json_incref(json_object_get(message, "finished"));
		supervisor->done = !supervisor->cgroup;
		if (!supervisor->cgroup && !supervisor->child.exited)
			supervisor->failure = EXIT_RUN_FAILED;
	}
}

/* A frozen command acts on no signal, so the agent must hear of the ones that a user waits on. */
static void handle_signal(struct supervisor *supervisor)
{
	bool had_ended = supervisor->child.exited;
	int number = child_handle_signal(&supervisor->child);
	bool ends = number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
	AUTO_JSON json_t *request = NULL;
	struct error error;

	if (supervisor->child.exited && !had_ended)
		supervisor->ended_ns = monotonic_ns();
	if (ends && had_ended && number == SIGINT)
		supervisor->done = true;
	/* Even before "started" is read: we may have been stopped since the agent sent it. */
	if ((ends || number == SIGTSTP) && supervisor->client.fd >= 0) {
		request = request_new("interrupt");
		json_put_bool(request, "cancel", ends);
		client_send(&supervisor->client, request, -1, &error);
	}
}

static bool has_waited_enough(const struct supervisor *supervisor)
{
	bool may_come = supervisor->client.fd >= 0 ||
		(supervisor->wants_record && supervisor->job != NO_VALUE);

	if (!supervisor->child.exited)
		return false;
	return supervisor->record ||
		monotonic_ns() - supervisor->ended_ns >
		(may_come ? RECORD_TIMEOUT_NS : NO_AGENT_TIMEOUT_NS);
}

static void supervise(struct supervisor *supervisor)
{
	while (!supervisor->done && !has_waited_enough(supervisor)) {
		struct pollfd sources[] = { { supervisor->child.signal_fd, POLLIN, 0 },
					    { supervisor->client.fd, POLLIN, 0 } };
		bool reconnecting = supervisor->client.fd < 0 && supervisor->job != NO_VALUE &&
			!supervisor->record;
		bool buffered = client_has_line(&supervisor->client);
		struct error error;

		poll(sources, ARRAY_SIZE(sources),
		     buffered					      ? 0 :
			     reconnecting || supervisor->child.exited ? RECONNECT_INTERVAL_MS :
									-1);
		if (sources[0].revents)
			handle_signal(supervisor);
		else if (buffered || sources[1].revents)
			handle_message(supervisor);
		else if (reconnecting && connect_to_agent(supervisor, &error) < 0)
			client_close(&supervisor->client);
	}
}

static void write_report(const struct supervisor *supervisor, FILE *report)
{
	if (!supervisor->record && !supervisor->failure)
		log_error("--report: the agent has given no record; try ballast show %" PRIu64
			  " --json later",
			  supervisor->job);
	if (supervisor->record && write_json(report, supervisor->record) < 0)
		log_errno(-errno, "--report: cannot write the record");
}

int supervise_command(const json_t *request, char **command, FILE *report)
{
	CLEANUP(supervisor_clear)
	struct supervisor supervisor = { .request = request,
					 .client = CLIENT_UNCONNECTED,
					 .wants_record = report };
	struct error error;
	bool out_of_memory;

	if (child_fork(&supervisor.child, command, &error) < 0 ||
	    connect_to_agent(&supervisor, &error) < 0) {
		log_error("%s", error.text);
		supervisor.failure = EXIT_RUN_FAILED;
	} else {
		supervise(&supervisor);
	}
	child_kill(&supervisor.child);
	/* With no agent to clear up, we kill what we can of the command's leftover processes. */
	if (supervisor.cgroup && !supervisor.record)
		cgroup_signal(supervisor.cgroup, SIGKILL);
	if (report)
		write_report(&supervisor, report);
	if (supervisor.failure)
		return supervisor.failure;
	/* A command may answer the SIGTERM with 0, as Podman does. */
	out_of_memory = streq(json_get_text(supervisor.record, "state") ?: "", "oom");
	return child_mirror_exit(&supervisor.child) ?: out_of_memory;
}
