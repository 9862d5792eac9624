/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Which events `ballast events` prints. The client decides, so any agent gives the right ones. */

#include "command/period.h"

struct event_filter {
	struct period period;
	uint64_t uid; /* NO_VALUE: anyone's, and the node's */
	json_t *types; /* a list; NULL: any */
	json_t *types_seen; /* as keys: of the events that only their type may have kept out */
};

/* It must be cleared in any case. */
int event_filter_read(struct event_filter *filter, const struct arguments *arguments,
		      struct error *error);
void event_filter_clear(struct event_filter *filter);

bool event_filter_is_set(const struct event_filter *filter);
bool event_filter_passes(struct event_filter *filter, const json_t *event);

/* Says so if a type that was asked for did not occur, which is how a misspelt one shows. */
void event_filter_explain_types(const struct event_filter *filter);
