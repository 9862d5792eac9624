// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The agent's side of Hook. On the made-up node its helper takes every event, and never answers. */

#include "agent/scenario.h"

#define HOOK "Hook=/etc/ballast/notify"

static int64_t hook_count(const char *name)
{
	return json_get_int(json_object_get(look("status"), "hook"), name);
}

SCENARIO(stuck_hook_holds_up_nothing_and_drops_are_counted)
{
	boot();
	start_agent(HOOK);
	pass_seconds(1);
	for (int i = 0; i < 1009; i++)
		reload_agent(HOOK);
	assert_int_equal(hook_count("queued"), 1000);
	assert_int_equal(hook_count("dropped"), 10);
	assert_contains(json_string_value(json_array_get(json_at(look("status"), "warnings"), 0)),
			"new ones are dropped");
	assert_non_null(run(ALICE, "cpus=1")->cgroup);
	reload_agent("");
	pass_seconds(1);
	assert_null(helper_process("ballast-hook"));
	assert_int_equal(json_array_size(json_at(look("status"), "warnings")), 0);
}

SCENARIO(one_user_cannot_crowd_out_the_events_of_others)
{
	int64_t queued;

	boot();
	start_agent(HOOK);
	pass_seconds(1);
	for (int i = 0; i < 510; i++)
		finish(run(ALICE, "name=true"), 0);
	queued = hook_count("queued");
	assert_int_equal(queued, 501);
	finish(run(BOB, "name=true"), 0);
	assert_true(hook_count("queued") >= queued + 2);
	send_signal(helper_process("ballast-hook"), SIGKILL);
	pass_seconds(5);
	finish(run(ALICE, "name=true"), 0);
	assert_true(hook_count("queued") >= 2);
}

SCENARIO(events_wait_for_a_helper_and_those_that_die_with_it_are_counted)
{
	boot();
	faults.no_helpers = true;
	start_agent(HOOK);
	pass_seconds(5);
	assert_int_equal(hook_count("queued"), 1);
	faults.no_helpers = false;
	pass_seconds(10);
	assert_int_equal(hook_count("dropped"), 0);
	send_signal(helper_process("ballast-hook"), SIGKILL);
	pass_seconds(60);
	assert_int_equal(hook_count("dropped"), 1);
	assert_non_null(helper_process("ballast-hook"));
}

SCENARIO(observer_runs_no_hook)
{
	boot();
	start_observer(HOOK);
	pass_seconds(1);
	assert_null(helper_process("ballast-hook"));
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
