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

@test "make test runs every file but the soak, and the core on every kernel" {
	local file kernel

	runs >planned
	for file in "$ROOT"/tests/system/*.bats; do
		file=$(basename "$file" .bats)
		[[ $file == soak ]] || grep -q ": $file$" planned || fail "no guest runs $file"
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

@test "a kernel of your own gets every file but the soak" {
	output_matches logins "$ROOT/tools/system-test" --list --kernel ./bzImage
	output_lacks soak "$ROOT/tools/system-test" --list --kernel ./bzImage
}
