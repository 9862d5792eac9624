// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Requests for the node's recording. ballast-recording answers on the client's own socket. */

#include "agent/report/recording.h"

#include "agent/api/handlers.h"

int handle_recorded(struct call *call)
{
	AUTO_JSON json_t *message = NULL;
	int fd, r = recording_check(call->agent, &call->error);

	if (r < 0)
		return r;
	fd = connection_detach(call->connection);
	if (fd < 0)
		return error_errno(&call->error, fd, "cannot hand the request to the recording");
	/* The client's words go in a field of their own, where they cannot widen what it may see.
	 */
	message = json_pack("{s:O, s:I, s:b}", "request", call->request, "uid",
			    (json_int_t)call->uid, "sees_all", call->sees_all);
	recording_hand_over(call->agent, message, fd);
	return CALL_ANSWERED;
}
