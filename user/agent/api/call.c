// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The job that a request names. */

#include "agent/api/handlers.h"
#include "protocol.h"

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
