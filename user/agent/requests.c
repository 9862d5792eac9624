// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The table of requests, and the checking of their fields. */

#include "agent/control.h"
#include "agent/events.h"
#include "agent/history.h"
#include "agent/membership.h"
#include "agent/power.h"
#include "agent/queries.h"
#include "agent/slurm.h"
#include "agent/source.h"
#include "agent/submit.h"
#include "agent/tasks.h"
#include "agent/totals.h"
#include "agent/user_names.h"
#include "base/client.h"
#include "protocol.h"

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
} operations[] = {
	{ "status", READS, handle_status },
	{ "jobs", READS, handle_jobs },
	{ "show", READS, handle_show },
	{ "events", READS, handle_events },
	{ "history", READS, handle_history },
	{ "report", READS, handle_report },
	{ "totals", READS, handle_totals },
	{ "tasks", READS, handle_tasks },
	{ "cpus", READS, handle_cpus },
	{ "run", CHANGES, handle_run },
	{ "attach", CHANGES, handle_attach },
	{ "interrupt", CHANGES, handle_interrupt },
	{ "update", CHANGES, handle_update },
	{ "suspend", CHANGES, handle_suspend },
	{ "resume", CHANGES, handle_resume },
	{ "cancel", CHANGES, handle_cancel },
	{ "power", READS, handle_power },
	{ "power_cap", ADMINISTERS, handle_power_cap },
	{ "grant", CHANGES, handle_grant },
	{ "power_calibrate", ADMINISTERS, handle_power_calibrate },
	{ "slurm_frequency", INFORMS, handle_slurm_frequency },
	{ "slurm_start", INFORMS, handle_slurm_start },
	{ "slurm_end", INFORMS, handle_slurm_end },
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
	return operation->handle(call);
}

void request_refuse(struct connection *connection, int r, const char *text)
{
	AUTO_JSON json_t *refusal =
		json_pack("{s:o, s:s}", "error", json_text(text), "code", refusal_code(r));
	AUTO_FREE char *line = json_line(refusal);

	connection_print(connection, line);
}

void request_serve(struct connection *connection, const char *line, size_t length)
{
	AUTO_JSON json_t *request = json_loadb(line, length, 0, NULL);
	struct call call = { .agent = connection->agent,
			     .connection = connection,
			     .uid = connection->uid,
			     .request = request };
	int r = dispatch(&call);

	if (r < 0)
		request_refuse(connection, r, call.error.text);
	else if (r != CALL_ANSWERED)
		connection_send(connection, "result", TAKE_PTR(call.result));
	json_decref(call.result);
}

static const json_t *field_of(const struct call *call, const char *key)
{
	const json_t *field = json_object_get(call->request, key);

	return json_is_null(field) ? NULL : field;
}

int call_integer(struct call *call, const char *key, int64_t min, int64_t max, int64_t *value)
{
	const json_t *field = field_of(call, key);

	if (!field)
		return 0;
	if (!json_is_integer(field) || json_integer_value(field) < min ||
	    json_integer_value(field) > max)
		return error_set(&call->error, -EINVAL,
				 "%s must be a whole number from %" PRId64 " to %" PRId64, key, min,
				 max);
	*value = json_integer_value(field);
	return 0;
}

int call_amount(struct call *call, const char *key, uint64_t max, uint64_t *value)
{
	int64_t amount = -1;
	int r = call_integer(call, key, 0, (int64_t)max, &amount);

	if (amount >= 0)
		*value = amount;
	return r;
}

int call_number(struct call *call, const char *key, double min, double max, double *value)
{
	const json_t *field = field_of(call, key);

	if (!field)
		return 0;
	if (!json_is_number(field) || json_number_value(field) < min ||
	    json_number_value(field) > max)
		return error_set(&call->error, -EINVAL, "%s must be a number from %g to %g", key,
				 min, max);
	*value = json_number_value(field);
	return 0;
}

int call_text(struct call *call, const char *key, size_t limit_bytes, const char **value)
{
	const json_t *field = field_of(call, key);

	if (!field)
		return 0;
	if (json_string_length(field) == 0 || json_string_length(field) > limit_bytes)
		return error_set(&call->error, -EINVAL, "%s must be text of 1 to %zu bytes", key,
				 limit_bytes);
	*value = json_string_value(field);
	return 0;
}

int call_visible_job(struct call *call, struct job **ret)
{
	const char *reference = NULL;
	int r = call_text(call, "job", JOB_NAME_LIMIT_BYTES, &reference);

	if (r < 0)
		return r;
	if (!reference)
		return error_set(&call->error, -EINVAL, "the request names no job");
	*ret = job_find(call->agent, reference);
	if (!*ret || !connection_may_see(call->connection, (*ret)->uid))
		return error_set(&call->error, -ENOENT,
				 "there is no job \"%s\"; ballast jobs --all lists them",
				 reference);
	return 0;
}

int call_own_job(struct call *call, enum control control, struct job **ret)
{
	int r = call_visible_job(call, ret);
	const struct group *group;

	if (r < 0)
		return r;
	group = &(*ret)->group;
	if (call->uid != 0 && call->uid != (*ret)->uid)
		return error_set(
			&call->error, -EPERM, "%s belongs to %s; only they or root may change it",
			group_label(group).text, user_name(call->agent->user_names, (*ret)->uid));
	if (!job_permits(*ret, control))
		return error_set(&call->error, -EPERM, "%s %s", group_label(group).text,
				 job_objection(*ret, control));
	if (group_is_over(group))
		return error_set(&call->error, -ESRCH, "%s is over: %s", group_label(group).text,
				 job_state_names[group->state]);
	return 0;
}
