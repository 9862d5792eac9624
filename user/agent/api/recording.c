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
	message = call_message_for_helper(call, call->request);
	recording_hand_over(call->agent, message, fd);
	return CALL_ANSWERED;
}
