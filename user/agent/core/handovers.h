/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Clients on their way to a helper, which answers each on the client's own socket. */

#include <sys/queue.h>

#include "agent/core/helper.h"

struct handovers {
	STAILQ_HEAD(handover_list, handover) queue;
	struct handover_list untaken; /* sent, and not yet reported as taken */
	uint64_t queued;
	uint64_t sent, taken; /* since this helper started */
	uint64_t silent_since_ns; /* while it has requests to take */
};

void handovers_init(struct handovers *handovers);

/* The line is `kind` and the message. Takes over the client's connection, and refuses it
 * if that person has too many waiting. */
void handovers_add(struct handovers *handovers, const char *kind, const json_t *message, int fd);

/* As many as the helper takes now. */
void handovers_send(struct handovers *handovers, struct helper *helper);

/* Each of the helper's reports has the number of `requests` that it has taken. */
void handovers_take_report(struct handovers *handovers, const json_t *report);
void handovers_forget_helper(struct handovers *handovers);

/* Tells those that wait that the topic, such as "history", is not running. */
void handovers_refuse(struct handovers *handovers, const char *topic);

/* Whether too many wait, or have waited for too long. */
bool handovers_are_stuck(const struct handovers *handovers);
