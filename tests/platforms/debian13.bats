# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The newest compilers and libraries.

load userlands

@test "it builds on Debian 13 without a warning, needs no more than glibc 2.34, and the unit tests pass" {
	WERROR=1 "$ROOT/tools/build-for" debian13 all test-programs unit-programs
	output_matches 'GCC: \(Debian 14\.' readelf -p .comment "$ROOT/build/debian13/ballastd"
	needs_at_most GLIBC 2.34 "$ROOT"/build/debian13/ballast*
	unit_tests_pass debian13
}
