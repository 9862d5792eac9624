// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Counts what the agent does to the node, so that any one thing can fail, or be its last. */

#include <fnmatch.h>

#include "agent/node/errno_name.h"
#include "agent/node/parts.h"

static struct {
	unsigned until_failure, until_crash; /* 0: never */
	bool crash_comes_after;
	const char *failing_paths;
	int failing_errno;
	unsigned crashes, failures;
} plan;

void fail_writes(const char *pattern, int number)
{
	if (pattern)
		sim_trace(">", "writes to %s fail with %s", pattern, errno_name(number));
	else
		sim_trace(">", "writes work again");
	plan.failing_paths = pattern ? sim_text("%s", pattern) : NULL;
	plan.failing_errno = number;
}

void fail_effect(unsigned nth)
{
	plan.until_failure = nth;
}

void crash_before_effect(unsigned nth)
{
	plan.until_crash = nth;
	plan.crash_comes_after = false;
}

void crash_after_effect(unsigned nth)
{
	plan.until_crash = nth;
	plan.crash_comes_after = true;
}

bool sim_sure_effect(void)
{
	if (sim_agent_state == AGENT_DYING)
		return false;
	if (!plan.until_crash || --plan.until_crash > 0)
		return true;
	sim_trace(">", "the agent crashes%s",
		  plan.crash_comes_after ? ", after one more effect" : "");
	plan.crashes++;
	sim_agent_dies();
	return plan.crash_comes_after;
}

int sim_effect(const char *path)
{
	if (!sim_sure_effect())
		return EFFECT_IGNORED;
	if (plan.until_failure && --plan.until_failure == 0) {
		sim_trace(">", "a write to %s fails", path);
		plan.failures++;
		return -EIO;
	}
	if (plan.failing_paths && fnmatch(plan.failing_paths, path, 0) == 0)
		return -plan.failing_errno;
	return 0;
}

unsigned sim_crashes(void)
{
	return plan.crashes;
}

unsigned sim_failed_effects(void)
{
	return plan.failures;
}

void sim_effects_clear(void)
{
	memset(&plan, 0, sizeof(plan));
}
