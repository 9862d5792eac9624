# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Hook runs a site's script for each event. Under systemd the agent is in its packaged unit.
# guest: systemd kernels=6.12
# guest: plain kernels=6.1 matrix
# guest: systemd kernels=5.10 matrix
# shellcheck disable=SC2016 # single quotes hold commands for another shell

load helpers
load service

# hook LINE...: writes the script.
hook() {
	printf '%s\n' '#!/bin/bash' "$@" | install /dev/stdin "$WORK/the \$hook"
}

HOOK="Hook=\"$WORK/the \$hook\""

hook_has() {
	assert_equal "$(ballast status --json | json "hook.$1")" "$2"
}

teardown() {
	remove_service
	rm -rf /var/spool/stand-in{,-sendmail}
	clean_up
}

@test "a hook is unprivileged, and can send mail and call curl" {
	# As Postfix's: it is set-group-ID, lists the network's interfaces, and writes to a spool.
	install -d -m 730 -g mail /var/spool/stand-in
	install -m 2755 -g mail /usr/bin/tee /var/spool/stand-in-sendmail
	printf '%s\n' '#!/bin/bash' 'printf "HTTP/1.0 204 No Content\r\n\r\n"' "cat >>$WORK/posted" |
		install /dev/stdin "$WORK/chat"
	background systemd-socket-activate --listen 127.0.0.1:8099 --accept --inetd "$WORK/chat" 2>"$WORK/chat.log"
	wait_for grep -q Listening "$WORK/chat.log"
	hook 'set -e' '[[ $BALLAST_EVENT == end && $BALLAST_MESSAGE == *\$* ]] || exit 0' \
		'event=$(cat)' 'hostname -I' \
		"grep -E '^(Uid|CapEff)' /proc/self/status >$WORK/identity" \
		'/var/spool/stand-in-sendmail "/var/spool/stand-in/$BALLAST_USER" <<<"$event"' \
		'curl -fsS --noproxy "*" --data-binary "$event" http://127.0.0.1:8099/'
	start_service "$HOOK" HookUser=bob
	as_user alice ballast run --name '$(x) "y"' -- true
	wait_for grep -q '"type":"end"' "$WORK/posted"
	assert_equal "$(json type uid </var/spool/stand-in/alice | xargs)" 'end 2001'
	assert_contains "$(json message </var/spool/stand-in/alice)" '$(x) "y"'
	assert_matches "$(<"$WORK/identity")" $'Uid:(\t2002){4}\nCapEff:\t0+$'
	wait_for hook_has queued 0
	hook_has failures 0
}

@test "a hook that hangs is killed with its children, and the last events are not lost" {
	hook "echo \$BALLAST_MESSAGE >>$WORK/seen" '[[ $BALLAST_MESSAGE == *ready* ]] || exit 0' 'PATH+=:/run/guest/bin' \
		"setsid -f workload ready $WORK/daemon sleep forever" "exec workload ready $WORK/main sleep forever"
	start_service "$HOOK" HookTimeout=3s
	wait_for test -s "$WORK/daemon" -a -s "$WORK/main"
	assert_equal "$(stat -c %U "$WORK/seen")" nobody
	wait_for hook_has failures 1
	is_gone "$(<"$WORK/daemon")"
	is_gone "$(<"$WORK/main")"
	assert_contains "$(ballast status)" 'still ran after 3'
	if has_systemd; then systemctl stop ballastd; else stop_agent; fi
	wait_for grep -q 'ballastd stops' "$WORK/seen"
}
