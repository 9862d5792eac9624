/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The guard's state, and what it does to a process tree. loop/guard.c says when. */

#include "agent/enforce/enforce.h"
#include "agent/sample/pressure.h"
#include "apply/process_tree.h"
#include "base/file.h"
#include "policy/guard/stages.h"

#define CULPRITS_LIMIT 64

/* A job or a process tree that has been found at fault. It is remembered after it is let go. */
struct culprit {
	struct culprit_state state; /* first, for culprit_of() */
	size_t slot;
	uint64_t job; /* 0: a process tree */
	struct process_tree tree; /* a job's has only the uid and the name */
	bool has_cgroup; /* the tree's cgroup is in the journal, and may exist */
	pid_t command, starter; /* as in struct suspect */
	char program[PROCESS_NAME_BYTES];
	const char *objection; /* why it is left alone, to follow its name; NULL: it is not */
	bool is_service;

	pid_t *pids; /* the largest first */
	size_t process_count;
	pid_t *waiters; /* those of them that wait for their turn */
	size_t waiter_count;
	pid_t youngest; /* of those whose turn it is */
	uint64_t swap_bytes, growth_bytes;
	uint64_t reclaimed_pages, major_faults, counted_ns; /* in the tree's cgroup */

	struct work *work;
	uint64_t paged_out_bytes; /* since it was last frozen, and not yet told */
	bool paged_out_in_vain; /* the last time */
	uint64_t blamed_ns, retry_ns;
	uint64_t warned_ns, named_ns; /* 0: never */
};

struct guard {
	struct timer *timer;
	sd_event_source *trigger; /* NULL where PSI is off */
	uint64_t triggered_ns;
	struct work *locking;
	bool locked;

	struct trouble trouble;
	struct paged_out paged_out;
	struct process_table processes;
	uint64_t available_then_bytes; /* when that table was read */
	bool processes_stale;
	uint64_t acted_ns, searched_ns, unexplained_ns;
	enum memory_level searched_level;

	struct culprit *culprits[CULPRITS_LIMIT]; /* by slot; some are NULL */
	struct path_list raised_swap_limits; /* cgroups */
};

#define for_each_culprit(each, guard)                                                      \
	for (struct culprit **slot_ = (guard)->culprits, *each;                            \
	     slot_ < (guard)->culprits + CULPRITS_LIMIT && (each = *slot_, true); slot_++) \
		if (each)

static inline struct culprit *culprit_of(struct culprit_state *state)
{
	return (struct culprit *)state;
}

static inline bool guard_enforces(const struct agent *agent)
{
	return agent->settings->guard.enforce && !agent->options.observe;
}

/*
 * guard_trees.c. Each but the first two sets the culprit's `work`, and has the guard look again
 * when that is done.
 */

/* Chooses the cgroup for a tree of that many processes from tree.origin, and so can_be_held. */
void tree_place(struct agent *agent, struct culprit *culprit, size_t count);

/* The tree that an earlier agent had in that slot. Returns whether there is one. */
bool tree_recall(struct agent *agent, size_t slot, struct process_tree *ret);

/* Holds or freezes it, by its stage, and moves the suspect's processes in, if there is one. */
void tree_confine(struct agent *agent, struct culprit *culprit, const struct suspect *suspect);

/* For one that is held: thaws it, but for its waiters. */
void tree_give_turns(struct agent *agent, struct culprit *culprit);

/* For a job's processes too. */
void tree_page_out(struct agent *agent, struct culprit *culprit, uint64_t bytes);
void tree_kill(struct agent *agent, struct culprit *culprit, size_t count);
void tree_release(struct agent *agent, struct culprit *culprit);

/* guard_swap.c lets that much more go to swap from the cgroup, whatever limits it and those above.
 */
void swap_limits_raise(struct agent *agent, const char *cgroup, uint64_t bytes);
void swap_limits_put_back(struct agent *agent);

/* Those that an earlier agent has left raised. */
void swap_limits_recover(struct agent *agent);
