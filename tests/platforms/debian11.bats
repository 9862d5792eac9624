# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The oldest system that ballast builds on: glibc 2.31, gcc 10, and the libraries of their time.

load userlands

@test "Debian 11's own libbpf and clang are refused at once, with the remedies" {
	run -2 "$ROOT/tools/build-for" debian11 --always-make LIBBPF= CLANG=clang all
	assert_matches "$output" "libbpf 1.0 or later, and this system's is older than 0.6.*git clone"
	assert_matches "$output" 'clang 12 or later .* clang is 11.*make CLANG=clang-13'
	assert_lacks "$output" error:
}

@test "with those remedies it builds there without a warning, and the unit tests pass" {
	WERROR=1 "$ROOT/tools/build-for" debian11 all test-programs unit-programs
	output_matches 'GCC: \(Debian 10\.' readelf -p .comment "$ROOT/build/debian11/ballastd"
	unit_tests_pass debian11
}
