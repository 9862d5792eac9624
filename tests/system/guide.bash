# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Follows a page of docs/guides in the guest: writes its files, types its commands in real logins, and
# compares what they print with what the page shows. `load guide` after `load helpers`.
#
#   prepare_guest                         in setup(); clean_up_guide in teardown()
#   start_installed_agent
#   read_guide login-node
#   follow '3. Enforce the limits'        then check the kernel's state
#   follow '4. See what a user sees' 137  the statuses of the commands that are meant to fail
#
# With BALLAST_TEST_TRANSCRIPT=1 a test prints the real output, to paste into the page, and carries on
# past a difference before it fails. tests/host/guides.bats checks that every section is followed.
# shellcheck disable=SC2016 # single quotes hold commands for another shell

load service
load guide_page

export TEST_SECONDS=300
SHELLS=$WORK/shells
SYSTEM_PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

# A reader types these again if the agent has yet to catch up, and so does the test.
QUERIES='^(ballast (status|doctor|jobs|show|gpus|users|history|report|events|power$|cluster status)|journalctl|systemctl show|cat )'

# Texts of the page, each with what the guest needs in its place.
declare -gA IN_GUEST=()

# Not every guest's userland has useradd.
add_carol() {
	[[ $(</etc/passwd) != *$'\ncarol:'* ]] || return 0
	echo 'carol:*:2003:2003::/home/carol:/bin/bash' >>/etc/passwd
	echo 'carol:*:2003:' >>/etc/group
}

# Empty homes, and a logind that kills what a login leaves behind.
prepare_guest() {
	add_carol
	mount -t tmpfs -o mode=755 homes /home
	mkdir -p /home/{alice,bob,carol} /run/systemd/{logind.conf.d,system/user@.service.d}
	for user in alice bob carol; do
		chown $user: /home/$user
	done
	printf '[Login]\nKillUserProcesses=yes\nUserStopDelaySec=0\n' >/run/systemd/logind.conf.d/kill.conf
	# A user's own systemd takes seconds to start here, and no job depends on it.
	printf '[Service]\nType=simple\nPAMName=\nExecStart=\nExecStart=sleep infinity\n' \
		>/run/systemd/system/user@.service.d/light.conf
	mkdir -m 777 "$SHELLS"
	echo 'exec 7<>"$shell.in" 8<>"$shell.status"
		while read -rd "" -u 7 command; do
			eval "$command" </dev/null &>"$shell.out" 7>&- 8>&-
			echo $? >&8
		done' >"$SHELLS/loop"
	declare -gA SHELL_PIDS=()
}

# As the package leaves it. guide_install.bats has the real package.
start_installed_agent() {
	install_service "$(</ballast/packaging/ballast.conf)"
	cp -R /run/guest/bin/slurm-stand-ins /usr/libexec/ballast
	mkdir /etc/ballast/conf.d
	systemctl start ballastd systemd-logind
}

# program USER NAME LINE...: one of the people's own, which the guide only names.
program() {
	printf '%s\n' '#!/bin/bash' 'PATH+=:/run/guest/bin' "${@:3}" | install -o "$1" /dev/stdin "/home/$1/$2"
}

# Root's starts in the test's directory. A user's comes through PAM, from outside any session.
open_shell() {
	local loop="shell=$SHELLS/$1; . $SHELLS/loop"

	[[ -p $SHELLS/$1.in ]] || mkfifo -m 666 "$SHELLS/$1".{in,status}
	if [[ $1 == root ]]; then
		background env -i HOME=/root PATH=$SYSTEM_PATH bash -c "$loop" &>>"$SHELLS/log"
	else
		background systemd-run --quiet --wait --collect -p KillMode=process runuser --login "$1" --command "$loop" \
			&>>"$SHELLS/log"
	fi
	SHELL_PIDS[$1]=$!
}

# type_as USER COMMAND: sets $status, and leaves the output in $SHELLS/USER.out. The shell stays until "exit".
type_as() {
	local commands statuses

	[[ ${SHELL_PIDS[$1]:-} ]] || open_shell "$1"
	exec {commands}<>"$SHELLS/$1.in" {statuses}<>"$SHELLS/$1.status"
	printf '%s\0' "$2" >&"$commands"
	if [[ $2 == exit ]]; then
		wait "${SHELL_PIDS[$1]}" && status=0 || status=$?
		SHELL_PIDS[$1]=''
	else
		read -rt "$TEST_SECONDS" -u "$statuses" status || status='no status'
	fi
	exec {commands}>&- {statuses}>&-
}

# answers_as_shown USER COMMAND SHOWN
answers_as_shown() {
	type_as "$1" "$2"
	printf '%s> %s\n%s\n' "$1" "$2" "$(<"$SHELLS/$1.out")"
	[[ ! $3 ]] || printed_as_shown "$3" "$SHELLS/$1.out"
}

type_command() {
	# The page shows a user's script with cat.
	[[ $2 != cat\ *.@(sh|sbatch) ]] || printf %s "$3" >"/home/$1/${2#cat }"
	if [[ ${BALLAST_TEST_TRANSCRIPT:-} ]]; then
		transcribe "$@"
	elif [[ $2 =~ $QUERIES ]]; then
		wait_for -t 60 answers_as_shown "$@"
	else
		answers_as_shown "$@"
	fi
}

transcribe() {
	local deadline=$SECONDS

	if [[ $2 =~ $QUERIES ]]; then
		deadline=$((SECONDS + 25))
		[[ $3 ]] || pause 2 # the page shows nothing yet that could be waited for
	fi
	until answers_as_shown "$@" >"$SHELLS/transcript"; do
		((SECONDS < deadline)) || { DIFFERS=1 && break; }
	done
	[[ $status == 0 ]] || echo "(status $status)" >>"$SHELLS/transcript"
	sed 's/^/#     /' "$SHELLS/transcript" >&3
}

# type_step STEP
type_step() {
	local texts=("${STEP_TEXTS[$1]}" "${STEP_LINES[$1]}") from

	for from in "${!IN_GUEST[@]}"; do
		texts=("${texts[@]//"$from"/"${IN_GUEST[$from]}"}")
	done
	type_command "${STEP_USERS[$1]}" "${texts[@]}"
}

# follow HEADING [STATUS]...: the steps from there to the next heading of any level.
follow() {
	local heading=$1 step user text status found=''

	shift
	for step in "${!STEP_HEADINGS[@]}"; do
		[[ ${STEP_HEADINGS[step]} == "$heading" ]] || continue
		user=${STEP_USERS[step]} text=${STEP_TEXTS[step]} found=1
		if [[ $user == file ]]; then
			printf '# %s\n%s' "$text" "${STEP_LINES[step]}" >"$text"
		elif is_exception "$step"; then
			continue
		elif [[ $user == build ]]; then
			grep -qxF "$text" "$WORK/typed-on-host" || fail "guide-build has not run: $text"
		else
			type_step "$step"
			[[ $status != 0 ]] || continue
			[[ $status == "${1:-}" ]] || fail "status $status from: $text"$'\n'"$(<"$SHELLS/$user.out")"
			shift
		fi
	done
	[[ $found ]] || fail "$GUIDE.md has no steps under \"$heading\""
	((!$#)) || fail "no command under \"$heading\" failed with status $1"
}

clean_up_guide() {
	cd /
	systemctl stop user.slice systemd-logind
	remove_service
	rm -rf /run/systemd/{logind.conf.d,system/user@.service.d,system.control}
	clean_up || return
	[[ ! ${DIFFERS:-} ]] || fail 'the output differs from what the guide shows'
}
