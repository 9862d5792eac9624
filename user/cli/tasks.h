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

struct task_list {
	struct task *tasks; /* the caller frees it */
	size_t count;
	bool incomplete; /* the agent's map has been full, so some loads and exits are missing */
};

/* Connects first if need be. They come in order of id, and ended processes in no order. */
int tasks_fetch(struct client *client, const struct task_query *query, struct task_list *ret,
		struct error *error);

/* The same, as the array that `ballast tasks --json` prints. Several times slower. */
int tasks_fetch_json(struct client *client, const struct task_query *query, json_t **ret,
		     struct error *error);
