// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Slurm's jobs go by Slurm's names, in messages and in requests. */

#include "agent/scenario.h"

#define SUSPENDING "[slurm] Enforce=suspend"

static uint64_t id_of(uid_t uid, const char *reference)
{
	return json_get_u64(ask(uid, "show job=%s", reference), "id");
}

SCENARIO(messages_give_slurms_numbers_and_requests_take_them)
{
	struct sim_process *script, *task;

	boot();
	start_agent(SUSPENDING);
	script = start_slurm_step(42, "batch", ALICE);
	task = start_slurm_step(42, "0", ALICE);
	ask(ROOT, "slurm_start job_id=42 step=batch nodes=1");
	assert_string_equal(json_get_text(ask(ROOT, "suspend job=slurm-42.0"), "reason"),
			    "by root, until ballast resume slurm-42.0");
	assert_true(is_frozen(task));
	assert_false(is_frozen(script));
	ask(ROOT, "resume job=slurm-42.0");
	assert_false(is_frozen(task));
	assert_refused(ask(ROOT, "suspend job=slurm-42.1"), "job slurm-42 has no live step 1");
	assert_refused(ask(ROOT, "cancel job=slurm-42"), "job slurm-42 is Slurm's");
	assert_string_equal(
		json_get_text(json_object_get(ask(ROOT, "tasks job=slurm-42.0"), "references"),
			      "1.2"),
		"slurm-42.0");
	assert_null(json_object_get(
		json_object_get(ask(ROOT, "tasks job=slurm-42.0"), "references"), "1.1"));
	assert_contains(
		json_get_text(ask(ROOT, "slurm_end job_id=42 step=batch status=0"), "summary"),
		"job slurm-42 on node1: ");
	end_slurm_job(42);
	assert_int_equal(trace_count("step slurm-42.0 is over"), 1);
	assert_int_equal(trace_count("job slurm-42 is over"), 1);
	assert_int_equal(trace_count("job 1 ") + trace_count("step 1."), 0);
}

SCENARIO(a_submitted_job_can_wait_for_one_of_slurms)
{
	uint64_t after;

	boot();
	start_agent("");
	start_slurm_step(42, "batch", ALICE);
	ask(ROOT, "slurm_start job_id=42 step=batch nodes=1");
	assert_int_equal(submit(ALICE, "dependency=afterany:slurm-1"), 0);
	assert_contains(last_refusal(), "slurm-1 is not running on this node");
	after = submit(ALICE, "name=after dependency=afterany:slurm-42");
	kill_agent();
	start_agent(NULL);
	pass_seconds(2);
	assert_contains(job_field("after", "reason"), "job slurm-42 to end");
	assert_int_equal(times_run(after), 0);
	end_slurm_job(42);
	pass_seconds(2);
	assert_int_equal(times_run(after), 1);
}

SCENARIO(slurms_job_comes_before_a_job_of_that_name)
{
	struct sim_command *own;

	boot();
	start_agent("");
	start_slurm_step(7, "batch", BOB);
	own = run(ALICE, "name=slurm-7");
	pass_seconds(1);
	assert_int_equal(id_of(ALICE, "slurm-7"), 1);
	assert_refused(ask(ALICE, "cancel job=slurm-7"), "belongs to bob");
	end_slurm_job(7);
	assert_int_equal(id_of(ALICE, "slurm-7"), 1);
	assert_true(is_alive(own->process));
}

SCENARIO(a_name_like_slurms_stays_a_name_where_slurm_has_no_such_job)
{
	struct sim_command *first, *second;

	boot();
	start_agent("");
	first = run(ALICE, "name=slurm-7");
	second = run(ALICE, "name=slurm-8");
	pass_seconds(1);
	assert_non_null(ask(ALICE, "cancel job=slurm-7"));
	assert_false(is_alive(first->process));
	faults.history_hangs = true;
	assert_non_null(ask(ALICE, "cancel job=slurm-8"));
	assert_false(is_alive(second->process));
	faults.history_hangs = false;
}

SCENARIO(slurms_job_comes_first_when_only_history_has_it)
{
	struct sim_command *own;

	boot();
	start_agent("");
	start_slurm_step(7, "batch", ALICE);
	end_slurm_job(7);
	for (int i = 0; i < 205; i++) {
		finish(run(BOB, "name=filler"), 0);
		pass_seconds(0.3);
	}
	own = run(ALICE, "name=slurm-7");
	assert_non_null(json_object_get(look("show job=1"), "handed_to_history"));
	assert_non_null(json_object_get(ask(ALICE, "show job=slurm-7"), "handed_to_history"));
	assert_refused(ask(ALICE, "cancel job=slurm-7"), "job slurm-7 is Slurm's, and is over");
	assert_true(is_alive(own->process));
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
