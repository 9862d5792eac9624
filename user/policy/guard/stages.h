/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the guard does to a culprit, and when. See docs/reference/guard.md. */

#include "policy/guard/turns.h"

struct guard_rules {
	uint64_t resume_after_ns;
	uint64_t kill_after_ns; /* NO_VALUE: never */
};

enum guard_stage {
	STAGE_FREE, /* it has been warned, or let go */
	STAGE_HELD, /* it runs under a soft limit of its own */
	STAGE_FROZEN,
};

struct culprit_state {
	enum guard_stage stage;
	uint64_t since_ns;
	unsigned freezes;
	int64_t priority;
	bool can_be_held, can_be_killed;
	bool busy; /* an order is being carried out */
	uint64_t resident_bytes;

	/* While held. */
	uint64_t limit_bytes, limited_ns;
	uint64_t charged_bytes; /* without cache, of what counts against that limit */
	bool stuck; /* it is over the limit, and reclaim frees nothing */
	bool thrashing; /* it faults back in what the limit has pushed out */
	uint64_t cramped_since_ns, thrashing_since_ns;
	uint64_t next_turn_bytes; /* of the next of its processes to come back; 0: none waits */
	size_t turns_under_way; /* how many of those that take turns are running */
	uint64_t turn_given_ns, turn_fits_since_ns;

	/* While frozen. */
	bool page_out_failed; /* the kernel would move no more */
	bool signalled; /* as by Ctrl-C, which it must run to act on */
	unsigned resumes_for_signals;
	uint64_t spared_until_ns; /* to act on one */
};

enum guard_action {
	GUARD_NONE,
	GUARD_WARN,
	GUARD_HOLD, /* bytes: the limit, which may be a change to it */
	GUARD_FREEZE,
	GUARD_PAGE_OUT, /* bytes */
	GUARD_KILL, /* bytes: its largest processes, until that much is freed */
	GUARD_RESUME, /* bytes: the limit, if it can be held */
	GUARD_NEXT_TURN,
	GUARD_END_TURN, /* of its youngest process */
	GUARD_RELEASE,
};

struct guard_order {
	enum guard_action kind;
	uint64_t bytes;
};

/* All the culprits, and what they have in common. */
struct guard_outlook {
	struct guard_rules rules;
	const struct trouble *trouble;
	struct culprit_state *const *culprits;
	size_t count;
	uint64_t acted_ns; /* when one was last held, frozen, paged out or killed */
};

/* The next step for one that is held or frozen. */
struct guard_order culprit_next(const struct guard_outlook *outlook, struct culprit_state *culprit);

/* Whether a new culprit is wanted, and whether size alone may make one. */
bool culprit_is_wanted(const struct guard_outlook *outlook, bool *ret_or_by_size);

/*
 * What to do about a new one, which is free so far. If that is to kill one that is frozen instead,
 * *culprit is changed to it.
 */
struct guard_order culprit_first(const struct guard_outlook *outlook,
				 struct culprit_state **culprit);

/* Notes that the order has been given. */
void culprit_advance(struct culprit_state *culprit, struct guard_order order, uint64_t now_ns);

/* How long there must have been room before it runs again. It doubles with each freeze. */
uint64_t resume_delay_ns(const struct guard_rules *rules, unsigned freezes);
