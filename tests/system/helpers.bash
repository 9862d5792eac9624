# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What every system test loads. docs/internals/testing.md lists it all.
# Starting a program takes 20 ms under emulation, so these use the shell's builtins where they can.

if [[ ! -d /run/guest ]]; then
	echo "system tests change cgroups and kill processes: run them with tools/system-test" >&2
	exit 1
fi
bats_require_minimum_version 1.5.0

WORK=/run/test # writable by everyone, and emptied after each test
AGENT_CONFIG=$WORK/ballast.conf
AGENT_LOG=$WORK/agent.log

load assertions
load cgroups
load cleanup

# as_user USER COMMAND...: alice (uid 2001) and bob (2002) are ordinary users.
as_user() {
	HOME=/home/$1 USER=$1 setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"
}

# background COMMAND...: the pid is in $!. bats would wait for whatever holds its descriptor 3.
# Until it has run its program, the child may lose a SIGTERM; so wait for a sign of it, or use SIGKILL.
background() {
	"$@" 3>&- &
}

# write_config [LINE]...
write_config() {
	printf '%s\n' "$@" >"$AGENT_CONFIG"
}

# start_agent [--OPTION]... [LINE]...: returns once it is ready. With no lines, the settings stay.
start_agent() {
	AGENT_OPTIONS=()
	while [[ ${1:-} == --* ]]; do
		AGENT_OPTIONS+=("$1")
		shift
	done
	if (($#)) || [[ ! -f $AGENT_CONFIG ]]; then
		write_config "$@"
	fi
	: >"$WORK/starting"
	ballastd --config "$AGENT_CONFIG" "${AGENT_OPTIONS[@]}" &>>"$AGENT_LOG" 3>&- 4>&- &
	export AGENT_PID=$! AGENT_PARENT=$$
	wait_for -t 60 agent_ready_or_gone
	is_alive "$AGENT_PID" || fail "the agent exited as it started"
}

agent_ready_or_gone() {
	local socket=${BALLAST_RUN_DIR:-/run/ballast}/agent.sock

	[[ ${AGENT_OPTIONS[*]} != *--observe* ]] || socket=${socket%/*}/observer.sock
	# Asking again and again at a dead agent's socket would halve the speed of the start.
	is_gone "$AGENT_PID" || { [[ $socket -nt $WORK/starting ]] && ballast status; }
}

# end_agent SIGNAL STATUS: it must still be running, and must exit with that status.
end_agent() {
	local pid=$AGENT_PID status=0

	AGENT_PID=''
	kill "-$1" "$pid" || fail "the agent had died" || return
	wait_for is_gone "$pid" || return
	wait "$pid" 2>/dev/null || status=$?
	((status == $2)) || fail "after SIG$1 the agent exited with $status"
}

stop_agent() {
	end_agent TERM 0
}

kill_agent() {
	end_agent KILL 137
}

# restart_agent [LINE]...: a handover to a new agent.
restart_agent() {
	end_agent USR2 0
	start_agent "${AGENT_OPTIONS[@]}" "$@"
}

# reload_agent LINE...: does not wait for the new settings to take effect.
reload_agent() {
	write_config "$@"
	kill -HUP "$AGENT_PID"
}

agent_logged() {
	[[ $(<"$AGENT_LOG") == *"$1"* ]]
}

# job_field JOB PATH...: job_field build limits.memory_max
job_field() {
	ballast show --json "$1" | json "${@:2}"
}

# job_has JOB PATH VALUE: wait_for job_has build state running
job_has() {
	assert_equal "$(job_field "$1" "$2")" "$3"
}

# job_is_on JOB CPUS: the kernel lets the process of start_job run on just those.
job_is_on() {
	assert_equal "$(sed -n 's/^Cpus_allowed_list:\t//p' "/proc/$(<"$WORK/$1.pid")/status")" "$2"
}

# start_job [-u USER] NAME [OPTION]... -- ACTION VALUE...: a workload as a job in the background.
# It has done the actions when this returns, and then sleeps; those after "then" come in between.
# $! is its `ballast run`, $WORK/NAME.pid holds its own pid, and $WORK/NAME.out its output.
start_job() {
	local user=() name words word

	if [[ $1 == -u ]]; then
		user=(setpriv --reuid "$2" --regid "$2" --clear-groups)
		shift 2
	fi
	name=$1 words=()
	shift
	[[ " $* " == *" then "* ]] || set -- "$@" 'then'
	for word; do
		case $word in
		--) words+=(-- workload) ;;
		then) words+=(ready "$WORK/$name.pid") ;;
		*) words+=("$word") ;;
		esac
	done
	background "${user[@]}" ballast run --name "$name" "${words[@]}" sleep forever \
		&>"$WORK/$name.out"
	wait_for test -s "$WORK/$name.pid" || fail "$(<"$WORK/$name.out")"
}

# kernel_at_least MAJOR.MINOR: kernel_at_least 5.19 || skip "no memory.peak"
kernel_at_least() {
	local major minor

	IFS=.- read -r major minor _ </proc/sys/kernel/osrelease
	((major * 1000 + minor >= ${1%.*} * 1000 + ${1#*.}))
}

# The guest's ACPI meter. Newer kernels keep its file one level up.
meter_microwatts() {
	local file microwatts

	for file in /sys/class/hwmon/hwmon*/{,device/}power1_average; do
		[[ ! -f $file ]] || break
	done
	read -r microwatts <"$file" && echo "$microwatts"
}

# meter_between LEAST MOST, in watts. The driver repeats a reading for 100 ms, so wait for a change.
meter_between() {
	assert_between "$(meter_microwatts)" "$1 * 1000000" "$2 * 1000000 + 999999"
}

has_systemd() {
	[[ -d /run/systemd/system ]]
}
