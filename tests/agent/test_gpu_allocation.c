// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Which GPUs are free, and who gets them. */

#include "agent/gpu_checks.h"

SCENARIO(gpu_that_slurm_has_allocated_is_passed_over)
{
	for (unsigned v1 = 0; v1 < 2; v1++) {
		struct sim_process *task;

		boot(.v1 = v1);
		start_with_gpus(3, "");
		task = start_slurm_task(7, "1");
		/* Slurm's 1 is GPU-b by the driver's order, and GPU-a by its device file. */
		assert_state(0, "allocated");
		assert_state(1, "allocated");
		assert_null(run(BOB, "name=two gpus=2")->cgroup);
		assert_contains(job_field("two", "waits_for"), "GPU 1 is Slurm's");
		use_gpu(task, 1, 2048, 0.5);
		pass_seconds(3);
		assert_gpus("two", "[\"GPU-a\",\"GPU-c\"]");
		assert_gpus("slurm-7", "[\"GPU-b\"]");
		assert_job("slurm-7", "gpu_memory_peak_bytes", "2147483648");
		assert_int_equal(trace_count("outside any allocation"), 0);
		end_slurm_job(7);
		pass_seconds(1);
		assert_state(1, "free");
	}
}

SCENARIO(stray_is_named_once_and_its_gpu_is_passed_over)
{
	struct sim_process *stray;
	const json_t *process;

	boot();
	start_with_gpus(2, "");
	stray = spawn(BOB, "miner");
	use_gpu(stray, 0, 100, 1);
	pass_seconds(30);
	assert_int_equal(trace_count("(miner) of bob uses GPU 0 outside any allocation"), 1);
	process = json_array_get(json_object_get(gpu_record(0), "processes"), 0);
	assert_true(json_get_bool(process, "stray"));
	assert_int_equal(json_get_int(process, "pid"), stray->pid);
	run(ALICE, "name=first gpus=1");
	assert_gpus("first", "[\"GPU-b\"]");
	run(ALICE, "name=second gpus=1");
	assert_contains(job_field("second", "waits_for"), "(miner) of bob");
	end_process(stray, 0);
	pass_seconds(1);
	assert_gpus("second", "[\"GPU-a\"]");
}

SCENARIO(job_that_uses_a_gpu_that_is_not_its_own_is_a_stray)
{
	struct sim_command *job;

	boot();
	start_with_gpus(2, "");
	job = run(ALICE, "name=sneak gpus=1");
	use_gpu(job->process, 1, 100, 1);
	pass_seconds(1);
	assert_state(1, "stray");
	assert_contains(job->notice, "uses GPU 1 outside any allocation");
}

SCENARIO(private_data_hides_whose_a_gpu_is)
{
	AUTO_FREE char *answer = NULL;

	boot();
	start_with_gpus(2, "PrivateData=yes");
	use_gpu(run(BOB, "name=secret gpus=1")->process, 0, 100, 1);
	use_gpu(spawn(BOB, "miner"), 1, 100, 1);
	pass_seconds(2);
	answer = json_line(ask(ALICE, "gpus"));
	assert_null(strstr(answer, "bob"));
	assert_null(strstr(answer, "miner"));
	assert_null(strstr(answer, "secret"));
	run(ALICE, "name=mine gpus=1");
	assert_null(strstr(job_field("mine", "waits_for"), "miner"));
	assert_int_equal(trace_count("gpu_stray: a process, which ballast gpus names"), 1);
}

SCENARIO(display_server_is_in_nobodys_way)
{
	boot();
	start_with_gpus(1, "");
	draw_on_gpu(spawn(ROOT, "Xorg"), 0, 4);
	pass_seconds(1);
	assert_non_null(run(ALICE, "gpus=1")->cgroup);
}

SCENARIO(memory_in_use_shows_a_stray_where_processes_cannot_be_listed)
{
	boot();
	start_with_gpus(1, "");
	sim_gpus[0].no_processes = true;
	sim_gpus[0].unlisted_mib = 8000;
	pass_seconds(1);
	assert_state(0, "stray");
}

SCENARIO(jobs_wait_for_gpus_and_get_them_in_turn)
{
	struct sim_command *first, *second;

	boot();
	start_with_gpus(2, "");
	first = run(ALICE, "name=first gpus=2");
	use_gpu(first->process, 0, 100, 1);
	second = run(BOB, "name=second gpus=1");
	pass_seconds(1);
	assert_contains(job_field("second", "waits_for"), "waits for 1 GPU, with 0 GPUs free");
	assert_contains(job_field("second", "waits_for"), "(first) of alice holds 2 GPUs");
	assert_gpus("second", "[]");
	assert_contains(run(BOB, "gpus=1 no_wait")->refusal, "cannot start now");
	finish(first, 0);
	assert_non_null(second->cgroup);
	assert_int_equal(json_get_int(json_object_get(look("status"), "free"), "gpus"), 1);
}

SCENARIO(array_never_gives_one_gpu_to_two_tasks)
{
	boot(.cpus = 8);
	start_with_gpus(3, "");
	submit(ALICE, "array=1-9 gpus=1");
	pass_seconds(2);
	for (unsigned round = 0; round < 3; round++) {
		uint64_t jobs[3];

		for (size_t i = 0; i < 3; i++)
			jobs[i] = json_get_u64(gpu_record(i), "job");
		assert_true(jobs[0] != jobs[1] && jobs[1] != jobs[2] && jobs[0] != jobs[2]);
		assert_int_equal(json_get_int(json_object_get(look("status"), "jobs"), "running"),
				 3);
		for (size_t i = 0; i < 3; i++)
			finish_job(jobs[i], 0);
		pass_seconds(1);
	}
	assert_job("1", "state", "completed");
}

SCENARIO(pinned_job_gets_a_gpu_near_its_cpus)
{
	boot(.cpus = 4);
	start_with_gpus(4, "");
	run(ALICE, "name=near gpus=1 cpus=1 pin");
	assert_job("near", "own_cpus", "3");
	assert_gpus("near", "[\"GPU-c\"]");
	run(ALICE, "name=pair gpus=2");
	assert_gpus("pair", "[\"GPU-a\",\"GPU-b\"]");
}

SCENARIO(allocation_survives_a_crash_also_if_the_helper_then_hangs)
{
	boot();
	start_with_gpus(2, "");
	run(ALICE, "name=first gpus=1");
	kill_agent();
	gpu_faults.hangs_at = "read";
	start_agent(NULL);
	pass_seconds(4);
	assert_state(0, "unknown");
	assert_int_equal(json_get_int(gpu_record(0), "job"), 1);
	run(BOB, "name=second gpus=1");
	run(BOB, "name=third gpus=1");
	assert_contains(job_field("second", "waits_for"), "the GPUs cannot be read just now");
	gpu_faults.hangs_at = NULL;
	pass_seconds(2);
	assert_gpus("second", "[\"GPU-b\"]");
	assert_job("third", "state", "waiting");
}

SCENARIO(handover_loses_no_energy_and_a_crash_is_marked)
{
	boot();
	start_with_gpus(1, "");
	use_gpu(run(ALICE, "name=job gpus=1")->process, 0, 100, 1);
	pass_seconds(10);
	stop_agent_for_handover();
	pass_seconds(1);
	start_agent(NULL);
	pass_seconds(9);
	assert_near(figure("job", "gpu_energy_joules"), 8000, 400);
	assert_job("job", "gpu_incomplete", "false");
	kill_agent();
	pass_seconds(10);
	start_agent(NULL);
	pass_seconds(10);
	assert_job("job", "gpu_incomplete", "true");
	assert_near(figure("job", "gpu_seconds"), 40, 1);
	assert_true(figure("job", "gpu_energy_joules") <= 16000);
}

SCENARIO(submitted_job_outwaits_a_driver_that_is_late_after_a_reboot)
{
	boot();
	start_with_gpus(1, "");
	run(ALICE, "gpus=1");
	submit(BOB, "name=later gpus=1");
	reboot_node();
	write_file("/dev/nvidiactl", NULL);
	start_agent(NULL);
	pass_seconds(30);
	assert_job("later", "state", "waiting");
	write_file("/dev/nvidiactl", "");
	pass_seconds(7);
	assert_job("later", "state", "running");
}

SCENARIO(helper_that_hangs_crashes_or_cannot_start_leaves_unknown_figures_until_it_works)
{
	static const struct sim_gpu_faults kinds[] = {
		{ .hangs_at = "read" },
		{ .crashes_at = "read" },
		{ .trouble = "the driver and its library differ" }
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		boot();
		start_with_gpus(2, "");
		use_gpu(run(ALICE, "name=job gpus=1")->process, 0, 100, 1);
		pass_seconds(3);
		gpu_faults = kinds[i];
		pass_seconds(7);
		assert_state(1, "unknown");
		assert_true(json_is_null(json_object_get(gpu_record(0), "watts")));
		assert_job("job", "gpu_load", "null");
		assert_job("job", "gpu_incomplete", "true");
		assert_int_equal(json_array_size(json_object_get(look("status"), "warnings")), 1);
		assert_non_null(run(BOB, "name=other cpus=1")->cgroup);
		assert_null(run(BOB, "name=next gpus=1")->cgroup);
		pass_seconds(100);
		if (kinds[i].trouble)
			assert_string_equal(json_get_text(gpu_record(0), "note"), kinds[i].trouble);
		assert_in_range(trace_count("helper   ballast-gpu watch nvidia"), 3, 9);
		gpu_faults = (struct sim_gpu_faults){};
		pass_seconds(65);
		assert_job("next", "state", "running");
		assert_job("job", "gpu_load", "1.0");
		assert_near(figure("job", "gpu_energy_joules"), 400 * 175, 400);
		assert_int_equal(json_array_size(json_object_get(look("status"), "warnings")), 0);
		assert_null(blocking_call());
	}
}

SCENARIO(lost_gpu_is_given_to_no_one_and_nobody_is_killed_for_it)
{
	struct sim_command *holder;

	boot();
	start_with_gpus(2, EAGER_QUEUE "Action=kill");
	holder = run(ALICE, "name=holder gpus=1");
	sim_gpus[0].lost = sim_gpus[1].lost = true;
	pass_seconds(1);
	assert_state(1, "lost");
	assert_contains(holder->notice, "GPU 0 of job 1 (holder) is lost");
	run(BOB, "name=urgent gpus=1 priority=5");
	pass_seconds(30);
	assert_job("holder", "state", "running");
	assert_contains(job_field("urgent", "waits_for"), "GPU 1 is lost");
	sim_gpus[1].lost = false;
	pass_seconds(1);
	assert_gpus("urgent", "[\"GPU-b\"]");
}

SCENARIO(gpu_under_mig_is_not_allocated_and_says_what_is_unknown)
{
	boot();
	add_gpus(2);
	sim_gpus[0].mig = true;
	start_agent("");
	assert_state(0, "mig");
	assert_contains(json_get_text(gpu_record(0), "note"), "cannot be measured");
	assert_contains(run(ALICE, "gpus=2")->refusal, "1 besides those under MIG");
	use_gpu(start_slurm_task(7, "0"), 0, 512, 1);
	pass_seconds(5);
	assert_job("slurm-7", "gpu_memory_peak_bytes", "536870912");
	assert_job("slurm-7", "gpu_utilization", "null");
	assert_job("slurm-7", "gpu_energy_joules", "null");
}

SCENARIO(gpu_keeps_its_facts_through_brief_readings_and_a_change_is_seen)
{
	boot();
	start_with_gpus(2, "");
	pass_seconds(3);
	assert_string_equal(json_get_text(gpu_record(1), "name"), "Made-up GPU");
	assert_int_equal(json_get_int(gpu_record(1), "index"), 1);
	for (int turn = 0; turn < 4; turn++) {
		sim_gpus[1].mig = turn % 2 == 0;
		pass_seconds(3);
		assert_state(0, "free");
		assert_state(1, sim_gpus[1].mig ? "mig" : "free");
	}
}

SCENARIO(beside_mig_any_whole_gpu_may_be_slurms_until_its_job_opens_one)
{
	struct sim_process *task;

	boot();
	add_gpus(3);
	sim_gpus[0].mig = true;
	start_agent("");
	pass_seconds(1);
	task = start_slurm_task(7, "8");
	assert_null(run(BOB, "name=ours gpus=1")->cgroup);
	use_gpu(task, 1, 100, 1);
	pass_seconds(3);
	assert_gpus("ours", "[\"GPU-c\"]");
	assert_gpus("slurm-7", "[\"GPU-b\"]");
}

SCENARIO(user_at_the_limit_waits_and_holds_up_nobody)
{
	struct sim_command *first;

	boot();
	start_with_gpus(4, "[queue default] MaxUserGpus=2 PassTime=1");
	assert_contains(run(ALICE, "gpus=3")->refusal, "MaxUserGpus");
	first = run(ALICE, "gpus=2");
	run(ALICE, "name=more gpus=2");
	pass_seconds(5);
	assert_contains(job_field("more", "waits_for"), "a user may hold 2 GPUs");
	assert_non_null(run(BOB, "gpus=1")->cgroup);
	finish(first, 0);
	assert_job("more", "state", "running");
}

SCENARIO(gpus_of_a_frozen_victim_count_toward_the_limit)
{
	boot();
	start_with_gpus(3, EAGER_QUEUE "MaxUserGpus=2");
	run(ALICE, "name=victim gpus=2 cpus=2");
	run(ALICE, "name=more gpus=1");
	run(BOB, "cpus=1 priority=5");
	pass_seconds(3);
	assert_job("victim", "state", "suspended");
	assert_job("more", "state", "waiting");
}

SCENARIO(gpus_count_in_shares)
{
	boot();
	start_with_gpus(4, EAGER_QUEUE "Action=kill");
	for (int i = 0; i < 4; i++)
		run(ALICE, "gpus=1");
	for (int i = 0; i < 3; i++)
		run(BOB, sim_text("name=bob%d gpus=1", i));
	pass_seconds(10);
	assert_job("bob0", "state", "running");
	assert_job("bob1", "state", "running");
	assert_job("bob2", "state", "waiting");
	assert_true(trace_count("alice holds 4 GPUs against a share of 2 GPUs") > 0);
}

SCENARIO(job_is_told_its_gpus_in_its_vendors_variable)
{
	boot();
	add_gpus(4);
	sim_gpus[2].is_amd = sim_gpus[3].is_amd = true;
	start_agent("[gpus] Vendors=nvidia,amd");
	pass_seconds(1);
	assert_contains(run(ALICE, "gpus=2")->gpu_variables,
			"\"CUDA_VISIBLE_DEVICES\":\"GPU-a,GPU-b\"");
	assert_string_equal(run(ALICE, "gpus=1")->gpu_variables,
			    "{\"BALLAST_GPUS\":\"GPU-c\",\"CUDA_VISIBLE_DEVICES\":null,"
			    "\"ROCR_VISIBLE_DEVICES\":\"2\",\"HIP_VISIBLE_DEVICES\":null}");
	assert_string_equal(run(ALICE, "cpus=1")->gpu_variables, "null");
	reload_agent("[gpus] Vendors=nvidia,amd Isolate=yes");
	assert_contains(run(ALICE, "gpus=1")->gpu_variables, "\"ROCR_VISIBLE_DEVICES\":\"0\"");
	assert_contains(run(ALICE, "cpus=1")->gpu_variables, "\"CUDA_VISIBLE_DEVICES\":\"\"");
}

SCENARIO(step_and_update_cannot_change_the_gpus)
{
	boot();
	start_with_gpus(2, "");
	run(ALICE, "name=job gpus=1");
	assert_contains(run(ALICE, "job=job gpus=1")->refusal, "a step has its job's GPUs");
	assert_refused(ask(ALICE, "update job=job gpus=2"), "cannot be changed");
	gpu_faults.crashes_at = "read";
	pass_seconds(2);
	assert_non_null(ask(ALICE, "update job=job cpus=1"));
}

int main(int argc, char **argv)
{
	trace_events();
	return scenarios_run(argc, argv, NULL);
}
