# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What every host test loads. These run on your machine, so they enforce nothing, and they touch
# only their own files, ports and processes. See docs/internals/testing.md.

bats_require_minimum_version 1.5.0

ROOT=$(realpath "$BATS_TEST_DIRNAME/../..")
PATH=$ROOT/${BALLAST_BUILD:-build}:$ROOT/build/tests/system/programs:$PATH
export ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99:print_stacktrace=1

load ../system/assertions

# A file with a setup() or a teardown() of its own calls these from it.
set_up() {
	WORK=$(mktemp -d) WAIT_DIRECTORY=$BATS_TEST_TMPDIR STARTED=()
	chmod 755 "$WORK" # a program that root starts may become another user
	mkfifo "$WAIT_DIRECTORY/never"
	export BALLAST_RUN_DIR=$WORK/run # never the real agent's
	cd "$WORK" || return
}

clean_up() {
	local pid

	for pid in $(jobs -p); do
		[[ " ${STARTED[*]} " == *" $pid "* ]] || continue
		kill -KILL "$pid" 2>/dev/null || true
		wait "$pid" 2>/dev/null || true
	done
	rm -rf "$WORK"
}

# background PROGRAM...: the pid is in $!. It is killed after the test.
background() {
	"$@" <&0 3>&- &
	STARTED+=($!)
}

setup() {
	set_up
}

teardown() {
	clean_up
}
