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

int history_start_helper(const char *verb, const char *const *paths, size_t count,
			 struct client *client, struct error *error);

/* --since, --until, --user and --limit. A default of 0 is no limit. */
int history_put_filters(json_t *request, const struct arguments *arguments, int64_t default_limit,
			struct error *error);
void history_print_warnings(const json_t *result);

int run_backup(const struct arguments *arguments);

/* Columns are paths in a record, and their list ends with NULL. */
extern const char *const job_csv_columns[];

void csv_print_header(const char *const *columns);
void csv_print_row(const char *const *columns, const json_t *record);

/* By its title or its path, or NULL. */
const char *csv_find_column(const char *const *columns, const char *title);
