/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "base/client.h"
#include "command/command.h"

#define OPTION_DATABASE                                                             \
	{                                                                           \
		"database", "FILE", "read this history file, and not ask the agent" \
	}

/* To the agent, or under --database to a reader of that file, which answers one request. */
int history_connect(const struct arguments *arguments, struct client *client, struct error *error);

void print_csv_header(void);
void print_csv_row(const json_t *job);
