# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Allocation and checkpoints, with the real helper on the stand-ins.
# guest: plain kernels=6.12
# guest: plain kernels=5.10 matrix
# guest: cgroup=v1 kernels=6.1 matrix
# guest: systemd kernels=backports matrix

load helpers
load preemption
load gpus
load gpu_jobs

@test "jobs get GPUs by UUID, around a stray, and wait their turn through a crash" {
	add_gpus 3
	start_agent SampleInterval=200ms
	background as_user bob gpu-load --gpus "${GPU_UUIDS[0]}"
	wait_for gpu_is 0 stray
	wait_for agent_logged '(gpu-load) of bob uses GPU 0 outside any allocation'
	output_is "${GPU_UUIDS[1]}" as_user alice env CUDA_VISIBLE_DEVICES=0 \
		ballast run --gpus 1 -- printenv CUDA_VISIBLE_DEVICES
	output_is 7 env CUDA_VISIBLE_DEVICES=7 ballast run -- printenv CUDA_VISIBLE_DEVICES
	# shellcheck disable=SC2016 # for that shell
	output_is '<>' env BALLAST_GPUS=GPU-x CUDA_VISIBLE_DEVICES=GPU-x \
		ballast run -- sh -c 'echo "<${CUDA_VISIBLE_DEVICES-unset}>"'

	gpu_job alice both --gres gpu:2 --
	wait_for on_gpu both running
	output_is "${GPU_UUIDS[1]},${GPU_UUIDS[2]}" ballast run --job both -- printenv BALLAST_GPUS
	ballast submit --name next --gpus 1 --output "$WORK/next.out" -- printenv CUDA_VISIBLE_DEVICES
	kill_agent
	start_agent
	wait_for gpu_is 2 allocated
	assert_contains "$(job_field next waits_for)" 'waits for 1 GPU'
	finish both
	ballast wait next
	assert_equal "$(<"$WORK/next.out")" "${GPU_UUIDS[1]}"
}

@test "a victim's GPU memory goes to its raised ceiling and comes back whole" {
	start_low
	gpu_job root urgent --gpus 1 --priority 5 -- --memory "$NEARLY_ALL"
	wait_for on_gpu urgent running
	on_gpu low checkpointed
	is_frozen low
	kernel_has "$(job_field low cgroup)" memory.max $((136 << 20))
	assert_between "$(job_field low anon_bytes)" '96 << 20' '136 << 20'
	kill_agent
	start_agent
	finish urgent
	assert_low_is_whole
}
