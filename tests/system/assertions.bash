# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Checks that say what they saw, and waiting for one to hold.

fail() {
	echo "$*" >&2
	return 1
}

# A $(...) that fails leaves an empty argument and no other trace, so nothing empty may satisfy a check.
is_given() {
	[[ $1 ]] || fail "${FUNCNAME[1]} got an empty text: a command failed, or this needs output_is"
}

# assert_equal ACTUAL EXPECTED
assert_equal() {
	is_given "$2" || return
	[[ $1 == "$2" ]] || fail "expected \"$2\", got \"$1\""
}

# assert_contains TEXT PART
assert_contains() {
	is_given "$2" || return
	[[ $1 == *"$2"* ]] || fail "expected \"$2\" in:"$'\n'"$1"
}

# assert_lacks TEXT PART: for a command, use output_lacks.
assert_lacks() {
	is_given "$1" || return
	[[ $1 != *"$2"* ]] || fail "did not expect \"$2\" in:"$'\n'"$1"
}

# assert_matches TEXT REGEX
assert_matches() {
	is_given "$2" || return
	[[ $1 && $1 =~ $2 ]] || fail "expected a match for /$2/ in:"$'\n'"$1"
}

# assert_between INTEGER LOW HIGH: the bounds may be arithmetic, as in "190 << 20".
assert_between() {
	# A bound with a missing first term, as in " + 1", is still arithmetic.
	[[ $1 =~ ^-?[0-9]+$ && $2 != ' '* && $3 != ' '* ]] && (($1 >= ($2) && $1 <= ($3))) && return
	fail "expected $2 to $3, got \"$1\""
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

	is_given "$1" || return
	! read -r stat 2>/dev/null <"/proc/$1/stat" || [[ ${stat##*) } == Z* ]]
}

is_alive() {
	local stat

	read -r stat 2>/dev/null <"/proc/${1:-none}/stat" && [[ ${stat##*) } != Z* ]]
}

# is_stopped PID: every thread of it.
is_stopped() {
	local file stat

	for file in "/proc/${1:-none}"/task/*/stat; do
		read -r stat 2>/dev/null <"$file" && [[ ${stat##*) } == T* ]] || return
	done
}

# pause SECONDS: sleep, with no process. Before bash 5.2, read waits forever if its time runs out
# just before it blocks.
pause() {
	if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] < 502)); then
		sleep "$1"
	else
		read -rt "$1" <>"${WAIT_DIRECTORY:-/run/guest}/never" || true
	fi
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

# capture COMMAND...: sets $printed, which the caller declares. The command must succeed.
capture() {
	printed=$("$@") || fail "status $? from: $*"$'\n'"$printed"
}

# output_matches REGEX COMMAND...: wait_for output_matches running ballast jobs
output_matches() {
	local printed

	capture "${@:2}" && assert_matches "$printed" "$1"
}

# output_is TEXT COMMAND...: the one way to expect no output.
output_is() {
	local printed

	capture "${@:2}" || return
	[[ $printed == "$1" ]] || fail "expected \"$1\", got \"$printed\""
}

# output_lacks PART COMMAND...
output_lacks() {
	local printed

	capture "${@:2}" || return
	[[ ! $printed ]] || assert_lacks "$printed" "$1"
}
