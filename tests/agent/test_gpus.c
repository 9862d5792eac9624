// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Finding and measuring GPUs. */

#include "agent/gpu_checks.h"

SCENARIO(node_without_gpus_starts_no_helper_and_refuses_the_request)
{
	boot();
	start_agent("");
	pass_seconds(120);
	assert_null(helper_process("ballast-gpu"));
	assert_int_equal(json_array_size(look("gpus")), 0);
	assert_contains(run(ALICE, "gpus=1")->refusal, "this node has no GPU");
	assert_string_equal(read_file("/run/ballast/gpus.json"), "absent");
}

SCENARIO(driver_that_is_loaded_later_is_found)
{
	boot();
	start_agent("");
	pass_seconds(20);
	add_gpus(2);
	pass_seconds(7);
	assert_non_null(run(ALICE, "gpus=2")->cgroup);
}

SCENARIO(request_just_after_the_start_waits_for_the_first_reading)
{
	boot();
	add_gpus(2);
	start_agent("");
	assert_int_equal(json_array_size(ask(ALICE, "gpus")), 2);
	assert_contains(run(ALICE, "gpus=3")->refusal, "this node has 2");
}

SCENARIO(vendors_none_leaves_the_gpus_alone)
{
	boot();
	start_with_gpus(2, "");
	reload_agent("[gpus] Vendors=none");
	pass_seconds(1);
	assert_null(helper_process("ballast-gpu"));
	assert_int_equal(json_array_size(look("gpus")), 0);
	reload_agent("");
	pass_seconds(2);
	assert_state(1, "free");
}

SCENARIO(job_has_its_use_peak_and_energy)
{
	struct sim_command *job;

	boot();
	start_with_gpus(2, "");
	job = run(ALICE, "name=train gpus=2");
	use_gpu(job->process, 0, 4096, 1);
	pass_seconds(50);
	use_gpu(job->process, 0, 1024, 0);
	pass_seconds(50);
	assert_job("train", "gpu_memory_bytes", "1073741824");
	finish(job, 0);
	assert_gpus("train", "[\"GPU-a\",\"GPU-b\"]");
	assert_job("train", "gpus_used", "[\"GPU-a\"]");
	assert_job("train", "gpu_memory_peak_bytes", "4294967296");
	assert_job("train", "gpu_incomplete", "false");
	assert_job("train", "gpu_memory_bytes", "null");
	assert_near(figure("train", "gpu_seconds"), 200, 0.1);
	assert_near(figure("train", "gpu_utilization"), 0.25, 0.01);
	assert_near(figure("train", "gpu_energy_joules"), 400 * 50 + 50 * 50 + 50 * 100, 100);
	assert_job("train", "energy_joules", "null");
}

SCENARIO(energy_comes_from_the_watts_where_there_is_no_counter)
{
	boot();
	add_gpus(1);
	sim_gpus[0].no_counter = true;
	start_agent("");
	pass_seconds(1);
	use_gpu(run(ALICE, "name=old gpus=1")->process, 0, 100, 1);
	pass_seconds(100);
	assert_near(figure("old", "gpu_energy_joules"), 40000, 400);
}

SCENARIO(gpu_with_no_power_sensor_has_no_energy_and_whole_figures_otherwise)
{
	boot();
	add_gpus(1);
	sim_gpus[0].no_counter = sim_gpus[0].no_watts = true;
	start_agent("");
	pass_seconds(1);
	use_gpu(run(ALICE, "name=old gpus=1")->process, 0, 100, 1);
	pass_seconds(10);
	assert_job("old", "gpu_energy_joules", "null");
	assert_job("old", "gpu_incomplete", "false");
}

SCENARIO(counter_that_starts_again_adds_no_absurd_energy)
{
	boot();
	start_with_gpus(1, "");
	use_gpu(run(ALICE, "name=job gpus=1")->process, 0, 100, 1);
	pass_seconds(50);
	sim_gpus[0].joules = 0;
	pass_seconds(50);
	assert_near(figure("job", "gpu_energy_joules"), 40000, 400);
}

SCENARIO(logins_share_a_gpu_by_their_use_and_a_job_inside_counts_once)
{
	struct sim_process *alice, *bob;

	boot(.systemd = true);
	start_with_gpus(2, "");
	alice = log_user_in(ALICE);
	bob = log_user_in(BOB);
	pass_seconds(2);
	use_gpu(spawn(ALICE, "python", .parent = alice), 1, 1000, 0.75);
	use_gpu(spawn(BOB, "julia", .parent = bob), 1, 3000, 0.25);
	pass_seconds(1);
	use_gpu(run(ALICE, "name=inside gpus=1", .parent = alice)->process, 0, 5000, 1);
	pass_seconds(99);
	assert_gpus("alice", "[\"GPU-b\"]");
	assert_near(figure("alice", "gpu_energy_joules"), 30000, 400);
	assert_near(figure("bob", "gpu_energy_joules"), 10000, 200);
	assert_near(figure("bob", "gpu_utilization"), 0.25, 0.001);
	assert_near(figure("alice", "gpu_memory_peak_bytes"), 1000 * MIB, 1);
	assert_near(figure("inside", "gpu_energy_joules"), 39600, 400);
}

int main(int argc, char **argv)
{
	trace_events();
	return scenarios_run(argc, argv, NULL);
}
