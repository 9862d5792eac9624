// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Requests that ballast-history answers, on the client's own socket. */

#include "agent/api/handlers.h"

/* The client's own words go in a field of their own, where they cannot widen what it may see. */
static int hand_over(struct call *call, json_t *known)
{
	AUTO_JSON json_t *message =
		json_pack("{s:O, s:I, s:b, s:O*}", "request", call->request, "uid",
			  (json_int_t)call->uid, "sees_all", call->sees_all, "known", known);
	int fd = connection_detach(call->connection);

	if (fd < 0)
		return error_errno(&call->error, fd, "cannot hand the request to history");
	history_hand_over(call->agent->history, message, fd);
	return CALL_ANSWERED;
}

int handle_history(struct call *call)
{
	return history_check(call->agent->history, &call->error) ?: hand_over(call, NULL);
}

/* For a job that the agent does not have: r is that refusal, which stands without history. */
static int history_show(struct call *call, int r)
{
	struct error why_not;
	int available = history_check(call->agent->history, &why_not);

	if (r != -ENOENT || !history_is_on(call->agent))
		return r;
	if (available == 0)
		return hand_over(call, NULL);
	error_format(&call->error, "%s (%s)", call->error.text, why_not.text);
	return r;
}

int handle_show(struct call *call)
{
	struct job *job = NULL;
	int r = call_visible_job(call, &job);

	if (r < 0)
		return history_show(call, r);
	sample_job(call->agent, job);
	call->result = job_details(call->agent, job);
	return 0;
}

int handle_report(struct call *call)
{
	struct error why_not;
	int r = handle_show(call);

	if (r != 0)
		return r;
	if (history_check(call->agent->history, &why_not) == 0)
		return hand_over(call, call->result);
	json_put_text(call->result, "series_missing", why_not.text);
	return 0;
}
