# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Beside a real Slurm that allocates and constrains the same GPUs, which are stand-ins.
# guest: plain kernels=6.1
# guest: plain kernels=backports matrix

load helpers
load gpus
load gpu_isolation
load slurm

# Slurm gives out /dev/nvidia0 first, which is GPU 2.
setup() {
	add_gpus_and_opener
	mkdir -p "$SLURM"/n{1,2,3}
	echo 'Name=gpu File=/dev/nvidia[0-2]' | tee "$SLURM"/n{1,2,3}/gres.conf
	export SLURM_SETTINGS=$'GresTypes=gpu\nNodeName=DEFAULT Gres=gpu:3'
	RULE+=(ConstrainDevices=yes)
	start_slurm
}

teardown() {
	local status=0

	scancel --quiet --user alice
	wait_for no_slurm_job_is_left || status=1
	[[ ! ${AGENT_PID:-} ]] || stop_agent || status=1
	show_agent_log
	show_slurm_errors
	stop_slurm
	return "$status"
}

in_slurm() {
	as_user alice srun --chdir "$WORK" --quiet "$@"
}

gpu_has_job() {
	assert_equal "$(ballast gpus --json | json ".[$1].state" ".[$1].job" | xargs)" "allocated $2"
}

@test "Slurm's own program still decides for its jobs, and its GPU is given to no one else" {
	start_agent '[gpus]' Isolate=yes
	wait_for gpus_are_read
	start_opener without in_slurm --partition bare
	opens without 'new ctl'
	start_opener with in_slurm --gres gpu:1
	opens with '2 new ctl'

	ID=$(squeue --noheader --format %i --partition main)
	wait_for gpu_has_job 2 "$(job_field "slurm-$ID" id)"
	output_matches '^[01] ctl$' as_user alice ballast run --no-wait --gpus 1 -- "$WORK/opener"
	run -75 as_user alice ballast run --no-wait --gpus 3 -- true
	assert_contains "$output" "GPU 2 is Slurm's"

	restart_agent
	opens with '2 new ctl'
	opens without 'new ctl'
	stop_agent
	opens without 'new ctl'
}
