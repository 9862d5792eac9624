// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/report/hook.h"

#include "agent/core/helper.h"
#include "agent/sample/snapshot.h"
#include "base/bytes.h"
#include "base/log.h"

#define QUEUE_LIMIT 1000
#define QUEUE_TOPIC "hook queue"

/* Most of the queue is in the helper's socket, so it is worked off even after the agent's stop. */
struct hook {
	struct agent *agent;
	struct helper *helper;
	struct bytes backlog;
	uint64_t unsent,
		sent; /* events in the backlog, and those that the helper has yet to report */
	uint64_t uids[QUEUE_LIMIT]; /* whose those are, the oldest first; NO_VALUE: the node's */
	uint64_t helper_failures;
	uint64_t runs, failures, dropped;
	uint64_t logged_dropped;
};

static bool is_wanted(const struct agent *agent)
{
	return agent->settings->hook.program && !agent->options.observe;
}

/* No event is recorded here or anywhere in this file, since it would come back to the hook. */
static void log_drops(struct hook *hook)
{
	if (hook->dropped > hook->logged_dropped)
		log_warning("Hook: %" PRIu64 " events were dropped; ballast events still has them",
			    hook->dropped - hook->logged_dropped);
	hook->logged_dropped = hook->dropped;
}

static void forget_sent(struct hook *hook, uint64_t count)
{
	hook->sent -= count;
	memmove(hook->uids, hook->uids + count, (hook->sent + hook->unsent) * sizeof(*hook->uids));
}

/* A user may have as many events waiting as there is room left, so nobody alone fills the queue. */
static bool has_room_for(const struct hook *hook, uint64_t uid)
{
	uint64_t queued = hook->sent + hook->unsent, own = 0;

	for (uint64_t i = 0; uid != NO_VALUE && i < queued; i++)
		own += hook->uids[i] == uid;
	return queued + own < QUEUE_LIMIT;
}

static void on_can_send(void *owner)
{
	struct hook *hook = owner;

	if (!hook->unsent || !helper_can_send(hook->helper))
		return;
	helper_send(hook->helper,
		    xasprintf("%.*s", (int)bytes_size(&hook->backlog), bytes_front(&hook->backlog)),
		    -1);
	bytes_clear(&hook->backlog);
	hook->sent += hook->unsent;
	hook->unsent = 0;
}

static void on_reported(void *owner, const json_t *report)
{
	struct hook *hook = owner;

	if (!json_get_bool(report, "ran") || !hook->sent)
		return;
	forget_sent(hook, 1);
	hook->runs++;
	hook->failures += json_get_text(report, "trouble") != NULL;
	if (hook->sent + hook->unsent > QUEUE_LIMIT / 4)
		return;
	agent_clear_warning(hook->agent, QUEUE_TOPIC);
	log_drops(hook);
}

/* One that was only replaced goes on with what it has, and logs what it has no time for. */
static void on_ended(void *owner)
{
	struct hook *hook = owner;

	if (helper_failures(hook->helper) > hook->helper_failures)
		hook->dropped += hook->sent;
	hook->helper_failures = helper_failures(hook->helper);
	forget_sent(hook, hook->sent);
	log_drops(hook);
}

static struct hook *hook_of(struct agent *agent)
{
	static const struct helper_hooks hooks = { on_can_send, on_reported, on_ended };

	if (!agent->hook) {
		agent->hook = xcalloc(1, sizeof(*agent->hook));
		agent->hook->agent = agent;
		agent->hook->helper = helper_new(agent, "Hook", &hooks, agent->hook);
	}
	return agent->hook;
}

void hook_send(struct agent *agent, const char *line)
{
	struct hook *hook = is_wanted(agent) ? hook_of(agent) : NULL;
	AUTO_JSON json_t *event = hook ? json_loads(line, 0, NULL) : NULL;
	uint64_t uid = json_get_u64(event, "uid");

	if (!hook)
		return;
	if (!has_room_for(hook, uid)) {
		hook->dropped++;
		agent_warn(agent, QUEUE_TOPIC,
			   "Hook: too many events wait, so new ones are dropped; make it quicker");
		return;
	}
	bytes_append(&hook->backlog, line, strlen(line));
	hook->uids[hook->sent + hook->unsent++] = uid;
	on_can_send(hook);
}

void hook_reload(struct agent *agent)
{
	const struct hook_settings *settings = &agent->settings->hook;
	AUTO_FREE char *ms = xasprintf("%" PRIu64, settings->timeout_ns / NS_PER_MS);
	const char *const argv[] = { "ballast-hook",
				     agent->node->under_systemd ? "service" : "child",
				     settings->program,
				     settings->user ?: "",
				     ms,
				     NULL };

	if (is_wanted(agent)) {
		helper_run(hook_of(agent)->helper, argv);
	} else if (agent->hook) {
		helper_run(agent->hook->helper, NULL);
		agent_clear_warning(agent, QUEUE_TOPIC);
		bytes_clear(&agent->hook->backlog);
		agent->hook->unsent = 0;
	}
}

json_t *hook_status(const struct agent *agent)
{
	const struct hook *hook = agent->hook;

	if (!hook || !is_wanted(agent))
		return json_null();
	return json_pack("{s:I, s:I, s:I, s:I}", "runs", (json_int_t)hook->runs, "failures",
			 (json_int_t)hook->failures, "dropped", (json_int_t)hook->dropped, "queued",
			 (json_int_t)hook->sent + (json_int_t)hook->unsent);
}

void hook_close(struct agent *agent)
{
	AUTO_FREE struct hook *hook = TAKE_PTR(agent->hook);

	if (!hook)
		return;
	hook->dropped += hook->unsent;
	log_drops(hook);
	helper_free(hook->helper);
	bytes_clear(&hook->backlog);
}
