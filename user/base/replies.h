/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * For a helper that the agent hands clients over to. Each is answered on a thread of its own, so
 * that none holds up another or the helper's writing.
 */

#include "base/json.h"

struct replies;

/* `answer` runs on those threads. `topic` is what the requests are for, in a refusal. */
struct replies *replies_new(const char *topic, void (*answer)(json_t *message, int fd, void *owner),
			    void *owner);

/* Cuts off the clients that are still being answered. */
void replies_free(struct replies *replies);

/* Whose limits the agent's message counts against. */
static inline uint64_t message_person(const json_t *message)
{
	return json_get_int(message, "person") ?: json_get_int(message, "uid");
}

/* Takes over both the agent's message, which has the client's `uid`, and the connection. */
void replies_start(struct replies *replies, json_t *message, int fd);

/* One line to a client. Takes over the message. */
int reply_send(int fd, json_t *message);
void reply_refuse(int fd, int r, const char *text);
