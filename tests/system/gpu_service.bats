# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Checkpoints by the agent in its packaged unit, which kills the helpers along with it.
# guest: systemd kernels=6.12

load helpers
load preemption
load service
load gpus
load gpu_jobs

teardown() {
	remove_service
	clean_up
}

@test "a checkpoint survives the death of the agent and its helper in mid-copy, and a restart" {
	start_low start_service
	gpu_fault checkpoint-hangs
	gpu_job root urgent --gpus 1 --priority 5 -- --memory "$NEARLY_ALL"
	wait_for on_gpu low copying
	while_agent_is_dead true
	gpu_mend checkpoint-hangs
	wait_for on_gpu urgent running
	start_unit restart
	is_frozen low
	finish urgent
	assert_low_is_whole
}
