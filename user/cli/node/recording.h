/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Asking the node's recording, through the agent or from its files. */

#include "base/client.h"
#include "command/command.h"

#define OPTION_RECORDING                                                                         \
	{                                                                                        \
		"recording", "PATH", "read this copy of a node's recording, and not the agent's" \
	}

#define WHEN_HELP                                                                 \
	"WHEN is 03:00 (the latest such time), 'yesterday 23:30', 2h (ago), now " \
	"or\n2026-03-01T14:30, in local time."

/*
 * Sends the request, and gives the first message of the answer. With a NULL path it asks the agent,
 * and where that cannot answer, the node's own files if the caller may read them.
 */
int recording_ask(const char *path, const json_t *request, struct client *client, json_t **ret,
		  struct error *error);

/* A line of `ballast status`; NULL if nothing is recorded. The caller frees it. */
char *describe_recording(const json_t *status);
