/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What [queue] sections mean once they are all read: guarantees, who may use them, and weights. */

#include "base/json.h"
#include "config/diagnostics.h"
#include "config/settings.h"

/* `places` has "FILE:LINE" under "queue/NAME/KEY" for each key that was given. */
void queues_settle(struct settings *settings, const json_t *places,
		   struct diagnostics *diagnostics);

/* Moves over the ids of an unchanged list of names, some of which were not found this time. */
void queues_inherit_ids(struct settings *settings, struct settings *old);

void queues_release(struct settings *settings);

/* Whether the queue's Users let this user in. Root may use any queue. */
bool queue_admits(const struct queue_settings *queue, uid_t uid, const gid_t *groups,
		  size_t group_count);

/* One queue's part of queues_settle(). `places` is NULL for a queue that has left the file. */
void queue_derive_rules(struct queue_settings *queue, const json_t *places,
			struct diagnostics *diagnostics);
