/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The agent's tasks, for `tasks` and `top`. */

#include "base/client.h"
#include "base/table.h"
#include "base/task_line.h"

struct task_query {
	const char *job; /* NULL: the whole node */
	bool threads, exited;
};

/* The array that `ballast tasks --json` prints. Connects first if need be. */
int tasks_fetch_json(struct client *client, const struct task_query *query, json_t **ret,
		     struct error *error);
