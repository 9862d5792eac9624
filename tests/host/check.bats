# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# ballastd --check and doctor on a file of settings. tests/unit/test_review.c has each kind of mistake.
# shellcheck disable=SC2154 # run sets stderr and stderr_lines

load helpers

setup() {
	set_up
	cp "$(command -v ballastd)" .
}

check() {
	local as_nobody=()

	((EUID)) || as_nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)
	"${as_nobody[@]}" ./ballastd --check --config "$@"
}

@test "a good file passes with no privileges, and nothing is made" {
	printf '\xef\xbb\xbfgovernor=load\r\n[queue gpu]\r\nMaxTime=1h\r\n' >good.conf
	chmod 777 .
	run -0 --separate-stderr check good.conf --state-dir state
	assert_equal "$output|$stderr" 'good.conf has no mistakes.|'
	assert_equal "$(echo *)" 'ballastd good.conf'
}

@test "each mistake is one line that begins with its place, and a warning fails nothing" {
	mkdir conf.d
	printf '%s\n' Goverour=load 'Include conf.d/*.conf' MetricsListen=nowhere >bad.conf
	printf '%s\n' '[queue gpu]' $'Action=\e[2Jkill' >conf.d/gpu.conf
	run -2 --separate-stderr check bad.conf
	assert_equal "${#stderr_lines[@]}" 3
	assert_matches "${stderr_lines[0]}" '^bad.conf:1: .*Governor$'
	assert_matches "${stderr_lines[1]}" '^conf.d/gpu.conf:2: Action: "\\x1b\[2Jkill"'
	assert_matches "${stderr_lines[2]}" '^bad.conf:3: MetricsListen'
	echo '[group roto] Exempt=yes' >odd.conf
	run -0 --separate-stderr check odd.conf
	assert_matches "$stderr" '^odd.conf:1: warning: there is no group "roto".*did you mean root\?$'
}

@test "what cannot be read is a mistake, and never taken for empty" {
	run -2 check absent.conf
	assert_contains "$output" 'cannot read absent.conf'
	mkdir -m 0 closed
	echo 'Include closed/*.conf' >a.conf
	run -2 check a.conf
	assert_contains "$output" 'a.conf:1: cannot list closed/: Permission denied'
	chmod 700 closed
	run -2 check ballastd
	assert_equal "${#lines[@]}" 1
}

@test "doctor names every mistake and warning too" {
	printf '%s\n' Goverour=load MetricsListen=nowhere '[group roto]' >bad.conf
	run -1 ballast doctor --config bad.conf
	assert_matches "$output" 'failed +settings +bad.conf:1: .*failed +settings +bad.conf:2: .*warning +settings +bad.conf:3: '
}

@test "reload tells what to do about an agent that is too old to answer it" {
	echo 'the agent knows no request "reload"' >reload.invalid
	echo '{}' >events.json
	background replay-agent . >/dev/null
	wait_for ballast events
	run -1 ballast reload
	assert_matches "$output" 'nothing was reloaded.*systemctl restart ballastd.*SIGHUP'
}
