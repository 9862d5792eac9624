/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Which job or process tree is at fault when the node is short of memory.
 * See docs/reference/guard.md. */

#include "policy/guard/trouble.h"

#define PROCESS_NAME_BYTES 16

struct watched_process {
	pid_t pid;
	uid_t uid;
	uint64_t job; /* that stands or falls as a whole; 0: none, or a login */
	uint64_t resident_bytes, swap_bytes; /* without files */
	double growth_bytes; /* of both together, with a half-life of some seconds */
	char name[PROCESS_NAME_BYTES];
	bool in_login; /* it is counted with one, wherever its cgroup is */
	bool taken; /* the guard has it already */

	/* Read only when a culprit is sought. */
	pid_t parent, group, session;
	uint64_t start_ticks;
};

struct process_table {
	struct watched_process *list; /* by pid */
	size_t count;
	uint64_t read_ns; /* 0: there is none */
};

struct watched_process *process_table_find(const struct process_table *table, pid_t pid);

/* Sorts a new table, and works out its growth from the one before, if there is one. */
void process_table_follow(struct process_table *table, const struct process_table *before);

/* After an action, only what grows from then on counts. */
void process_table_forget_growth(struct process_table *table);

struct suspect {
	uint64_t job; /* 0: a process tree */
	const struct watched_process *chief; /* its process that weighs most */
	pid_t command, starter; /* of a tree: the top of the chief's command, and its parent */
	size_t *members; /* of a tree: places in the table */
	size_t member_count;
	uint64_t resident_bytes, growth_bytes;

	/* The caller's to fill in. */
	int64_t priority;
	bool within_request; /* it has been promised what it uses */
	bool innocent; /* it is frozen already, or held by a ceiling of its own */
};

struct suspects {
	struct suspect *list;
	size_t count;
};

/* The jobs and trees that weigh most. The table must outlive them. */
struct suspects suspects_find(const struct process_table *table);
void suspects_free(struct suspects *suspects);

/* Whether any choice is possible, which saves reading the processes' relations. */
bool growth_is_notable(const struct process_table *table, uint64_t reserve_bytes);

/* By growth and priority. With `or_by_size`, a large one will do if none grows. May be NULL. */
struct suspect *suspects_choose(const struct suspects *suspects, const struct trouble *trouble,
				bool or_by_size);
