# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# A command that fails satisfies no check: the helpers refuse it, or else the linter does.

load helpers
load ../system/figures

half_done() {
	echo 'some output'
	return 3
}

@test "what a failed command leaves behind satisfies no assertion" {
	local nothing=''

	run -1 assert_lacks "$nothing" secret
	run -1 assert_equal "$nothing" "$nothing"
	run -1 assert_contains text "$nothing"
	run -1 assert_matches text "$nothing"
	run -1 assert_matches "$nothing" '^[a-z]*$'
	run -1 assert_between 5 "$nothing" 9
	run -1 assert_between 5 "$nothing + 1" 9
	run -1 assert_near 5 "$nothing" 10
	run -1 hundredths "$nothing"
	run -1 is_gone "$nothing"
	run -1 is_alive "$nothing"
}

@test "a check of a command's output also checks its status" {
	output_lacks secret echo public
	output_lacks secret true
	output_is '' true
	run -1 output_lacks secret echo top secret
	run -1 output_is '' echo something
	run -1 output_is '' false
	run -1 output_matches some half_done
	run -1 output_lacks secret half_done
	assert_contains "$output" 'status 3 from: half_done'
}

@test "the linter refuses each shape that hides a failure, and passes the sound ones" {
	local line

	while read -r line; do
		printf '\t%s\n' "$line" >one.bats
		run -1 "$ROOT/tools/check-assertions" one.bats
		assert_contains "$output" "one.bats:1:	$line"
	done <"$BATS_TEST_DIRNAME/unsound-checks.txt"
	"$ROOT/tools/check-assertions" "$BATS_TEST_FILENAME"
	run -2 "$ROOT/tools/check-assertions" absent.bats
}
