// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Jobs that leave their GPUs idle. */

#include "agent/gpu_checks.h"

SCENARIO(idle_job_is_warned_once_and_then_ended)
{
	struct sim_command *job;

	boot();
	start_with_gpus(2, "[queue default] IdleGpuWarn=60 IdleGpuEnd=120");
	job = run(ALICE, "name=idle gpus=2");
	use_gpu(job->process, 0, 100, 0);
	pass_seconds(58);
	assert_int_equal(trace_count("gpu_idle"), 0);
	pass_seconds(4);
	assert_contains(job->notice, "has left its GPUs idle for 1m00s, and will be ended");
	use_gpu(job->process, 1, 100, 0.1);
	pass_seconds(200);
	leave_gpu(job->process, 1);
	pass_seconds(118);
	assert_job("idle", "state", "running");
	assert_int_equal(trace_count("gpu_idle"), 2);
	pass_seconds(4);
	assert_job("idle", "state", "cancelled");
	assert_contains(job_field("idle", "reason"), "IdleGpuEnd");
}

SCENARIO(job_whose_gpu_a_daemon_keeps_busy_is_not_idle)
{
	boot();
	start_with_gpus(1, "[queue default] IdleGpuEnd=20");
	run(ALICE, "name=docker gpus=1");
	use_gpu(spawn(ROOT, "container"), 0, 100, 1);
	pass_seconds(60);
	assert_job("docker", "state", "running");
	assert_job("docker", "gpus_used", "[\"GPU-a\"]");
}

SCENARIO(owner_of_an_idle_submitted_job_is_told_on_their_terminal)
{
	boot(.systemd = true);
	start_with_gpus(1, "[queue default] IdleGpuWarn=10");
	log_user_in(ALICE);
	submit(ALICE, "name=batch gpus=1");
	pass_seconds(600);
	assert_int_equal(trace_count("ballast: job 1 (batch) has left its GPU idle"), 1);
	assert_job("batch", "state", "running");
}

SCENARIO(unknown_use_or_a_suspension_is_never_taken_for_idle)
{
	for (unsigned kind = 0; kind < 5; kind++) {
		boot();
		start_with_gpus(2, "[queue default] IdleGpuWarn=10 IdleGpuEnd=20");
		run(ALICE, "name=job gpus=2");
		sim_gpus[1].no_utilization = kind == 0;
		sim_gpus[1].lost = kind == 1;
		gpu_faults.hangs_at = kind == 2 ? "read" : NULL;
		if (kind == 3)
			ask(ALICE, "suspend job=job");
		if (kind == 4)
			kill_agent();
		pass_seconds(300);
		if (kind == 4)
			start_agent(NULL);
		pass_seconds(5);
		assert_int_equal(trace_count("gpu_idle"), 0);
		assert_int_equal(trace_count("IdleGpuEnd)"), 0);
	}
}

SCENARIO(idle_slurm_job_is_warned_and_never_ended)
{
	struct sim_process *task;

	boot();
	start_with_gpus(1, "[queue default] IdleGpuWarn=10 IdleGpuEnd=20");
	task = start_slurm_task(7, "0");
	pass_seconds(60);
	assert_int_equal(trace_count("gpu_idle"), 1);
	assert_true(is_alive(task));
	assert_job("slurm-7", "state", "running");
}

int main(int argc, char **argv)
{
	trace_events();
	return scenarios_run(argc, argv, NULL);
}
