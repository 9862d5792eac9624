// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What ballast run does: it forks, passes a pidfd, waits for its cue, and finds the next agent. */

#include <signal.h>
#include <sys/wait.h>

#include "agent/node/parts.h"

struct command {
	struct sim_command heard; /* first, so that a scenario's pointer is ours */
	TAILQ_ENTRY(command) link;
	json_t *request;
	struct sim_connection *connection;
};

static TAILQ_HEAD(, command) commands = TAILQ_HEAD_INITIALIZER(commands);

static void hear(struct sim_connection *connection, json_t *message)
{
	struct sim_command *command = connection->owner;
	const json_t *result = json_object_get(message, "result");
	const char *name = command->process->name, *text;

	if (json_object_get(result, "job")) {
		command->job = json_get_u64(result, "job");
		command->step = json_get_u64(result, "step");
		sim_trace("client", "%s is %" PRIu64 ".%" PRIu64, name, command->job,
			  command->step);
	} else if (result) {
		sim_trace_json("client", sim_text("%s hears:", name), message, true);
	} else if ((text = json_get_text(message, "error"))) {
		command->refusal = sim_text("%s", text);
		sim_trace("client", "%s is refused, %s: %s", name, json_get_text(message, "code"),
			  text);
	} else if ((text = json_get_text(message, "notice"))) {
		command->notice = sim_text("%s", text);
		sim_trace("client", "%s is told: %s", name, text);
	} else if ((text = json_get_text(message, "started"))) {
		command->cgroup = sim_text("%s", text);
		command->gpu_variables = sim_keep(json_dumps(
			json_object_get(message, "gpu_variables"), JSON_ENCODE_ANY | JSON_COMPACT));
		sim_trace("client", "%s may start in %s", name, text);
	} else if (!command->record) {
		command->record = json_incref(json_object_get(message, "finished"));
		sim_trace_json("client", sim_text("%s has finished:", name), command->record,
			       false);
	}
}

static bool introduce(struct command *command)
{
	struct sim_command *heard = &command->heard;
	AUTO_CLOSE int pidfd = -1;
	AUTO_JSON json_t *attach = NULL;

	command->connection = sim_connect(heard->client, heard->client->uid);
	if (!command->connection)
		return false;
	command->connection->heard = hear;
	command->connection->owner = heard;
	if (heard->job)
		attach = sim_parse_request(
			sim_text("attach job=%" PRIu64 " step=%" PRIu64, heard->job, heard->step));
	else
		pidfd = sim_open_pidfd(heard->process);
	sim_send(command->connection, attach ?: command->request, pidfd);
	return true;
}

static bool is_connected(const struct command *command)
{
	return command->connection && command->connection->fd >= 0;
}

/* A child that has not had its cue finds its pipe closed, and exits. */
static void leave(struct command *command)
{
	sim_disconnect(command->connection);
	sim_exit(command->heard.client, 0);
	if (command->heard.process->held)
		sim_exit(command->heard.process, W_EXITCODE(EXIT_RUN_FAILED, 0));
}

static bool is_done(const struct command *command)
{
	const struct sim_command *heard = &command->heard;

	if (heard->process->exited)
		return heard->record || heard->refusal || !is_connected(command);
	return !heard->cgroup && (heard->record || heard->refusal);
}

static bool run_command(struct command *command)
{
	struct sim_command *heard = &command->heard;
	bool was_busy = is_connected(command) || (heard->process->held && !heard->process->exited);

	if (heard->client->exited) {
		if (was_busy)
			leave(command);
		return was_busy;
	}
	if (!sim_can_run(heard->client))
		return false;
	if (is_done(command)) {
		leave(command);
		return true;
	}
	if (heard->cgroup && heard->process->held) {
		heard->process->held = false;
		return true;
	}
	return !is_connected(command) && !heard->refusal && introduce(command);
}

bool sim_run_commands(void)
{
	struct command *command;

	TAILQ_FOREACH(command, &commands, link)
		if (run_command(command))
			return true;
	return false;
}

struct sim_command *sim_run(uid_t uid, const char *options, struct sim_work work)
{
	struct command *command = sim_new(struct command);
	struct sim_command *heard = &command->heard;
	const char *name;

	sim_trace(">", "%s runs %s, with a load of %g and %" PRIu64 "M",
		  sim_user_name(uid) ?: "someone", options, work.load, work.mib);
	command->request = sim_parse_request(sim_text("run %s", options));
	name = json_get_text(command->request, "name") ?: "command";
	heard->client =
		sim_fork(uid, sim_text("run-%s", name), (struct sim_work){ .parent = work.parent });
	work.parent = heard->client;
	heard->process = sim_fork(uid, name, work);
	heard->process->held = true;
	TAILQ_INSERT_TAIL(&commands, command, link);
	sim_settle();
	return heard;
}

void finish(struct sim_command *command, int exit_code)
{
	end_process(command->process, exit_code);
	pass_seconds(RECORDING_SECONDS);
}

/* The terminal signals both processes. Once the command has started, the agent is told too. */
static void press(struct sim_command *heard, const char *key, int number)
{
	struct command *command = (struct command *)heard;
	AUTO_JSON json_t *request =
		sim_parse_request(number == SIGINT ? "interrupt cancel" : "interrupt");

	sim_trace(">", "%s for %s", key, heard->process->name);
	sim_signal(heard->process, number);
	if (number != SIGINT)
		sim_signal(heard->client, number);
	if (number != SIGCONT && heard->cgroup && is_connected(command))
		sim_send(command->connection, request, -1);
	sim_settle();
}

void press_ctrl_c(struct sim_command *command)
{
	press(command, "Ctrl-C", SIGINT);
}

void press_ctrl_z(struct sim_command *command)
{
	press(command, "Ctrl-Z", SIGTSTP);
}

void continue_command(struct sim_command *command)
{
	press(command, "fg", SIGCONT);
}

void sim_commands_clear(void)
{
	struct command *command;

	TAILQ_FOREACH(command, &commands, link) {
		json_decref(command->request);
		json_decref(TAKE_PTR(command->heard.record));
	}
	TAILQ_INIT(&commands);
}
