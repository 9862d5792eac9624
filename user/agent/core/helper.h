/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Keeps one helper (base/helper.h) running, and talks to it without ever waiting. */

#include "agent/core/state.h"

struct helper;

/* A helper that is sent nothing needs none. */
struct helper_hooks {
	void (*can_send)(void *owner); /* it has started, or has taken what was held up */
	void (*reported)(void *owner, const json_t *report);
	void (*ended)(void *owner); /* or could not start; what was sent may be lost */
};

/* `topic` heads its warnings. */
struct helper *helper_new(struct agent *agent, const char *topic, const struct helper_hooks *hooks,
			  void *owner);

/* Lets the helper finish, for a few seconds at most. */
void helper_free(struct helper *helper);

/* The command line from now on, or NULL for none. A helper with another one is replaced. */
void helper_run(struct helper *helper, const char *const *argv);

/* Blocks until it has said something, which is taken. False if it has not, or cannot. */
bool helper_wait_for_report(struct helper *helper, uint64_t timeout_ns);

/* Nothing more of it is read. It is started again once it has died, which it may never do. */
void helper_kill(struct helper *helper, const char *why);

/* Running, or about to be for the first time. */
bool helper_is_healthy(const struct helper *helper);
uint64_t helper_failures(const struct helper *helper);

bool helper_can_send(const struct helper *helper);
size_t helper_unread_bytes(const struct helper *helper);

/* Only if it can send. Takes over the text, and passes `fd` along and closes it unless it is -1. */
void helper_send(struct helper *helper, char *text, int fd);
