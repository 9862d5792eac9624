// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/node/recording.h"

#include <signal.h>

#include "base/helper.h"
#include "command/view.h"
#include "recording/lines.h"

static int ask_files(const char *path, const json_t *request, struct client *client, json_t **ret,
		     struct error *error)
{
	const char *const argv[] = { RECORDING_HELPER, "read", path, NULL };
	pid_t pid;

	signal(SIGCHLD, SIG_IGN); /* top starts one for each step, and waits for none */
	client_close(client);
	client->fd = helper_spawn((char *const *)argv, &pid, error);
	return MIN(client->fd, 0)			?:
		client_send(client, request, -1, error) ?:
							  client_receive(client, ret, error);
}

int recording_ask(const char *path, const json_t *request, struct client *client, json_t **ret,
		  struct error *error)
{
	int r;

	if (path)
		return ask_files(path, request, client, ret, error);
	r = client_connect(client, error)		?:
		client_send(client, request, -1, error) ?:
							  client_receive(client, ret, error);
	if (r < 0 && r != -ENOENT && access(OWN_RECORDING, R_OK | X_OK) == 0)
		return ask_files(OWN_RECORDING, request, client, ret, error);
	/* The request is sound, so it is new to the agent. */
	if (r == -EINVAL)
		return error_set(error, -EIO,
				 "the agent is of a release that has no recording; restart it");
	return r;
}

char *describe_recording(const json_t *status)
{
	const json_t *recording = json_object_get(status, "recording");
	int64_t lost = json_get_int(recording, "frames_lost");
	AUTO_FREE char *losses =
		xasprintf("; %" PRId64 " frame%s lost", lost, lost == 1 ? "" : "s");

	if (!json_is_object(recording))
		return NULL;
	return xasprintf("%severy %s, %s of %s%s",
			 json_get_bool(recording, "working") ? "" : "NOT WORKING; ",
			 field_seconds(recording, "interval_seconds").text,
			 field_size(recording, "bytes").text,
			 field_size(recording, "max_bytes").text, lost ? losses : "");
}
