# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The real Apptainer, which leaves its job's cgroup when it is given a limit.
# guest: systemd kernels=6.12 matrix
# make: apptainer

load helpers
load containers

teardown() {
	clean_up_containers
}

# start_contained [OPTION]...: in alice's job "job", which has 150M.
start_contained() {
	rm -f "$WORK/ready"
	background in_login alice ballast run --name job --mem 150M -- /run/apptainer/bin/apptainer exec "$@" \
		--bind "$WORK" "$ROOTFS" workload ready "$WORK/ready" await "$WORK/go" hold 300M sleep forever &>"$WORK/job.out"
	wait_for -t 60 test -s "$WORK/ready" || fail "$(<"$WORK/job.out")"
}

@test "Apptainer stays in its job, and with a limit of its own is followed" {
	make_rootfs
	mkdir -p /run/apptainer
	mount --bind /ballast/build/runtimes/apptainer /run/apptainer
	start_agent FollowProcesses=yes

	start_contained
	grep -q '/ballast-.*/step_0' "/proc/$(<"$WORK/ready")/cgroup"
	ballast cancel job

	start_contained --memory 1G
	box=/sys/fs/cgroup$(cut -d: -f3 "/proc/$(<"$WORK/ready")/cgroup")
	assert_matches "$box" 'user@2001.service/.*apptainer-'
	wait_for kernel_has "$box" memory.max $((150 << 20))
	: >"$WORK/go"
	wait_for job_has job state oom
	is_gone "$(<"$WORK/ready")"
}
