/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What a decision asks for. Making the list touches nothing; actions_apply() carries it out. */

#include "agent/jobs/events.h"
#include "policy/frequency.h"

enum action_kind {
	DO_EVENT, /* event, text */
	DO_TELL, /* group, text */
	DO_TELL_OWNER, /* group, text: on their terminals, if DO_TELL does not reach them */
	DO_WARN, /* topic, text; with none, the warning is cleared */
	DO_SAVE, /* group, whose job is saved at once */
	DO_WAKE, /* group, whose job is looked at soon */
	DO_LAUNCH, /* step */
	DO_LIMITS, /* group, whose wanted limits have changed */
	DO_HOLD, /* group, holds, text */
	DO_RELEASE, /* group, holds, text */
	DO_SIGNAL, /* step, whose command gets its warning signal */
	DO_SWAP_OUT, /* step, bytes */
	DO_TERMINATE, /* group, verdict, grace_ns, text */
	DO_CLEAR_OUT, /* group, grace_ns: ends what its command has left behind */
	DO_KILL, /* group */
	DO_KILL_OUTSIDE, /* group: only what it has outside its cgroup */
	DO_FREQUENCY, /* policy, setting */
	DO_CPUSET, /* group, text */
};

struct action {
	enum action_kind kind;
	union {
		struct group *group;
		struct step *step;
		const char *topic;
		size_t policy;
	};
	union {
		struct event event;
		uint64_t holds, bytes;
		struct frequency_setting setting;
		struct {
			uint64_t grace_ns;
			enum job_state verdict;
		};
	};
	char *text;
};

struct actions {
	struct action *list;
	size_t count;
};

void act(struct actions *actions, struct action action);
void act_with_text(struct actions *actions, struct action action, const char *format, ...)
	PRINTF_LIKE(3);
void act_event(struct actions *actions, struct event event, const char *format, ...) PRINTF_LIKE(3);

#define act_warn(actions, name, ...) \
	act_with_text(actions, (struct action){ DO_WARN, .topic = (name) }, __VA_ARGS__)
#define act_clear_warning(actions, name) act(actions, (struct action){ DO_WARN, .topic = (name) })

/* In order, and empties the list. Returns how many failed, with the last one's error if wanted. */
size_t actions_apply(struct agent *agent, struct actions *actions, struct error *error);

/* Calls a decision, whose last parameter is the list, and carries that out. */
#define decide_and_apply(agent, decision, ...)         \
	({                                             \
		struct actions actions_ = {};          \
		decision(__VA_ARGS__, &actions_);      \
		actions_apply(agent, &actions_, NULL); \
	})
