// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Victims that hold GPUs: frozen in vain never, and checkpointed where the queue allows it. */

#include "agent/node/gpus.h"
#include "agent/node/parts.h"
#include "agent/scenario.h"

#define CHECKPOINTS EAGER_QUEUE "GpuCheckpoint=yes\n"

static struct sim_command *low, *urgent;

static void start_low(unsigned gpus, const char *settings)
{
	add_gpus(gpus);
	start_agent(settings);
	pass_seconds(1);
	low = run(ALICE, "name=low gpus=1 mem=200M", .load = 1, .mib = 150);
	use_gpu(low->process, 0, 600, 1);
	pass_seconds(2);
}

static void run_urgent(void)
{
	urgent = run(BOB, "name=urgent gpus=1 mem=100M priority=5");
	pass_seconds(1);
}

static void assert_low_runs_on_its_gpu(void)
{
	assert_true(is_alive(low->process));
	assert_false(is_frozen(low->process));
	assert_string_equal(cuda_state(low->process), "running");
	assert_job("low", "state", "running");
	assert_job("low", "gpu_checkpoint", "null");
	assert_int_equal(low->process->cgroups[MEMORY]->memory_max, 200 * MIB);
}

static void assert_urgent_has_the_gpu(void)
{
	assert_non_null(urgent->cgroup);
	assert_true(is_frozen(low->process));
	assert_string_equal(cuda_state(low->process), "checkpointed");
	assert_job("low", "gpu_checkpoint", "saved");
	assert_job("low", "gpu_damaged", "false");
	assert_job("low", "oom_kills", "0");
}

static void assert_in_order(const char *const *lines)
{
	const char *rest = trace_so_far();

	for (; *lines; lines++) {
		assert_contains(rest, *lines);
		rest = strstr(rest, *lines);
	}
}

SCENARIO(freezing_frees_no_gpu_so_nobody_is_frozen_for_one)
{
	static const char *const settings[] = { EAGER_QUEUE, EAGER_QUEUE "Victims=planner" };

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		boot();
		start_low(1, settings[i]);
		run_urgent();
		pass_seconds(30);
		assert_null(urgent->cgroup);
		assert_int_equal(trace_count("preempt_warning"), 0);
		assert_low_runs_on_its_gpu();
	}
}

SCENARIO(action_auto_kills_for_a_gpu_and_only_freezes_for_a_cpu)
{
	boot();
	start_low(1, EAGER_QUEUE "Action=auto");
	finish(run(BOB, "name=cpus cpus=2 priority=5"), 0);
	pass_seconds(2);
	assert_job("low", "suspensions", "1");
	run_urgent();
	assert_job("low", "state", "preempted");
	assert_non_null(urgent->cgroup);
}

SCENARIO(victim_is_locked_copied_and_frozen_and_comes_back_in_the_reverse_order)
{
	for (unsigned kind = 0; kind < 5; kind++) {
		boot(.v1 = kind & 1, .systemd = kind & 2);
		start_low(1, kind == 4 ? CHECKPOINTS "Victims=planner" : CHECKPOINTS);
		run_urgent();
		assert_urgent_has_the_gpu();
		use_gpu(urgent->process, 0, SIM_GPU_MIB, 1);
		pass_seconds(10);
		assert_contains(job_field("low", "waits_for"),
				"its own GPU 0, which another job holds");
		assert_int_equal(trace_count("outside any allocation"), 0);
		finish(urgent, 0);
		pass_seconds(5);
		assert_low_runs_on_its_gpu();
		assert_in_order((const char *[]){
			"lock: low is locked", " 838860800", "checkpoint: low is checkpointed",
			kind & 1 ? "freezer.state FROZEN" : "cgroup.freeze 1",
			"(urgent) gets GPU 0",
			kind & 1 ? "freezer.state THAWED" : "cgroup.freeze 0",
			"restore: low is locked", "unlock: low is running", " 209715200", NULL });
		assert_true(json_get_real(look("show job=low"), "gpu_seconds") < 9);
		assert_null(blocking_call());
	}
}

SCENARIO(victim_that_has_yet_to_open_its_gpu_is_frozen_and_gives_it_up)
{
	boot();
	start_low(1, CHECKPOINTS "Action=auto");
	leave_gpu(low->process, 0);
	pass_seconds(1);
	run_urgent();
	assert_non_null(urgent->cgroup);
	pass_seconds(10);
	assert_true(is_frozen(low->process));
	finish(urgent, 0);
	pass_seconds(2);
	assert_low_runs_on_its_gpu();
}

SCENARIO(victim_for_cpus_keeps_its_gpu_until_somebody_needs_that_too)
{
	boot();
	start_low(1, CHECKPOINTS);
	run(BOB, "name=cpus cpus=2 priority=5");
	pass_seconds(2);
	assert_true(is_frozen(low->process));
	assert_string_equal(cuda_state(low->process), "running");
	run_urgent();
	assert_urgent_has_the_gpu();
}

SCENARIO(victim_comes_back_to_its_own_gpu_which_new_jobs_leave_for_last)
{
	struct sim_command *other;

	boot(.cpus = 4);
	start_low(2, CHECKPOINTS);
	other = run(CAROL, "name=other gpus=1 priority=9");
	run_urgent();
	finish(other, 0);
	pass_seconds(5);
	assert_urgent_has_the_gpu();
	ask(ALICE, "suspend job=low");
	finish(urgent, 0);
	pass_seconds(5);
	assert_string_equal(cuda_state(low->process), "checkpointed");
	run(CAROL, "name=new gpus=1");
	assert_job("new", "gpus", "[\"GPU-b\"]");
	ask(ALICE, "resume job=low");
	pass_seconds(5);
	assert_low_runs_on_its_gpu();
}

SCENARIO(victim_with_two_gpus_is_not_starved_by_smaller_jobs)
{
	boot(.cpus = 4);
	add_gpus(3);
	start_agent(CHECKPOINTS);
	pass_seconds(1);
	low = run(ALICE, "name=low gpus=2 mem=200M priority=3", .load = 1, .mib = 150);
	use_gpu(low->process, 0, 600, 1);
	run(CAROL, "name=other gpus=1 priority=9");
	pass_seconds(2);
	run_urgent();
	assert_null(run(CAROL, "name=small gpus=1")->cgroup);
	pass_seconds(5);
	assert_contains(job_field("small", "waits_for"), "(low) of alice is ahead of it");
	ask(CAROL, "cancel job=other");
	pass_seconds(1);
	assert_job("small", "gpus", "[\"GPU-c\"]");
	finish(urgent, 0);
	pass_seconds(2);
	assert_low_runs_on_its_gpu();
}

SCENARIO(victim_that_cannot_be_frozen_is_restored_all_the_same)
{
	boot();
	start_low(1, CHECKPOINTS);
	spawn(ALICE, "stuck", .parent = low->process, .unfreezable = true);
	run_urgent();
	pass_seconds(15);
	assert_string_equal(cuda_state(low->process), "checkpointed");
	finish(urgent, 0);
	pass_seconds(3);
	assert_low_runs_on_its_gpu();
}

SCENARIO(two_victims_of_one_user_are_not_both_copied_into_room_for_one)
{
	for (unsigned grows_unseen = 0; grows_unseen < 2; grows_unseen++) {
		struct sim_command *second;

		boot(.systemd = true);
		log_user_in(ALICE);
		start_low(2, CHECKPOINTS "[users] Enforce=yes Mem=1200M");
		second = run(ALICE, "name=second gpus=1 mem=200M", .load = 1, .mib = 150);
		use_gpu(second->process, 1, grows_unseen ? 100 : 600, 1);
		pass_seconds(2);
		use_gpu(second->process, 1, 600, 1);
		faults.thread_delay_ns = 50 * NS_PER_MS;
		run(BOB, "name=urgent gpus=2 priority=5");
		pass_seconds(10);
		assert_int_equal(trace_count("is checkpointed"), grows_unseen);
		assert_int_equal(trace_count("the OOM killer takes"), 0);
		assert_low_runs_on_its_gpu();
		assert_string_equal(cuda_state(second->process), "running");
	}
}

SCENARIO(way_back_after_a_failed_copy_has_a_limit_too)
{
	boot();
	start_low(1, CHECKPOINTS);
	gpu_faults.hangs_at = "checkpoint";
	run_urgent();
	gpu_faults = (struct sim_gpu_faults){ .trouble = "CUDA will not start" };
	pass_seconds(40);
	assert_job("low", "gpu_checkpoint", "null");
	assert_job("low", "gpu_damaged", "true");
}

SCENARIO(copy_that_hangs_at_a_stop_keeps_no_limit_from_being_put_back)
{
	boot(.rapl = true);
	start_low(2, "PowerCap=2000\n[gpus] Power=yes\n" CHECKPOINTS);
	run(CAROL, "gpus=1 priority=9");
	run_urgent();
	ask(ROOT, "power_cap watts=400");
	pass_seconds(10);
	assert_true(sim_gpus[1].limit_mw < 400000);
	gpu_faults.hangs_at = "restore";
	assert_false(stop_agent());
	assert_int_equal(sim_gpus[1].limit_mw, 400000);
}

SCENARIO(all_of_a_job_with_steps_is_checkpointed_and_frozen)
{
	struct sim_command *step;

	boot();
	start_low(1, CHECKPOINTS);
	step = run(ALICE, "name=step job=low", .load = 0.5, .mib = 20);
	use_gpu(step->process, 0, 300, 0.5);
	pass_seconds(2);
	run_urgent();
	pass_seconds(10);
	assert_urgent_has_the_gpu();
	assert_true(is_frozen(step->process));
	assert_string_equal(cuda_state(step->process), "checkpointed");
	finish(urgent, 0);
	pass_seconds(5);
	assert_low_runs_on_its_gpu();
	assert_false(is_frozen(step->process));
	assert_string_equal(cuda_state(step->process), "running");
}

SCENARIO(no_checkpoint_unless_the_node_and_the_slice_can_hold_the_memory)
{
	for (unsigned kind = 0; kind < 3; kind++) {
		boot(.systemd = true);
		log_user_in(ALICE);
		start_low(1, kind == 0 ? CHECKPOINTS "[users] Enforce=yes Mem=700M" : CHECKPOINTS);
		if (kind == 1)
			use_gpu(low->process, 0, 4096, 1);
		if (kind == 2)
			run(CAROL, "name=promised mem=1500M priority=9");
		pass_seconds(2);
		run_urgent();
		pass_seconds(10);
		assert_int_equal(trace_count("lock: low"), 0);
		assert_low_runs_on_its_gpu();
		use_gpu(low->process, 0, 100, 1);
		pass_seconds(3);
		assert_urgent_has_the_gpu();
	}
}

SCENARIO(copy_goes_to_swap_if_the_claimant_needs_that_memory)
{
	boot();
	start_low(1, CHECKPOINTS);
	urgent = run(BOB, "name=urgent gpus=1 mem=1700M priority=5", .mib = 1700);
	pass_seconds(5);
	assert_urgent_has_the_gpu();
	assert_true(is_alive(urgent->process));
	assert_int_equal(trace_count("is checkpointed"), 1);
	finish(urgent, 0);
	pass_seconds(10);
	assert_low_runs_on_its_gpu();
}

SCENARIO(copy_that_will_not_go_to_swap_is_not_made_again_and_again)
{
	boot();
	start_low(1, CHECKPOINTS);
	fail_writes("*/memory.reclaim", EAGAIN);
	urgent = run(BOB, "name=urgent gpus=1 mem=1700M priority=5", .mib = 1700);
	pass_seconds(60);
	assert_int_equal(trace_count("is checkpointed"), 1);
	assert_low_runs_on_its_gpu();
}

SCENARIO(memory_that_has_grown_by_the_time_of_the_lock_is_judged_again)
{
	for (uint64_t mib = 900; mib <= 9000; mib *= 10) {
		boot();
		start_low(1, CHECKPOINTS);
		use_gpu(low->process, 0, mib, 1);
		run_urgent();
		if (mib == 900) {
			assert_urgent_has_the_gpu();
			continue;
		}
		assert_contains(low->notice, "would not fit");
		assert_low_runs_on_its_gpu();
	}
}

SCENARIO(refusal_leaves_the_job_untouched_and_suspend_seeks_another_victim)
{
	struct sim_command *second;

	boot();
	add_gpus(2);
	start_agent(CHECKPOINTS);
	pass_seconds(1);
	second = run(CAROL, "name=second gpus=1 mem=100M priority=1");
	use_gpu(second->process, 0, 100, 1);
	low = run(ALICE, "name=low gpus=1 mem=200M", .load = 1, .mib = 150);
	use_gpu(low->process, 1, 600, 1);
	gpu_faults.unsupported = low->process;
	pass_seconds(2);
	run_urgent();
	pass_seconds(2);
	assert_int_equal(trace_count("(low) is not checkpointed, and its GPU memory is untouched"),
			 2);
	assert_low_runs_on_its_gpu();
	assert_job("low", "suspensions", "0");
	assert_job("low", "gpu_damaged", "false");
	assert_string_equal(cuda_state(second->process), "checkpointed");
	assert_job("urgent", "gpus", "[\"GPU-a\"]");
}

SCENARIO(after_a_refusal_or_a_failure_action_auto_kills)
{
	static const char *const steps[] = { "lock", "checkpoint" };

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		boot();
		start_low(1, CHECKPOINTS "Action=auto");
		gpu_faults.fails_at = steps[i];
		run_urgent();
		pass_seconds(2);
		assert_job("low", "state", "preempted");
		assert_job("low", "gpu_damaged", i ? "true" : "false");
		assert_non_null(urgent->cgroup);
	}
}

SCENARIO(each_step_has_a_time_limit_and_only_a_later_one_is_damage)
{
	static const char *const steps[] = { "lock", "checkpoint", "restore", "unlock" };

	for (size_t i = 0; i < 3 * ARRAY_SIZE(steps); i++) {
		const char *step = steps[i / 3];

		boot();
		start_low(1, CHECKPOINTS);
		gpu_faults = (struct sim_gpu_faults){ .hangs_at = i % 3 == 0 ? step : NULL,
						      .crashes_at = i % 3 == 1 ? step : NULL,
						      .fails_at = i % 3 == 2 ? step : NULL };
		run_urgent();
		if (urgent->cgroup)
			finish(urgent, 0);
		pass_seconds(100);
		assert_job("low", "gpu_checkpoint", "null");
		assert_job("low", "gpu_damaged", i < 3 ? "false" : "true");
		assert_int_equal(trace_count("gpu_damage #1: job 1 (low) may be damaged"), i >= 3);
		assert_true(is_alive(low->process));
		assert_false(is_frozen(low->process));
		assert_int_equal(urgent->cgroup != NULL, i >= 6);
		assert_null(blocking_call());
	}
}

SCENARIO(restore_whose_helper_dies_is_tried_again)
{
	boot();
	start_low(1, CHECKPOINTS);
	run_urgent();
	gpu_faults.crashes_at = "restore";
	finish(urgent, 0);
	pass_seconds(2);
	gpu_faults.crashes_at = NULL;
	pass_seconds(10);
	assert_low_runs_on_its_gpu();
	assert_job("low", "gpu_damaged", "true");
}

SCENARIO(process_that_opens_the_gpu_in_mid_copy_keeps_it_from_the_claimant)
{
	boot();
	start_low(1, CHECKPOINTS);
	gpu_faults.hangs_at = "checkpoint";
	run_urgent();
	use_gpu(spawn(ALICE, "worker", .parent = low->process), 0, 100, 1);
	gpu_faults.hangs_at = NULL;
	for (int tenths = 0; tenths < 100; tenths++) {
		pass_seconds(0.1);
		assert_true(!urgent->cgroup || gpu_memory_mib(0) == 0);
	}
	assert_urgent_has_the_gpu();
	assert_int_equal(trace_count("checkpoint: worker is checkpointed"), 1);
}

SCENARIO(helper_that_cannot_be_started_damages_nothing)
{
	boot();
	start_low(1, CHECKPOINTS);
	run_urgent();
	faults.no_helpers = true;
	finish(urgent, 0);
	pass_seconds(20);
	assert_string_equal(cuda_state(low->process), "checkpointed");
	faults.no_helpers = false;
	pass_seconds(10);
	assert_low_runs_on_its_gpu();
	assert_job("low", "gpu_damaged", "false");
}

SCENARIO(nothing_is_restored_until_the_gpu_has_the_memory_free)
{
	boot();
	start_low(1, CHECKPOINTS);
	run_urgent();
	sim_gpus[0].unlisted_mib = SIM_GPU_MIB - 599;
	pass_seconds(1);
	finish(urgent, 0);
	pass_seconds(30);
	assert_true(is_frozen(low->process));
	assert_contains(job_field("low", "waits_for"), "lacks the free memory");
	/* It fills again between the agent's reading and the helper's own. */
	sim_gpus[0].unlisted_mib = 0;
	gpu_faults.hangs_at = "restore";
	pass_seconds(2);
	sim_gpus[0].unlisted_mib = SIM_GPU_MIB;
	gpu_faults.hangs_at = NULL;
	pass_seconds(2);
	assert_urgent_has_the_gpu();
	sim_gpus[0].unlisted_mib = SIM_GPU_MIB - 600;
	pass_seconds(10);
	assert_low_runs_on_its_gpu();
}

SCENARIO(suspension_in_mid_copy_waits_for_the_copy)
{
	AUTO_JSON json_t *request = sim_parse_request("suspend job=low");

	boot();
	start_low(1, CHECKPOINTS);
	run_urgent();
	gpu_faults.hangs_at = "restore";
	finish(urgent, 0);
	pass_seconds(2);
	sim_send(connect_as(ROOT), request, -1);
	pass_seconds(5);
	assert_false(is_frozen(low->process));
	gpu_faults.hangs_at = NULL;
	pass_seconds(1);
	assert_true(is_frozen(low->process));
	assert_string_equal(cuda_state(low->process), "running");
	assert_job("low", "state", "suspended");
}

SCENARIO(job_that_is_cancelled_on_the_way_leaves_nothing_behind)
{
	static const char *const steps[] = { "lock", "checkpoint", NULL };

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		boot();
		start_low(1, CHECKPOINTS);
		gpu_faults.hangs_at = steps[i];
		run_urgent();
		ask(ALICE, "cancel job=low");
		pass_seconds(60);
		assert_non_null(urgent->cgroup);
		assert_job("low", "state", "cancelled");
		assert_job("low", "gpu_damaged", "false");
		assert_true(stop_agent());
		assert_int_equal(trace_count("the GPU memory of job"), 0);
	}
}

SCENARIO(stop_restores_if_the_memory_is_free_and_otherwise_keeps_the_entry_and_says_so)
{
	boot();
	start_low(1, CHECKPOINTS);
	run_urgent();
	use_gpu(urgent->process, 0, SIM_GPU_MIB, 1);
	assert_false(stop_agent());
	assert_contains(trace_so_far(),
			"cannot put the GPU memory of job 1 back to its GPU: the GPU lacks");
	assert_string_equal(cuda_state(low->process), "checkpointed");
	start_agent(NULL);
	pass_seconds(3);
	assert_urgent_has_the_gpu();
	use_gpu(urgent->process, 0, 100, 1);
	assert_true(stop_agent());
	assert_string_equal(cuda_state(low->process), "running");
	assert_false(is_frozen(low->process));
	start_agent(NULL);
	pass_seconds(5);
	finish(urgent, 0);
	pass_seconds(5);
	assert_low_runs_on_its_gpu();
}

SCENARIO(stop_unlocks_what_it_can_after_a_restore_that_fails)
{
	boot();
	start_low(1, CHECKPOINTS);
	gpu_faults.hangs_at = "checkpoint";
	run_urgent();
	gpu_faults.fails_at = "restore";
	assert_false(stop_agent());
	assert_string_equal(cuda_state(low->process), "running");
}

SCENARIO(crash_at_any_point_of_the_way_out_or_back_is_made_good)
{
	for (unsigned kind = 0; kind < 4; kind++) {
		bool crashed = true;

		for (unsigned nth = 1; crashed; nth++) {
			boot(.v1 = kind & 1);
			start_low(1, CHECKPOINTS);
			crash_before_effect(kind & 2 ? 0 : nth);
			run_urgent();
			crashed = !agent_is_running();
			crash_before_effect(0);
			if (crashed)
				start_agent(NULL);
			pass_seconds(3);
			assert_urgent_has_the_gpu();
			crash_before_effect(kind & 2 ? nth : 0);
			finish(urgent, 0);
			pass_seconds(3);
			crashed |= !agent_is_running();
			crash_before_effect(0);
			if (!agent_is_running())
				start_agent(NULL);
			pass_seconds(5);
			assert_low_runs_on_its_gpu();
			assert_job("low", "gpu_damaged", "false");
			assert_true(crashed || nth > 10);
		}
	}
}

/* The first two are checkpointed. The stop copies both back, and then cannot unlock them. */
SCENARIO(two_jobs_that_a_stop_left_on_one_gpu_do_not_wait_for_each_other)
{
	struct sim_command *jobs[3];

	boot();
	add_gpus(1);
	start_agent(EAGER_QUEUE "GpuCheckpoint=yes");
	for (int i = 0; i < 3; i++) {
		AUTO_FREE char *options = xasprintf("gpus=1 mem=200M priority=%d", i);

		jobs[i] = run(ALICE, options, .mib = 10);
		pass_seconds(2);
		use_gpu(jobs[i]->process, 0, 100, 1);
		pass_seconds(2);
	}
	gpu_faults.crashes_at = "unlock";
	assert_false(stop_agent());
	gpu_faults.crashes_at = NULL;
	start_agent(NULL);
	finish(jobs[2], 0);
	for (int round = 0; round < 2; round++) {
		pass_seconds(5);
		for (int i = 0; i < 2; i++)
			if (is_alive(jobs[i]->process) && !is_frozen(jobs[i]->process) &&
			    streq(cuda_state(jobs[i]->process), "running"))
				finish(jobs[i], 0);
	}
	assert_false(is_alive(jobs[0]->process) || is_alive(jobs[1]->process));
}

int main(int argc, char **argv)
{
	trace_events();
	return scenarios_run(argc, argv, NULL);
}
