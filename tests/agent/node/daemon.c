// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Does what ballastd's main() does. No other file of the node knows anything of the agent. */

#include "agent/agent.h"
#include "agent/node/parts.h"
#include "protocol.h"

enum sim_agent_state sim_agent_state;

static struct agent agent;
static char *watched;

static void close_agent(void)
{
	/* A thread that a stop has not waited for runs on until the process exits. */
	sim_run_threads(NO_VALUE);
	agent_close(&agent);
	sim_run_threads(NO_VALUE);
	sim_drop_timers();
	sim_cut_off_clients();
	sim_cut_off_helpers();
	sim_agent_state = AGENT_ABSENT;
}

void sim_agent_dies(void)
{
	sim_cut_off_clients();
	sim_cut_off_helpers();
	sim_agent_state = AGENT_DYING;
}

void sim_agent_clear(void)
{
	if (sim_agent_state == AGENT_ABSENT)
		return;
	sim_agent_dies();
	close_agent();
}

bool sim_agent_turn(void)
{
	int r;

	if (sim_agent_state == AGENT_DYING) {
		close_agent();
		return true;
	}
	r = sim_agent_state == AGENT_RUNNING ? sd_event_run(agent.loop, 0) : 0;
	if (r < 0)
		sim_fail("the event loop fails: %s", strerror(-r));
	return r > 0;
}

static void announce(const char *what, const char *settings)
{
	AUTO_FREE char *line = xstrdup(settings ?: "");

	for (char *end = line; (end = strchr(end, '\n'));)
		*end = ' ';
	sim_trace(">", "%s%s%s", what, *line ? ": " : "", line);
	if (settings)
		sim_put(SETTINGS_FILE, settings);
}

static const char *start(const char *settings, bool observe)
{
	const struct agent_options options = { .state_directory = STATE_DIRECTORY,
					       .observe = observe,
					       .watched = &watched,
					       .watched_count = watched != NULL };
	const char *failure = NULL;
	struct error error;

	if (sim_agent_state != AGENT_ABSENT)
		sim_fail("an agent is running already");
	announce(observe ? "an observer starts" : "the agent starts", settings);
	sim_agent_state = AGENT_STARTING;
	if (agent_open(&agent, &options, &error) == 0) {
		agent_start(&agent);
	} else if (sim_agent_state != AGENT_DYING) {
		failure = sim_text("%s", error.text);
		sim_trace("exit", "%s", failure);
		close_agent();
	}
	if (sim_agent_state == AGENT_STARTING) {
		sim_agent_state = AGENT_RUNNING;
		sim_follow_events();
	}
	sim_settle();
	return failure;
}

const char *try_start_agent(const char *settings)
{
	return start(settings, false);
}

void start_agent(const char *settings)
{
	if (start(settings, false))
		sim_fail("the agent does not start");
}

void start_observer(const char *settings)
{
	if (start(settings, true))
		sim_fail("the observer does not start");
}

void watch_from_next_start(const char *cgroup)
{
	watched = cgroup ? sim_keep(xstrdup(cgroup)) : NULL;
}

static void need_agent(void)
{
	if (!agent_is_running())
		sim_fail("no agent is running");
}

void reload_agent(const char *settings)
{
	need_agent();
	announce("the agent reloads", settings);
	agent_reload(&agent);
	sim_settle();
}

static bool stop(enum stop_kind kind)
{
	bool restored;

	need_agent();
	announce(kind == STOP_AND_RESTORE ? "the agent stops" : "the agent hands over", NULL);
	sim_agent_state = AGENT_STOPPING;
	/* As in ballastd, the loop has ended by now, and takes no new source. */
	sd_event_exit(agent.loop, 0);
	sd_event_loop(agent.loop);
	restored = agent_stop(&agent, kind) && sim_agent_state != AGENT_DYING;
	close_agent();
	sim_settle();
	return restored;
}

bool stop_agent(void)
{
	return stop(STOP_AND_RESTORE);
}

void stop_agent_for_handover(void)
{
	stop(STOP_FOR_HANDOVER);
}

void kill_agent(void)
{
	need_agent();
	announce("the agent is killed", NULL);
	sim_agent_clear();
	sim_settle();
}

bool agent_is_running(void)
{
	return sim_agent_state == AGENT_RUNNING;
}
