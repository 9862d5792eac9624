// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/core/helper_call.h"

#include "agent/core/helper.h"
#include "agent/core/timer.h"
#include "base/units.h"

struct helper_caller {
	struct agent *agent;
	struct helper *helper;
	helper_answered *answered;
	struct timer *timer;

	bool busy, was_sent;
	char *unsent; /* the request's line */
	uint64_t timeout_ns; /* 0: the helper was not there to be asked */
};

static void answer(struct helper_caller *caller, const json_t *reply, const char *failure)
{
	if (!caller->busy)
		return;
	caller->busy = false;
	free(TAKE_PTR(caller->unsent));
	timer_set(caller->timer, NO_VALUE);
	caller->answered(caller->agent, reply, failure);
}

static void on_can_send(void *owner)
{
	struct helper_caller *caller = owner;

	if (!caller->unsent || !helper_can_send(caller->helper))
		return;
	caller->was_sent = true;
	helper_send(caller->helper, TAKE_PTR(caller->unsent), -1);
}

static void on_reported(void *owner, const json_t *report)
{
	struct helper_caller *caller = owner;

	/* A vendor's library may print to the helper's output. */
	if (json_is_object(report) && !caller->unsent)
		answer(caller, report, NULL);
}

/* One that was only being replaced leaves the request to the next. */
static void on_ended(void *owner)
{
	struct helper_caller *caller = owner;

	if (!caller->unsent)
		answer(caller, NULL, "its helper ended without an answer");
	else if (!helper_is_healthy(caller->helper))
		answer(caller, NULL, "its helper is not running");
}

static void on_timeout(struct agent *agent, void *owner)
{
	struct helper_caller *caller = owner;
	AUTO_FREE char *failure = xasprintf("its helper gave no answer in %s, and is killed",
					    format_duration(caller->timeout_ns).text);

	if (caller->timeout_ns)
		helper_kill(caller->helper, failure);
	answer(caller, NULL, caller->timeout_ns ? failure : "its helper is not running");
}

struct helper_caller *helper_caller_new(struct agent *agent, const char *topic,
					helper_answered *answered)
{
	static const struct helper_hooks hooks = { on_can_send, on_reported, on_ended };
	struct helper_caller *caller = xcalloc(1, sizeof(*caller));

	*caller = (struct helper_caller){ agent, helper_new(agent, topic, &hooks, caller), answered,
					  .timer = timer_new(agent, on_timeout, caller) };
	return caller;
}

struct helper_caller *helper_caller_free(struct helper_caller *caller)
{
	if (!caller)
		return NULL;
	if (caller->busy)
		helper_kill(caller->helper, "its helper is killed, since the agent is stopping");
	helper_free(caller->helper);
	timer_free(caller->timer);
	free(caller->unsent);
	free(caller);
	return NULL;
}

void helper_caller_run(struct helper_caller *caller, const char *const *argv)
{
	helper_run(caller->helper, argv);
}

bool helper_caller_is_busy(const struct helper_caller *caller)
{
	return caller->busy;
}

void helper_call(struct helper_caller *caller, json_t *request, uint64_t timeout_ns)
{
	caller->busy = true;
	caller->was_sent = false;
	caller->unsent = json_line(request);
	caller->timeout_ns = helper_is_healthy(caller->helper) ? timeout_ns : 0;
	json_decref(request);
	timer_set(caller->timer, monotonic_ns() + caller->timeout_ns);
	on_can_send(caller);
}

bool helper_call_was_sent(const struct helper_caller *caller)
{
	return caller->was_sent;
}

void helper_call_wait(struct helper_caller *caller)
{
	uint64_t due_ns = timer_due_ns(caller->timer);

	while (caller->busy && caller->was_sent &&
	       helper_wait_for_report(caller->helper, subtract_or_zero(due_ns, monotonic_ns())))
		continue;
}
