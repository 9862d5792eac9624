// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The table of requests. */

#include "agent/api/handlers.h"
#include "agent/sample/gpu_reader.h"
#include "base/client.h"
#include "protocol.h"

#define RELOAD_PATIENCE_NS NS_PER_SEC

enum access {
	READS,
	CHANGES, /* refused under --observe */
	ADMINISTERS, /* the same, and root only */
	INFORMS, /* root only, but an observer listens too */
};

static const struct operation {
	const char *name;
	enum access access;
	int (*handle)(struct call *call);
	change_handler *change; /* in place of handle, for a job whose source permits the control */
	enum control control;
} operations[] = {
	{ "status", READS, .handle = handle_status },
	{ "jobs", READS, .handle = handle_jobs },
	{ "show", READS, .handle = handle_show },
	{ "wait", CHANGES, .handle = handle_wait }, /* an observer's job of that id is another */
	{ "events", READS, .handle = handle_events },
	{ "history", READS, .handle = handle_history },
	{ "report", READS, .handle = handle_report },
	{ "usage", READS, .handle = handle_usage },
	{ "recorded_frame", READS, .handle = handle_recorded },
	{ "recorded_events", READS, .handle = handle_recorded },
	{ "totals", READS, .handle = handle_totals },
	{ "tasks", READS, .handle = handle_tasks },
	{ "cpus", READS, .handle = handle_cpus },
	{ "gpus", READS, .handle = handle_gpus },
	{ "plan_preempt", READS, .handle = handle_plan_preempt },
	{ "run", CHANGES, .handle = handle_run },
	{ "attach", CHANGES, .handle = handle_attach },
	{ "interrupt", CHANGES, .handle = handle_interrupt },
	{ "submit", CHANGES, .handle = handle_submit },
	{ "submit_part", CHANGES, .handle = handle_submit_part },
	{ "rerun", CHANGES, .handle = handle_rerun },
	{ "launch", ADMINISTERS, .handle = handle_launch },
	{ "launch_failed", CHANGES, .handle = handle_launch_failed },
	{ "update", CHANGES, .change = handle_update, .control = CONTROL_REQUEST },
	{ "suspend", CHANGES, .change = handle_suspend, .control = CONTROL_SUSPEND },
	{ "resume", CHANGES, .change = handle_resume, .control = CONTROL_SUSPEND },
	{ "cancel", CHANGES, .change = handle_cancel, .control = CONTROL_END },
	{ "forgive", ADMINISTERS, .handle = handle_forgive },
	{ "reload", INFORMS, .handle = handle_reload },
	{ "power", READS, .handle = handle_power },
	{ "power_cap", ADMINISTERS, .handle = handle_power_cap },
	{ "grant", CHANGES, .handle = handle_grant },
	{ "power_calibrate", ADMINISTERS, .handle = handle_power_calibrate },
	{ "slurm_frequency", INFORMS, .handle = handle_slurm_frequency },
	{ "slurm_start", INFORMS, .handle = handle_slurm_start },
	{ "slurm_end", INFORMS, .handle = handle_slurm_end },
};

static int dispatch(struct call *call)
{
	const char *name = json_get_text(call->request, "op");
	const struct operation *operation = NULL;

	if (!name)
		return error_set(&call->error, -EINVAL,
				 "a request is a JSON object with an \"op\"");
	if (json_get_int(call->request, "version") > PROTOCOL_VERSION)
		return error_set(
			&call->error, -EINVAL,
			"the agent speaks protocol version %d; restart it to match the client",
			PROTOCOL_VERSION);
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++)
		if (streq(operations[i].name, name))
			operation = &operations[i];
	if (!operation)
		return error_set(&call->error, -EINVAL, "the agent knows no request \"%.64s\"",
				 name);
	if (operation->access != READS && operation->access != INFORMS &&
	    call->agent->options.observe)
		return error_set(
			&call->error, -EROFS,
			"the agent only observes; start ballastd without --observe to let it act");
	if (operation->access >= ADMINISTERS && call->uid != 0)
		return error_set(&call->error, -EPERM, "only root may do that");
	if (operation->change)
		return call_change(call, operation->control, operation->change);
	return operation->handle(call);
}

/* Whoever reloads and then asks something expects the new settings, and events name the caller. */
static uint64_t wait_before_serving(struct connection *connection)
{
	struct agent *agent = connection->agent;
	uint64_t until_ns = user_name_fetch(agent, connection->uid);

	if (agent->reload_began_ns && monotonic_ns() < agent->reload_began_ns + RELOAD_PATIENCE_NS)
		until_ns = MAX(until_ns, agent->reload_began_ns + RELOAD_PATIENCE_NS);
	return connection->was_parked ? 0 : until_ns;
}

static bool is_about_gpus(const json_t *request)
{
	return json_get_int(request, "gpus") > 0 ||
		streq(json_get_text(request, "op") ?: "", "gpus");
}

uint64_t request_serve(struct connection *connection, const char *line, size_t length)
{
	uint64_t until_ns = wait_before_serving(connection);
	AUTO_JSON json_t *request = until_ns ? NULL : json_loadb(line, length, 0, NULL);
	struct call call = { connection->agent, connection, connection->uid,
			     connection_may_see(connection, 0), .request = request };
	int r;

	if (is_about_gpus(request) && !connection->was_parked)
		until_ns = sample_gpus_first_due_ns(connection->agent);
	r = until_ns ? CALL_ANSWERED : dispatch(&call);
	if (call.retry_ns && !connection->was_parked)
		until_ns = call.retry_ns;
	else if (r < 0)
		connection_refuse(connection, r, call.error.text);
	else if (r != CALL_ANSWERED)
		connection_send(connection, "result", TAKE_PTR(call.result));
	json_decref(call.result);
	return until_ns;
}
