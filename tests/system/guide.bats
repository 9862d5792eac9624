# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Types the commands of docs/guides/lab-server.md, in logins that logind ends, beside the packaged unit.
# guest: systemd kernels=6.12 cpus=4 memory=8192
# shellcheck disable=SC2016 # single quotes hold commands for another shell

load helpers
load service

export TEST_SECONDS=300
GUIDE=/ballast/docs/guides/lab-server.md

# Not every guest's userland has useradd.
add_carol() {
	echo 'carol:*:2003:2003::/home/carol:/bin/bash' >>/etc/passwd
	echo 'carol:*:2003:' >>/etc/group
	install -d -o carol -g carol /home/carol
}

prepare_logins() {
	mkdir -p /run/systemd/logind.conf.d
	printf '[Login]\nKillUserProcesses=yes\nUserStopDelaySec=0\n' >/run/systemd/logind.conf.d/kill.conf
	# A user's own systemd takes seconds to start here, and no job depends on it.
	mkdir /run/systemd/system/user@.service.d
	printf '[Service]\nType=simple\nPAMName=\nExecStart=\nExecStart=sleep infinity\n' \
		>/run/systemd/system/user@.service.d/light.conf
}

# program USER NAME LINE...: one of the people's own, which the guide only names.
program() {
	printf '%s\n' '#!/bin/bash' "${@:3}" | install -o "$1" /dev/stdin "/home/$1/$2"
}

make_programs() {
	local night="/run/guest/bin/workload await $WORK/morning"

	program alice train 'echo "training for $2 epochs on $OMP_NUM_THREADS threads"' "$night" 'echo saved model.bin'
	program bob simulate "$night" 'if [[ $2 == 4 && ! -e tried ]]; then' ': >tried' \
		'echo "simulate: the licence server did not answer" >&2' 'exit 1' 'fi' 'echo "$2"'
	program bob summarize 'echo "$(cat result-*.txt | wc -l) of 6 results"'
	program carol align 'echo "aligned on $2 threads"'
	program carol plot 'echo wrote figure.pdf'
}

setup() {
	add_carol
	prepare_logins
	install_service "$(</ballast/packaging/ballast.conf)"
	systemctl start ballastd systemd-logind
	make_programs
}

teardown() {
	remove_service
	systemctl stop user.slice systemd-logind
	clean_up
}

# A regex for each line: its words in order, with any others between, since a narrow terminal leaves
# columns out. The guide's ids, from 100 up, and its figures with a unit or a fraction may be any.
as_patterns() {
	sed -E '/^ *$/d; s/\b[0-9]+(\.[0-9]+( |$)|(\.[0-9]+|m[0-9]+)?[sMG]\b|%( |$))/ /g; s/[][().*+?^$|{}\\]/\\&/g
		s/\b1[0-9][0-9](\b|(_))/[0-9]+\2/g; s/^ +| +$//g; s/ +/ (.* )?/g; s/.*/(^| )&( |$)/'
}

# printed_as_shown PRINTED SHOWN: each line that the guide shows was printed, in that order. Several
# may be parts of one, which a terminal wraps.
printed_as_shown() {
	local pattern line=''

	while read -r pattern; do
		until [[ $line =~ $pattern ]]; do
			read -ru 5 line || fail "the guide shows /$pattern/, which was not printed" || return
		done
	done < <(as_patterns <<<"$2") 5<<<"$1"
}

# Through PAM, from outside any session. The process that it leaves behind proves that logind kills.
log_in() {
	local printed

	printf '%s\n' 'set -e' 'exec 2>&1 </dev/null' "nohup sleep 999 &>/dev/null & echo \$! >$WORK/$1.stray" "$2" >"$WORK/typed"
	capture systemd-run --quiet --wait --pipe --collect -p KillMode=process runuser --login "$1" --command ". $WORK/typed"
	echo "$printed"
	printed_as_shown "$printed" "$3"
	wait_for is_gone "$(<"$WORK/$1.stray")"
}

# follow HEADING: that part of the guide. A file that `cat` shows is made first, unless a job makes it.
follow() {
	local line user='' typed='' shown='' file='' logins=0 lines

	mapfile -t lines < <(sed -n "/^## $1\$/,/^## /p" "$GUIDE")
	for line in "${lines[@]}"; do
		if [[ $line =~ ^\ {4}root#\ (.*) ]]; then
			bash -ec "${BASH_REMATCH[1]}"
			logins=$((logins + 1))
		elif [[ $line =~ ^\ {4}([a-z]+)\$\ (.*) ]]; then
			user=${BASH_REMATCH[1]} line=${BASH_REMATCH[2]} file=''
			typed+=${line//103_/${SWEEP:-}_}$'\n'
			[[ $line != cat\ *.s* ]] || file=/home/$user/${line#cat }
			if [[ $line == exit ]]; then
				log_in "$user" "$typed" "$shown"
				typed='' shown='' logins=$((logins + 1))
			fi
		elif [[ $line == '    '* && $file ]]; then
			echo "${line:4}" >>"$file"
		elif [[ $line == '    '* ]]; then
			shown+=${line:4}$'\n'
		fi
	done
	[[ ! $typed$shown ]] || fail "a login in \"$1\" does not end with exit"
	((logins)) || fail "the guide has no commands under \"$1\""
}

@test "three people get through the night as the guide says" {
	follow 'Once, as the administrator'
	follow 'The evening'

	wait_for output_is '' loginctl list-sessions --no-legend
	SWEEP=$(job_field sweep array_job_id)
	for job in train "$SWEEP"_{1,2}; do
		wait_for job_has "$job" state running
	done
	job_has train suspensions 1
	job_has summary state waiting
	job_has align state waiting
	: >"$WORK/morning"

	follow 'The morning'
	assert_equal "$(stat -c %U "/home/alice/ballast-$(job_field train id).out")" alice
}
