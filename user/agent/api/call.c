// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Reads and checks the fields of a request. */

#include "agent/api/handlers.h"
#include "protocol.h"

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
	*ret = job_find(call->agent->jobs, reference);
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
		return error_set(&call->error, -EPERM,
				 "%s belongs to %s; only they or root may change it",
				 group_label(group).text, owner_name(call->agent->node, *ret).text);
	if (!job_permits(*ret, control))
		return error_set(&call->error, -EPERM, "%s %s", group_label(group).text,
				 (*ret)->source->objection(call->agent, *ret, control));
	if (group_is_over(group))
		return error_set(&call->error, -ESRCH, "%s is over: %s", group_label(group).text,
				 job_state_names[group->state]);
	return 0;
}
