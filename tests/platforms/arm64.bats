# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# On arm64 a char has no sign, and floating point rounds differently. Debian has no kernel with 64K pages,
# which Grace's systems prefer, so the emulator of single programs shows them that size.

load ../host/helpers

@test "it builds for arm64 without a warning, and the unit tests pass there with 64K pages" {
	local emulator source

	emulator=(qemu-aarch64 -p 65536 -L "$("$ROOT/tools/guest/userland" arm64)")
	cd "$ROOT"
	WERROR=1 tools/build-for arm64 all test-programs unit-programs
	output_is 65536 "${emulator[@]}" "${emulator[-1]}/usr/bin/getconf" PAGESIZE
	for source in tests/unit/test_*.c tests/agent/test_recorded.c; do
		run -0 "${emulator[@]}" "build/arm64/${source%.c}"
	done
}
