# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What the tests of admission and preemption share. The guest has two CPUs.

# shellcheck disable=SC2034 # the tests use it
QUICK=(SampleInterval=200ms RealMemory=100M '[queue default]' MinRunTime=0)

# queue_job NAME [OPTION]...: as start_job, but it returns once the job is in the queue.
queue_job() {
	background ballast run --name "$@" -- workload ready "$WORK/$1.pid" sleep forever \
		&>"$WORK/$1.out"
	wait_for told "$1" "it is number"
}

told() {
	assert_contains "$(<"$WORK/$1.out")" "$2"
}

# The kernel's word for it, not the agent's.
kernel_says_frozen() {
	local controllers path cgroup=''

	while IFS=: read -r _ controllers path; do
		[[ $controllers != memory ]] || cgroup=/memory$path
		[[ $controllers ]] || cgroup=${cgroup:-$path}
	done <<<"$(<"/proc/$(<"$WORK/$1.pid")/cgroup")"
	kernel_has "/sys/fs/cgroup$cgroup" frozen "$2"
}

is_frozen() {
	kernel_says_frozen "$1" 1
}

is_running() {
	[[ -s $WORK/$1.pid ]] && kernel_says_frozen "$1" 0
}

finish() {
	kill "$(<"$WORK/$1.pid")"
}

events_of() {
	ballast show --json "$1" | json ".events[type=$2].message"
}
