/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Keeps one helper (base/helper.h) running, and talks to it without ever waiting. */

#include "agent/agent.h"

struct supervisor;

/* Each may be NULL. */
struct supervisor_hooks {
	void (*can_send)(void *owner); /* it has started, or has taken what was held up */
	void (*reported)(void *owner, const json_t *report);
	void (*ended)(void *owner); /* or could not start; what was sent may be lost */
};

/* `topic` heads its warnings. */
struct supervisor *supervisor_new(struct agent *agent, const char *topic,
				  const struct supervisor_hooks *hooks, void *owner);

/* Lets the helper finish, for a few seconds at most. */
void supervisor_free(struct supervisor *supervisor);

/* The command line from now on, or NULL for none. A helper with another one is replaced. */
void supervisor_run(struct supervisor *supervisor, const char *const *argv);

/* Running, or about to be for the first time. */
bool supervisor_is_healthy(const struct supervisor *supervisor);
uint64_t supervisor_failures(const struct supervisor *supervisor);

bool supervisor_can_send(const struct supervisor *supervisor);
size_t supervisor_unread_bytes(const struct supervisor *supervisor);

/* Only if it can send. Takes over the text, and passes `fd` along and closes it unless it is -1. */
void supervisor_send(struct supervisor *supervisor, char *text, int fd);
