// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A reload whose caller hears how it ended, which a signal cannot tell. */

#include "agent/api/handlers.h"
#include "config/diagnostics.h"

/* One that is under way may have read the file before the caller changed it. */
int handle_reload(struct call *call)
{
	call->connection->awaited_reload = call->agent->reloads_begun + 1;
	call->agent->notify->reload_asked(call->agent);
	return CALL_ANSWERED;
}

static json_t *lines_of(const struct diagnostics *diagnostics, bool warnings)
{
	json_t *lines = json_array();

	for (size_t i = 0; i < diagnostics->count; i++) {
		AUTO_FREE char *line = diagnostic_line(&diagnostics->of[i]);

		if (diagnostics->of[i].is_warning == warnings)
			json_array_append_new(lines, json_text(line));
	}
	return lines;
}

void server_answer_reload(struct agent *agent, const struct diagnostics *diagnostics,
			  const struct error *failure)
{
	for_each_connection(connection, agent) {
		if (!connection->awaited_reload ||
		    connection->awaited_reload > agent->reloads_begun)
			continue;
		if (failure && !diagnostics->mistakes)
			connection_refuse(connection, -EIO, failure->text);
		else
			connection_send(connection, "result",
					json_pack("{s:b, s:o, s:o}", "reloaded", !failure,
						  "mistakes", lines_of(diagnostics, false),
						  "warnings", lines_of(diagnostics, true)));
		connection_end_awaiting(connection);
	}
}
