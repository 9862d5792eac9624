// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What ballast submit and ballast-launch do. A launcher waits for its cue through any crash. */

#include <math.h>
#include <sys/wait.h>

#include "agent/node/parts.h"
#include "protocol.h"

struct launcher {
	TAILQ_ENTRY(launcher) link;
	uint64_t job;
	struct sim_process *process;
	struct sim_connection *connection;
	json_t *cue;
	const char *gpu_variables;
	bool refused, started;
	const char *failing_step; /* which it is reporting */
};

/* They outlast a reboot, for their count. */
static TAILQ_HEAD(, launcher) launchers = TAILQ_HEAD_INITIALIZER(launchers);

struct sim_process *sim_start_launcher(uint64_t job)
{
	struct launcher *launcher = sim_new(struct launcher);

	launcher->job = job;
	launcher->process = sim_fork(ROOT, sim_text("job-%" PRIu64, job), (struct sim_work){});
	launcher->process->held = true;
	TAILQ_INSERT_TAIL(&launchers, launcher, link);
	return launcher->process;
}

int sim_spawn_detached(char *const *argv, struct error *error)
{
	int r = faults.no_helpers ? -ENOENT : sim_effect(argv[0]);

	sim_may_block("starting a launcher");
	if (r == 0) {
		sim_trace("helper", "%s %s %s", argv[0], argv[1], argv[2]);
		sim_start_launcher(strtoull(argv[2], NULL, 10));
	}
	return r < 0 ? error_errno(error, r, "cannot start %s", argv[0]) : 0;
}

int sim_inheritance(pid_t pid, struct inheritance *ret)
{
	const struct sim_process *process = sim_process_with_pid(pid);

	if (!process)
		return -ESRCH;
	*ret = (struct inheritance){ .nice = process->work.nice ? 19 : 0 };
	for (int i = 0; i < RLIM_NLIMITS; i++)
		ret->limits[i] = (struct rlimit){ RLIM_INFINITY, RLIM_INFINITY };
	return process->work.in_container ? -EXDEV : process->work.in_sandbox;
}

static void hear(struct sim_connection *connection, json_t *message)
{
	struct launcher *launcher = connection->owner;

	if (json_object_get(message, "started") && !launcher->cue)
		launcher->cue = json_incref(message);
	launcher->refused |= json_object_get(message, "error") ||
		json_object_get(message, "finished") ||
		(launcher->failing_step && json_object_get(message, "result"));
}

/* The payload is the work, as sim_submit() wrote it. */
static void become_job(struct launcher *launcher)
{
	const char *text = read_file("%s", json_get_text(launcher->cue, "payload_file"));
	AUTO_JSON json_t *payload = json_loads(text, 0, NULL);
	struct sim_process *process = launcher->process;

	sim_disconnect(launcher->connection);
	process->uid = json_get_int(json_object_get(launcher->cue, "credentials"), "uid");
	sim_put(json_get_text(launcher->cue, "script_file"), "#!/bin/sh");
	launcher->started = true;
	launcher->gpu_variables = sim_keep(json_dumps(
		json_object_get(launcher->cue, "gpu_variables"), JSON_ENCODE_ANY | JSON_COMPACT));
	launcher->failing_step = payload ? faults.failing_launch_step : "payload";
	if (launcher->failing_step)
		return;
	process->work = (struct sim_work){ .load = fmax(json_get_real(payload, "load"), 0),
					   .mib = json_get_int(payload, "mib"),
					   .on_sigterm = json_get_int(payload, "on_sigterm") };
	process->held = false;
	sim_trace("launcher", "job %" PRIu64 " runs as %u", launcher->job, process->uid);
}

static bool introduce(struct launcher *launcher)
{
	struct sim_process *process = launcher->process;
	AUTO_JSON json_t *request = NULL;

	launcher->connection = sim_connect(process, process->uid);
	if (!launcher->connection)
		return false;
	launcher->connection->heard = hear;
	launcher->connection->owner = launcher;
	request = sim_parse_request(
		launcher->failing_step ? sim_text("launch_failed job=%" PRIu64 " step=%s errno=%d",
						  launcher->job, launcher->failing_step, ENOENT) :
					 sim_text("launch job=%" PRIu64, launcher->job));
	sim_send(launcher->connection, request, -1);
	return true;
}

static bool run_launcher(struct launcher *launcher)
{
	struct sim_process *process = launcher->process;
	bool connected = launcher->connection && launcher->connection->fd >= 0;

	if (process->exited && connected) {
		sim_disconnect(launcher->connection);
		return true;
	}
	if (process->exited || !process->held || faults.launchers_hang)
		return false;
	if (launcher->cue && !launcher->started)
		become_job(launcher);
	else if (launcher->refused)
		sim_exit(process, W_EXITCODE(EXIT_RUN_FAILED, 0));
	else
		return !connected && introduce(launcher);
	return true;
}

bool sim_run_launchers(void)
{
	struct launcher *launcher;

	TAILQ_FOREACH(launcher, &launchers, link)
		if (run_launcher(launcher))
			return true;
	return false;
}

void sim_launchers_clear(void)
{
	struct launcher *launcher;

	TAILQ_FOREACH(launcher, &launchers, link)
		json_decref(launcher->cue);
	TAILQ_INIT(&launchers);
}

uint64_t sim_submit(uid_t uid, const char *options, struct sim_work work)
{
	struct sim_process *client = sim_fork(uid, "submit", work);
	const json_t *record;

	client->held = true;
	record = sim_ask_from(client,
			      sim_text("submit brief directory=/home output=%%j.out payload="
				       "{\"load\":%g,\"mib\":%" PRIu64 ",\"on_sigterm\":%d} %s",
				       work.load, work.mib, work.on_sigterm, options));
	sim_exit(client, 0);
	return json_get_int(record, "id");
}

uint64_t rerun(uid_t uid, const char *job)
{
	struct sim_process *client = sim_fork(uid, "rerun", (struct sim_work){});
	const json_t *record = sim_ask_from(client, sim_text("rerun brief job=%s", job));

	sim_exit(client, 0);
	return json_get_int(record, "id");
}

unsigned times_run(uint64_t job)
{
	const struct launcher *launcher;
	unsigned count = 0;

	TAILQ_FOREACH(launcher, &launchers, link)
		count += launcher->job == job && !launcher->process->held;
	return count;
}

bool has_had_launcher(uint64_t job)
{
	const struct launcher *launcher;

	TAILQ_FOREACH(launcher, &launchers, link)
		if (launcher->job == job)
			break;
	return launcher;
}

struct sim_process *process_of_job(uint64_t job)
{
	struct sim_process *latest = NULL;
	const struct launcher *launcher;

	TAILQ_FOREACH(launcher, &launchers, link)
		if (launcher->job == job && !launcher->process->held)
			latest = launcher->process;
	return latest;
}

const char *gpu_variables_of_task(const struct sim_process *process)
{
	const struct launcher *launcher;

	TAILQ_FOREACH(launcher, &launchers, link)
		if (launcher->process == process)
			return launcher->gpu_variables;
	return NULL;
}

void finish_job(uint64_t job, int exit_code)
{
	struct sim_process *process = process_of_job(job);

	if (!process || process->exited)
		sim_fail("job %" PRIu64 " is not running", job);
	end_process(process, exit_code);
	pass_seconds(RECORDING_SECONDS);
}
