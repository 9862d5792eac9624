# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The views of GPUs, with a real agent and stand-ins for the driver. tests/host has their details.
# guest: plain kernels=6.1
# guest: systemd cgroup=v1 kernels=6.1 matrix
# shellcheck disable=SC2016 # single quotes hold commands for another shell

load helpers
load doctor
load gpus

has_run_for_four_seconds() {
	assert_between "$(job_field "$1" elapsed_seconds | cut -d. -f1)" 4 1000
}

@test "a job that uses one of its two GPUs shows in each view, is told so, and is rerun with both" {
	add_gpus 3
	start_agent
	cd /tmp
	printf '%s\n' '#!/bin/sh' '#SBATCH --gres=gpu:2 -J fit -o none' \
		'exec gpu-load --gpus "${CUDA_VISIBLE_DEVICES%%,*}" --memory 64M --utilization 80' >"$WORK/fit.sh"
	id=$(as_user alice ballast submit --parsable "$WORK/fit.sh")
	wait_for output_matches 'fit +alice .* 2 +40% +64M +64M +[0-9]+ J' ballast jobs
	output_matches "(allocated +$id +alice.*){2}" ballast gpus
	output_matches 'GPUs +3: 2 allocated, 1 free' ballast status

	free=$(ballast gpus --json | json '.[state=free].uuid')
	background as_user bob gpu-load --gpus "$free"
	wait_for output_matches 'outside any allocation by pid [0-9]+ \(gpu-load\) of bob' ballast gpus
	run -0 ballast metrics
	assert_contains "$output" "uuid=\"$free\"} 1"$'\n'
	assert_contains "$output" "ballast_user_jobs_gpu_memory_bytes{user=\"alice\",uid=\"2001\",source=\"run\"} $((64 << 20))"

	wait_for has_run_for_four_seconds fit
	ballast cancel fit
	wait_for output_matches 'fit +alice +cancelled .* 2 +[0-9]+% +64M ' ballast history
	run -0 ballast report fit
	assert_contains "$output" 'it asked for 2 GPUs, more than it used: 1 GPU did any work'
	assert_matches "$output" 'GPU use +. the mean of its GPUs.*GPU memory +. on all its GPUs'
	job_has "$(ballast rerun --parsable "$id")" request.gpus 2
}

@test "with no agent, node and doctor read the GPUs themselves, and say what cannot hold" {
	add_gpus 2
	assert_equal "$(as_user alice ballast node --json | json '.gpus[].uuid' | xargs)" "${GPU_UUIDS[*]}"

	gpu_fault mismatch
	output_matches 'Warning .*version mismatch' ballast node
	write_config '[users]' Gpus=no
	run ballast doctor --config "$AGENT_CONFIG" --json
	assert_contains "$(finding gpus)" 'version mismatch'
	if has_systemd; then
		assert_matches "$(finding gpus)" 'can open them all.*on cgroup v1 .*while the agent is down'
	else
		assert_contains "$(finding gpus)" 'Gpus=no is NOT ENFORCED: without systemd'
	fi
}
