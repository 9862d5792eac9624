# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Jobs on the stand-in GPUs, for the tests of allocation and checkpoints.

CHECKPOINTS=(SampleInterval=200ms '[queue default]' MinRunTime=0 Grace=0 GpuCheckpoint=yes)
# shellcheck disable=SC2034 # the tests use it
NEARLY_ALL=16326M # of a GPU, which leaves too little for the job "low"

# gpu_job USER NAME [OPTION]... -- [OPTION]...: gpu-load as a job, in the background.
gpu_job() {
	local words=() word

	for word in "${@:3}"; do
		words+=("$word")
		[[ $word != -- ]] || words+=(gpu-load --ready "$WORK/$2.pid")
	done
	background setpriv --reuid "$1" --regid "$1" --clear-groups \
		ballast run --name "$2" "${words[@]}" &>"$WORK/$2.out"
}

# on_gpu NAME STATE, by the stand-in's word.
on_gpu() {
	[[ -s $WORK/$1.pid ]] && gpu_process_is "$(<"$WORK/$1.pid")" "$2"
}

has_progressed_past() {
	assert_between "$(gpu_progress "$(<"$WORK/$1.pid")")" "$2 + 1" 1000000
}

gpu_is() {
	assert_equal "$(ballast gpus --json | json ".[index=$1].state")" "$2"
}

# start_low [STARTER]
start_low() {
	add_gpus 1
	"${1:-start_agent}" "${CHECKPOINTS[@]}"
	gpu_job alice low --gpus 1 --mem 40M -- --memory 96M
	wait_for job_has low gpu_memory_bytes $((96 << 20))
}

assert_low_is_whole() {
	local progress

	wait_for on_gpu low running
	progress=$(gpu_progress "$(<"$WORK/low.pid")")
	wait_for has_progressed_past low "$progress"
	wait_for job_has low gpu_checkpoint null
	job_has low gpu_damaged false
	job_has low oom_kills 0
	wait_for kernel_has "$(job_field low cgroup)" memory.max $((40 << 20))
}
