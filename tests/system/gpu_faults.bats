# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Idle GPUs, and what goes wrong with a driver or a checkpoint, on the stand-ins.
# guest: plain kernels=6.1 matrix
# guest: cgroup=v1 kernels=5.10 matrix

load helpers
load preemption
load gpus
load gpu_jobs

@test "a crash in mid-copy is made good by the next agent" {
	start_low
	gpu_fault checkpoint-hangs
	gpu_job root urgent --gpus 1 --priority 5 --
	wait_for on_gpu low copying
	kill_agent
	start_agent
	gpu_mend checkpoint-hangs
	wait_for on_gpu urgent running
	gpu_fault restore-hangs
	finish urgent
	wait_for on_gpu low copying
	kill_agent
	start_agent
	gpu_mend restore-hangs
	assert_low_is_whole
}

@test "a stop and ballast restore wait for the GPU's memory, and say so" {
	start_low
	gpu_job root urgent --gpus 1 --priority 5 -- --memory "$NEARLY_ALL"
	wait_for on_gpu urgent running
	end_agent TERM 1
	agent_logged 'cannot put the GPU memory of job'
	run -1 ballast restore
	assert_contains "$output" 'cannot put the GPU memory of job'
	on_gpu low checkpointed
	finish urgent
	wait_for is_gone "$(<"$WORK/urgent.pid")"
	ballast restore
	on_gpu low running
	start_agent
	assert_low_is_whole
}

@test "a refusal leaves the job untouched, and after a failed copy Action=auto kills" {
	start_low
	gpu_fault unsupported
	gpu_job root urgent --gpus 1 --priority 5 --
	wait_for told low 'its GPU memory is untouched'
	assert_low_is_whole
	job_has low suspensions 0
	job_has urgent state waiting
	ballast cancel urgent
	ballast cancel low

	gpu_mend unsupported
	gpu_fault checkpoint-fails
	reload_agent "${CHECKPOINTS[@]}" Action=auto
	gpu_job alice second --gpus 1 --
	wait_for job_has second gpu_memory_bytes $((16 << 20))
	ballast run --gpus 1 --priority 5 -- true
	told second 'may be damaged'
	job_has second state preempted
}

@test "a driver that hangs stalls nothing, and an idle job is ended only once its use is known" {
	add_gpus 2
	start_agent SampleInterval=200ms '[queue default]' IdleGpuWarn=2s IdleGpuEnd=4s
	gpu_fault no-utilization
	gpu_job alice idle --gpus 1 -- --utilization 0
	wait_for on_gpu idle running
	gpu_fault hang
	wait_for gpu_is 1 unknown
	ballast run --cpus 1 -- true
	run -75 ballast run --gpus 1 --no-wait -- true
	job_has idle state running
	gpu_mend no-utilization
	gpu_mend hang
	wait_for told idle 'has left its GPU idle'
	wait_for job_has idle state cancelled
}
