/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A helper that answers one request at a time, and is killed if it takes too long. */

#include "agent/core/state.h"

struct helper_caller;

/* Once for each request, on a later turn. Without a reply, `failure` says what became of it. */
typedef void helper_answered(struct agent *agent, const json_t *reply, const char *failure);

/* `topic` heads its warnings. */
struct helper_caller *helper_caller_new(struct agent *agent, const char *topic,
					helper_answered *answered);

/* A request that is under way gets no answer. Returns NULL. */
struct helper_caller *helper_caller_free(struct helper_caller *caller);

/* As helper_run(): it also ends the pause after a failure. */
void helper_caller_run(struct helper_caller *caller, const char *const *argv);

bool helper_caller_is_busy(const struct helper_caller *caller);

/* Only if it is not busy. Takes over the request. It fails if the helper is pausing. */
void helper_call(struct helper_caller *caller, json_t *request, uint64_t timeout_ns);

/* If the latest was not, its failure means that nothing was done. */
bool helper_call_was_sent(const struct helper_caller *caller);

/* Blocks until a request that was sent is answered, or its time is up. */
void helper_call_wait(struct helper_caller *caller);
