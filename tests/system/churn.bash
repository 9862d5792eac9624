# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Jobs, preemptions and cap changes that never stop, and what must be true after them. They carry on
# while the agent is away, and wait for $WORK/up before they ask it for anything new.
# shellcheck disable=SC2016 # single quotes hold commands for another shell

SEED=${BALLAST_TEST_SEED:-1}
# shellcheck disable=SC2034 # the tests use it
CHURN_SETTINGS=(SampleInterval=200ms RealMemory=100M KillWait=1s '[queue default]' MinRunTime=0 Grace=100ms)

# A job's first act is to read the limits that the kernel has for it, into $memory and $quota.
if is_v1; then
	READ_LIMITS='while IFS=: read -r _ controllers own; do case $controllers in
		memory) read -r memory <"/sys/fs/cgroup/memory$own/../memory.limit_in_bytes" ;;
		cpu,cpuacct) read -r quota <"/sys/fs/cgroup/cpu$own/../cpu.cfs_quota_us" ;;
		esac; done </proc/self/cgroup; [ "$quota" != -1 ] || quota=max'
else
	READ_LIMITS='read -r own </proc/self/cgroup; job=/sys/fs/cgroup${own#0::}/..
		read -r memory <"$job/memory.max"; read -r quota _ <"$job/cpu.max"'
fi
NOTE_LIMITS=$READ_LIMITS'; echo "$0 $memory $quota" >>/run/test/started; exec "$@"'

# pick WORD...: leaves one in $PICKED. A subshell would not move the generator on.
pick() {
	PICKED=${*:RANDOM % $# + 1:1}
}

# expect_status REGEX COMMAND...: the lane carries on whatever the status, and `settle` then fails.
expect_status() {
	local status=0

	"${@:2}" &>"$WORK/$LANE.$BASHPID" || status=$?
	[[ $status =~ ^($1)$ ]] || echo "status $status from ${*:2}: $(<"$WORK/$LANE.$BASHPID")" >>"$WORK/unexpected"
}

nothing_was_unexpected() {
	[[ ! -e $WORK/unexpected ]] || fail "$(<"$WORK/unexpected")"
}

# churn_job USER MIB CPUS [OPTION]... -- COMMAND...
churn_job() {
	local name=$LANE-$ROUND-$((++SERIAL)) user=$1 mib=$2 cpus=$3 options=() status=0

	shift 3
	while [[ $1 != -- ]]; do
		options+=("$1")
		shift
	done
	as_user "$user" ballast run --name "$name" --mem "${mib}M" --cpus "$cpus" "${options[@]}" \
		-- sh -c "$NOTE_LIMITS" "$name" "${@:2}" 2>>"$WORK/$LANE.out" || status=$?
	echo "$name $status $((mib << 20)) $((cpus * 100000))" >>"$WORK/ended"
}

lane_low() {
	pick 0 3
	churn_job alice 40 1 -- workload hold 8M sleep 700ms exit "$PICKED"
	churn_job alice 30 1 --time 200ms -- workload fork 1 sleep 2s
}

lane_urgent() {
	pick 0.2 0.6 1
	pause "$PICKED"
	pick '30 2' '85 1'
	# shellcheck disable=SC2086 # two words
	churn_job root $PICKED --priority 10 -- workload sleep 200ms
}

lane_operator() {
	pick 0.1 0.4
	pause "$PICKED"
	pick 'power cap 75' 'power cap 100' 'power cap 130' 'power cap off' 'power cap off' \
		'update witness --mem 34M' 'update witness --mem 30M' 'suspend witness' 'resume witness' \
		'resume witness'
	# The agent may be away, and the witness in no state for it.
	# shellcheck disable=SC2086 # the command is words
	expect_status '0|1' ballast $PICKED
}

# These two need an agent that stays.
lane_quick() {
	pick true 'ballast run -- true' 'workload storm 20'
	# shellcheck disable=SC2086 # the command is words
	expect_status 0 as_user bob ballast run --name "quick-$BASHPID-$((++SERIAL))" -- $PICKED
}

lane_reader() {
	local status=0

	pause 0.5
	pick status 'jobs --json' tasks 'show witness' 'report witness' 'history --limit 5' events power \
		metrics 'show absent'
	[[ $PICKED != *absent ]] || status=1
	# shellcheck disable=SC2086 # the command is words
	expect_status $status as_user alice ballast $PICKED
	[[ $PICKED != status ]] || kill -HUP "$AGENT_PID"
}

run_lane() {
	LANE=$1 SERIAL=0 RANDOM=$2
	until [[ -e $WORK/enough ]]; do
		if [[ -e $WORK/up ]]; then
			"lane_$LANE"
		else
			pause 0.1
		fi
	done
}

# start_churn LANE...
start_churn() {
	local lane

	ROUND=$((${ROUND:-0} + 1)) LANES=()
	rm -f "$WORK/enough"
	: >"$WORK/up"
	for lane; do
		background run_lane "$lane" $((SEED * 100000 + ROUND * 20 + ${#LANES[@]}))
		LANES+=($!)
	done
}

# One job lives through it all, and would notice if a page of its memory changed.
start_witness() {
	: >"$WORK/started"
	: >"$WORK/ended"
	chmod 666 "$WORK/started"
	background as_user bob ballast run --name witness --mem 30M --cpus 0.1 -- \
		checksum 8M "$WORK/witness.pid" "$WORK/last" >"$WORK/sum" 2>"$WORK/witness.out"
	WITNESS=$!
	wait_for test -s "$WORK/witness.pid"
	WITNESS_CGROUP=$(job_field witness cgroup)
	WITNESSES=witness LASTING_CGROUPS=$(job_cgroups)
}

frequency_settings() {
	cat /sys/devices/system/cpu/cpufreq/policy*/scaling_{governor,min_freq,max_freq}
}

witness_is_free() {
	assert_equal "$(kernel_values "$WITNESS_CGROUP" frozen memory.max memory.high cpu.max)
		$(kernel_values "$WITNESS_CGROUP/step_0" frozen memory.max memory.high cpu.max)" \
		"0 $((30 << 20)) $((30 << 20)) $1 100000
		0 $((30 << 20)) $((30 << 20)) $1 100000"
}

# The ids of the jobs that have a cgroup, in any hierarchy, with systemd or without.
job_cgroups() {
	local cgroup ids=()

	for cgroup in /sys/fs/cgroup/{,*/}ballast/[0-9]* /sys/fs/cgroup/{ballast.slice,user.slice/*}/ballast-[0-9]*; do
		cgroup=${cgroup%.s[ce]*}
		[[ $cgroup == *\* ]] || ids[${cgroup##*[-/]}]=1
	done
	echo "${!ids[*]}"
}

# Under systemd, each user's login is listed too.
only_witnesses_are_left() {
	assert_equal "$(job_cgroups)" "$LASTING_CGROUPS" &&
		assert_equal "$(ballast jobs --json | json '.[].name' | grep -vxE 'alice|bob')" "$WITNESSES"
}

frequencies_are_as_at_boot() {
	assert_equal "$(frequency_settings)" "$BOOT_FREQUENCIES"
}

# Ends the churn. Nothing may then be left frozen, slowed, unlimited or lying about.
settle() {
	local lane

	: >"$WORK/enough"
	wait_for is_gone "${LANES[0]}"
	ballast power cap off >/dev/null
	for lane in "${LANES[@]}"; do
		wait_for -t 90 is_gone "$lane"
		wait "$lane"
	done
	nothing_was_unexpected
	ballast update witness --mem 30M >/dev/null
	ballast resume witness >/dev/null || (($? == 1)) # it may still be preempted
	wait_for only_witnesses_are_left
	wait_for witness_is_free 10000
	wait_for frequencies_are_as_at_boot
}

# Every job that was started did so under its limits, and is in history once, with the status that
# its user saw. A job that never started was refused, for want of an agent.
check_records() {
	ballast history --csv --limit all >"$WORK/history"
	awk '
		function wrong(what) { print what; failures++ }
		FILENAME ~ /history$/ && FNR == 1 { for (i = 1; i <= NF; i++) column[$i] = i; next }
		FILENAME ~ /history$/ {
			name = $column["name"]
			if ((records[name]++ && name !~ /^(array-|alice$|bob$)/) || ids[$column["id"]]++) wrong(name " is recorded twice")
			code[name] = $column["exit_code"]; state[name] = $column["state"]
			if ($0 ~ /unseen/) wrong(name " ended unseen")
		}
		FILENAME ~ /started$/ {
			if ($1 in memory) wrong($1 " ran twice")
			memory[$1] = $2; quota[$1] = $3
		}
		FILENAME ~ /ended$/ && !($1 in memory) && $2 != 143 {
			if ($2 != 125 || $1 in records) wrong($1 " was lost, with status " $2)
			next
		}
		FILENAME ~ /ended$/ {
			ran++
			if (!($1 in records)) wrong($1 " has no record")
			else if (code[$1] != $2) wrong($1 " exited " $2 ", recorded as " code[$1])
			else if ($2 == 143 && state[$1] != "timeout") wrong($1 " timed out, recorded as " state[$1])
			if ($1 in memory && (memory[$1] != $3 || quota[$1] == "max" || quota[$1] > $4))
				wrong($1 " started under " memory[$1] " and " quota[$1])
		}
		END {
			print ran + 0, "jobs ran"
			exit failures || !ran
		}' FS=, "$WORK/history" FS=' ' "$WORK/started" "$WORK/ended"
}

end_witness() {
	: >"$WORK/last"
	wait "$WITNESS"
	file_is "$WORK/sum" "$(checksum 8M "$WORK/alone.pid" "$WORK/last")"
}

# report TEXT: shown although the test passes.
report() {
	echo "# $*" >&3
}

BOOT_FREQUENCIES=$(frequency_settings)
