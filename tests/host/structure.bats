# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The linters of calls and of includes, on made-up trees.

load helpers

# source_file PATH LINE...: under user/.
source_file() {
	install -D -m 644 /dev/null "user/$1"
	printf '%s\n' "${@:2}" >"user/$1"
}

# compiled PATH LINE...: as make would.
compiled() {
	source_file "$@"
	mkdir -p "obj/user/${1%/*}"
	cc -O2 -g -D_FORTIFY_SOURCE=2 -ffunction-sections -fdata-sections -w -include stdio.h -include time.h \
		-c -o "obj/user/${1%.c}.o" "user/$1"
}

check_calls() {
	"$ROOT/tools/check-calls" obj
}

@test "a circle of calls is named with its files and symbols, through a table too" {
	compiled config/a.c 'int b(void); int a(void) { return b() + 1; }'
	compiled config/b.c 'extern int (*table)(void); int b(void) { return table() + 1; }'
	compiled apply/c.c 'static int c(void) { return 1; } int (*table)(void) = c;'
	compiled apply/outside.c 'int a(void); int outside(void) { return a() + 1; }'
	output_is '' check_calls

	compiled apply/c.c 'int a(void); int (*table)(void) = a;'
	run -1 check_calls
	assert_contains "$output" 'user/config/a.c -> user/config/b.c: b'
	assert_contains "$output" 'user/config/b.c -> user/apply/c.c: table'
	assert_contains "$output" 'user/apply/c.c -> user/config/a.c: a'
	assert_lacks "$output" outside
}

@test "two programs' symbols of one name make no circle" {
	compiled cli/a.c 'int b(void); int a(void) { return b() + 1; }'
	compiled cli/b.c 'int b(void) { return 1; }'
	compiled cluster/b.c 'int a(void); int b(void) { return a() + 1; }'
	compiled cluster/a.c 'int a(void) { return 1; }'
	output_is '' check_calls
}

@test "pure code may not reach a clock, a file, a socket, a process, a thread or systemd" {
	local folder call

	for folder in policy/power agent/control; do
		for call in 'time(0)' 'fopen("a", "r")' 'puts("a")' 'fputs("ab", stderr)' 'socket(1, 1, 0)' 'fork()' \
			'pthread_create(0, 0, 0, 0)' 'sd_booted()' 'json_load_file("a", 0, 0)'; do
			compiled $folder/rule.c "long rule(void) { return (long)$call; }"
			run -1 check_calls
			assert_matches "$output" "user/$folder/rule.c: rule -> (${call%(*}|stderr)"
		done
		rm -r "user/$folder"
	done
}

@test "pure code is followed into other files, function by function" {
	compiled base/host.c 'struct { long (*clock)(void); } host;'
	compiled base/util.c 'extern struct { long (*clock)(void); } host;' \
		'__attribute__((noinline)) static long hidden(void) { return time(0); }' \
		'long now(void) { return hidden() + 1; }' 'long through_host(void) { return host.clock(); }' \
		'long twice(long n) { return 2 * n; }' 'long xcalloc(void) { puts("out of memory"); abort(); }'
	compiled policy/rule.c 'long twice(long), xcalloc(void);' \
		'long rule(char *text) { return twice(strlen(text)) + xcalloc() + snprintf(text, 9, "%p", text); }'
	output_is '' check_calls

	compiled policy/late.c 'long now(void), through_host(void);' 'long late(void) { return now() + through_host(); }'
	run -1 check_calls
	assert_contains "$output" 'user/policy/late.c: late -> now -> hidden -> time'
	assert_contains "$output" 'user/policy/late.c: late -> through_host -> host'
}

@test "a file that has no object is not passed over" {
	compiled base/a.c 'int a;'
	source_file base/b.c 'int b;'
	run -1 check_calls
	assert_contains "$output" base/b.o
}

@test "each of the agent's layers includes only itself and those before it" {
	local layers=(core jobs sample enforce control loop sources report api) layer lines=() header

	for layer in "${layers[@]}"; do
		lines+=("#include \"agent/$layer/x.h\"")
		source_file "agent/$layer/x.c" "${lines[@]}" '#include "base/util.h"'
	done
	source_file agent/main.c "${lines[@]}" '#include "agent/agent.h"'
	output_is '' "$ROOT/tools/check-includes"

	for header in agent/control/x.h agent/agent.h agent/core/../api/x.h ../api/x.h cli/top.h; do
		source_file agent/enforce/y.h "#include \"$header\""
		run -1 "$ROOT/tools/check-includes"
		assert_contains "$output" "user/agent/enforce/y.h:1:#include \"$header\": user/agent/enforce may not"
	done
	rm user/agent/enforce/y.h

	source_file agent/misc/x.c ''
	run -1 "$ROOT/tools/check-includes"
	assert_contains "$output" "user/agent/misc/ is not one of the agent's layers"
}

@test "policy includes only the pure parts of base" {
	source_file policy/rule.c '#include "base/units.h"'
	output_is '' "$ROOT/tools/check-includes"
	source_file policy/rule.c '#include "base/clock.h"'
	run -1 "$ROOT/tools/check-includes"
}
