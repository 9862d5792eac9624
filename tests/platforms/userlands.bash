# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

load ../host/helpers
load ../host/libraries

# unit_tests_pass NAME: each runs on this machine, with the libraries of the userland that built it.
unit_tests_pass() {
	local libraries source

	libraries=$("$ROOT/tools/guest/userland" "$1")/usr/lib/x86_64-linux-gnu
	libraries+=:${libraries/\/usr\/lib\/x86_64/\/lib\/x86_64}
	cd "$ROOT" || return
	for source in tests/{unit,agent}/test_*.c; do
		run -0 "${libraries#*:}/ld-linux-x86-64.so.2" --library-path "$libraries" "build/$1/${source%.c}"
	done
}
