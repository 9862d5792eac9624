# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Which system tests `make test` and `make matrix` run.

load helpers

KERNELS=(5.10 6.1 6.12 backports)

# runs [--matrix]: a line "KERNEL GUEST: FILE" for each.
runs() {
	local kernel

	for kernel in "${KERNELS[@]}"; do
		"$ROOT/tools/system-test" --list --kernel "$kernel" "$@" >boots || return
		awk -F'\t' -v kernel="$kernel" '{ for (i = split($3, files, " "); i; i--) print kernel, $2 ":", files[i] }' boots
	done
}

# They need real runtimes, file systems or compilers, or fill the guest's memory again and again.
SLOW=(containers_systemd docker exempt_programs following_apptainer following_podman gpu_logins guard_cases io_mounts io_setups kubelet
	kills_everything limits map_sizes penalties probe_cases recording recording_service reload runtimes slow_jobs slurm_controller slurm_setup stalls usage
	gpu_faults meters packages rapl victims
	guide_cluster_budget guide_containers guide_gpu_server guide_install guide_login_node guide_slurm_node guide_troubleshooting)

@test "make test runs every file but the soak, the power cut, the portable tarball and the slow ones, and the core on every kernel" {
	local file kernel

	runs >planned
	runs --matrix >matrix
	for file in "$ROOT"/tests/system/*.bats; do
		file=$(basename "$file" .bats)
		if [[ " ${SLOW[*]} " == *" $file "* ]]; then
			grep -q ": $file$" matrix || fail "the matrix does not run $file"
		else
			[[ $file == @(soak|power_cut|portable) ]] || grep -q ": $file$" planned || fail "no guest runs $file"
		fi
	done
	for kernel in "${KERNELS[@]}"; do
		for file in measure memory preemption run; do
			grep -q "^$kernel .*: $file$" planned || fail "$file does not run on $kernel"
		done
	done
}

@test "the matrix has all of that, and preemption under systemd and on cgroup v1" {
	local file

	runs >planned
	runs --matrix >matrix
	run -1 grep -vxFf matrix planned
	for file in preemption victims; do
		grep -q "systemd: $file$" matrix
		grep -q "cgroup=v1: $file$" matrix
	done
}

@test "only the matrix has arm64 and other userlands, and Debian 13 gets every file that needs systemd" {
	local file kernel KERNELS=("${KERNELS[@]}" 6.1-arm64 6.12-arm64-16k)

	runs >planned
	run -1 grep -E 'arm64|userland' planned
	runs --matrix >matrix
	for kernel in 6.1-arm64 6.12-arm64-16k; do
		assert_equal "$(sed -n "s/^$kernel plain: //p" matrix | sort | xargs)" 'gpu_isolation gpus measure memory preemption restart run'
	done
	grep -qx '5.10 systemd userland=debian11: portable' matrix
	while read -r file; do
		grep -qx "6.12 systemd userland=debian13: $file" matrix || fail "$file does not run on Debian 13"
	done < <(sed -n 's/.* systemd: //p' matrix)
}

@test "a kernel of your own gets every file but the soak" {
	output_matches logins "$ROOT/tools/system-test" --list --kernel ./bzImage
	output_lacks soak "$ROOT/tools/system-test" --list --kernel ./bzImage
}

# A checkout whose three guests print what the files of their names hold.
make_up_guests() {
	install -D -t tools "$ROOT/tools/test"
	install -D /dev/stdin tools/guest/kernel <<<$'#!/bin/sh\necho .'
	install /dev/stdin tools/system-test <<-'END'
		#!/bin/sh
		[ "$1" != --list ] || exec printf '%s\tplain\t%s\n' 1 short 30 long 4 middle
		echo "$5" >>booted
		exec cat "$5"
	END
	echo 6.1.0 >release
	echo 'ok 1 fine' | tee short middle >long
}

@test "the longest guest goes first, one that fails or dies fails the run, and only those are resumed" {
	make_up_guests
	export BALLAST_ONLY=plain BALLAST_GUESTS=1 BALLAST_RESUME=''
	echo 'not ok 1 broken' >long
	rm short
	run -1 tools/test matrix 6.1
	file_is booted $'long\nmiddle\nshort'
	assert_contains "$output" '1 passed, 2 failed'
	grep -qx 'not ok 1 broken' build/test-results/matrix/6.1-plain-long.tap

	rm booted
	cp middle long
	cp middle short
	BALLAST_RESUME=1 run -0 tools/test matrix 6.1
	file_is booted $'long\nshort'
	assert_contains "$output" '3 passed, 0 failed'
}

@test "a word that is not one of the three make targets runs no test" {
	make_up_guests
	BALLAST_ONLY=plain run -2 tools/test --help 6.1
	assert_contains "$output" 'check|test|matrix'
	test ! -e booted
}
