# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# How a command line is read. Nothing here needs an agent.

load helpers

# refused MESSAGE WORD...
refused() {
	run -2 ballast "${@:2}"
	assert_contains "$output" "ballast: $1"
}

@test "options go before or after operands, with a space or an equals sign, and the last wins" {
	local snapshot=$ROOT/docs/examples/snapshot.json expected

	expected=$(ballast plan preempt --json "$snapshot")
	assert_equal "$(ballast plan preempt "$snapshot" --json)" "$expected"
	assert_equal "$(POSIXLY_CORRECT=1 ballast plan preempt - --json <"$snapshot")" "$expected"
	cp "$snapshot" ./--json
	assert_equal "$(ballast plan preempt --json -- --json)" "$expected"
	run -0 ballast plan power --layout=/none --layout="$ROOT/docs/examples/power.conf" --cap 2kW
	assert_matches "$output" 'Cap: +2'
}

@test "a value may look like an option, or be empty" {
	run -125 ballast run --priority -5 -- true
	refused '--mem: "--help"' run --mem --help true
	refused '--mem: ""' run --mem= 5M true
	refused 'unknown option -5 (see' show -5
	refused 'unexpected argument "-5"' status -- -5
}

@test "run leaves the command's options alone" {
	run -125 ballast run --mem 5M ls --help --nonsense
	run -125 ballast run -- --help
	refused 'run needs -- COMMAND...' run --mem 5M --
}

@test "an option is spelled in full, and a near miss gets a hint" {
	refused 'unknown option --prior (see ballast run --help)' run --prior 1 true
	refused 'unknown option --priorit; did you mean --priority?' run --priorit
	refused 'unknown option --jso=1; did you mean --json?' status --jso=1
	refused 'unknown option --memory=1G; did you mean --mem?' run --memory=1G true
	refused 'unknown option -json; did you mean --json?' status -json
	refused 'unknown option --hel (see ballast status --help)' status --hel
	refused 'unknown option --help=me (see' status --help=me
	refused 'unknown option -hv (see' status -hv
	refused '--json takes no value' status --json=yes
	refused '--mem needs a value' run --mem
}

@test "Slurm's spellings and times are read, and a bare number is never guessed at" {
	run -125 ballast run -c4 -J x -t 1-00:00:00 --pin --tasks-max 9 --mem-per-cpu 1G true
	run -125 ballast run --cpus-per-task 4 --job-name=x --time 01:30:00 true
	run -125 ballast run -t 0 --time 1h30m true
	refused '-t: 30 needs a unit: write 30m for minutes, as Slurm reads it, or 30s' run -t 30 true
	refused '-t: 30 needs a unit' update 1 -t30
	refused '--time: 30 needs a unit' submit --time 30 true
	refused '-c needs a value' run -c
	refused '--job-name: the name "7"' run --job-name 7 true
	refused 'unknown option --c (see' run --c 1 true
	refused 'unknown option --cpus-per-tas; did you mean --cpus-per-task?' run --cpus-per-tas 1 true
	refused '--tasks-max: 4194305 is not between' run --tasks-max 4194305 true
	refused '--mem-per-cpu: give either this or --mem' run --mem 1G --mem-per-cpu 1G true
}

@test "run says what a bare --time means, but only on a terminal" {
	run -125 ballast run --time 30 true
	assert_lacks "$output" seconds
	run -125 script -qec 'ballast run --time 30 true' /dev/null </dev/null
	assert_contains "$output" '--time 30 is 30 seconds; for minutes, as in Slurm, write 30m'
}

@test "completion offers the options that have a letter too" {
	# shellcheck source=/dev/null
	source "$ROOT/packaging/ballast.bash"
	# shellcheck disable=SC2034 # _ballast reads them
	COMP_WORDS=(ballast submit --cpus) COMP_CWORD=2
	_ballast ballast --cpus submit
	assert_equal "${COMPREPLY[*]}" '--cpus --cpus-per-task'
}

@test "--help and -h answer wherever they stand" {
	for words in 'show --help' 'show 1 2 -h --nonsense' 'cluster cap 5kW --help'; do
		# shellcheck disable=SC2086 # they are words
		run -0 ballast $words
		assert_matches "$output" '^Usage: ballast (show|cluster cap) '
	done
}

@test "restore's own program gets the options, and speaks as ballast" {
	mkdir -p prefix/bin prefix/libexec/ballast
	cp "$(command -v ballast)" prefix/bin
	run -1 prefix/bin/ballast restore --state-dir "$WORK/none"
	assert_contains "$output" 'ballast-restore is neither in'
	cp "$(command -v ballast-restore)" prefix/libexec/ballast
	run -2 prefix/bin/ballast restore --json --state-dir "$WORK/none"
	assert_equal "$output" "ballast: --state-dir: there is no $WORK/none (see ballast restore --help)"
}

@test "ballast starts without the libraries that only its other programs need" {
	run -0 ldd "$(command -v ballast)"
	assert_lacks "$output" libsystemd
	assert_lacks "$output" libcurl
	assert_lacks "$output" libsqlite
}
