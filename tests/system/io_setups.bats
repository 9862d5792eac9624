# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Bytes and waiting where there are no pressure files, and under the packaged unit.
# guest: plain append=psi=0 kernels=5.10,6.12 matrix
# guest: plain cgroup=v1 kernels=6.1 matrix
# guest: systemd kernels=6.12 matrix

load helpers
load io
load service

teardown() {
	remove_service
	clean_up
}

@test "a job has its bytes, and its waits if the kernel counts them" {
	local waits='^null.null.null$'

	if ! is_v1 && [[ $(</proc/cmdline) != *psi=0* ]]; then
		waits='^0\.[0-9]*[1-9]'
	fi
	warm_programs
	start_service
	ballast run --name copy -- taskset -c 1 sh -c "workload fork 1 burn 100ms meet 2
		dd if=$DISK of=$OUT/file bs=1M count=4 iflag=direct status=none"
	rm "$OUT/file"
	has_moved copy '4 * MIB' '4 * MIB'
	assert_matches "$(job_field copy cpu_wait_seconds memory_wait_seconds io_wait_seconds)" "$waits"
}
