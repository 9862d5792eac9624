# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Checks that say what they saw, and waiting for one to hold.

fail() {
	echo "$*" >&2
	return 1
}

# assert_equal ACTUAL EXPECTED
assert_equal() {
	[[ $1 == "$2" ]] || fail "expected \"$2\", got \"$1\""
}

# assert_contains TEXT PART
assert_contains() {
	[[ $1 == *"$2"* ]] || fail "expected \"$2\" in:"$'\n'"$1"
}

assert_lacks() {
	[[ $1 != *"$2"* ]] || fail "did not expect \"$2\" in:"$'\n'"$1"
}

# assert_matches TEXT REGEX
assert_matches() {
	[[ $1 =~ $2 ]] || fail "expected a match for /$2/ in:"$'\n'"$1"
}

# assert_between INTEGER LOW HIGH: the bounds may be arithmetic, as in "190 << 20".
assert_between() {
	if [[ ! $1 =~ ^-?[0-9]+$ ]] || (($1 < ($2) || $1 > ($3))); then
		fail "expected $(($2)) to $(($3)), got \"$1\""
	fi
}

# file_is FILE TEXT: wait_for file_is "$cgroup/cgroup.freeze" 1
file_is() {
	# Reading a missing file with $(<...) would end the shell, and so the wait.
	[[ -e $1 ]] || fail "there is no $1" || return
	assert_equal "$(<"$1")" "$2"
}

# A zombie is gone too.
is_gone() {
	local stat

	! read -r stat 2>/dev/null <"/proc/$1/stat" || [[ ${stat##*) } == Z* ]]
}

is_alive() {
	! is_gone "$1"
}

# pause SECONDS: sleep, with no process.
pause() {
	read -rt "$1" <>"${WAIT_DIRECTORY:-/run/guest}/never" || true
}

# wait_for [-t SECONDS] COMMAND...: runs it until it succeeds, for 30 s at most. Its arguments are
# expanded only once, so a condition that holds a $(...) belongs in a function.
wait_for() {
	local wait_seconds=30 wait_start=$SECONDS
	local wait_output=${WAIT_DIRECTORY:-/run/guest}/wait.$BASHPID.${#FUNCNAME[@]}

	if [[ $1 == -t ]]; then
		wait_seconds=$2
		shift 2
	fi
	until "$@" &>"$wait_output"; do
		if ((SECONDS - wait_start > wait_seconds)); then
			fail "waited $wait_seconds s for: $*"$'\n'"$(<"$wait_output")"
			return
		fi
		pause 0.05
	done
}

# output_matches REGEX COMMAND...: wait_for output_matches running ballast jobs
output_matches() {
	assert_matches "$("${@:2}")" "$1"
}
