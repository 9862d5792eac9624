# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The churn with everything on: lanes for submitted jobs, GPUs, containers, the guard and the
# recording. The lanes write what they were told into $LEDGER, which ledger.awk holds against history.
# shellcheck disable=SC2016 # single quotes hold commands for another shell

load churn
load containers
load gpus
load guard
load service

LEDGER=$WORK/ledger
STATE=/var/lib/ballast
# shellcheck disable=SC2034 # the tests use it
FREE_LANES=(low single array cancel gpu gpu_urgent container recording)

# start_everything [LINE]...: with those node settings too.
start_everything() {
	add_gpus 2
	setup_podman
	: >>"$LEDGER"
	chmod 666 "$LEDGER"
	start_service "$@" MinRAMSpace=4M RecordingInterval=1s "${CHURN_SETTINGS[@]}" GpuCheckpoint=yes \
		'[gpus]' 'Isolate=yes Power=yes' '[containers]' 'Enforce=power,suspend Priority=-1' \
		'[guard]' "$GUARD ResumeAfter=1s"
}

note() {
	echo "$*" >>"$LEDGER"
}

# submit_job TASKS EXIT_CODE [OPTION]... -- COMMAND...: sets $JOB, and fails if the agent is away.
# TASKS is 0 for a single job.
submit_job() {
	local name=$LANE-$ROUND-$((++SERIAL)) tasks=$1 code=$2 options=()

	shift 2
	((tasks == 0)) || options=(--array "1-$tasks")
	while [[ $1 != -- ]]; do
		options+=("$1")
		shift
	done
	note "asked $name $tasks $code ${options[*]}"
	JOB=$(as_user alice ballast submit --parsable --name "$name" --mem 8M --cpus 0.25 --chdir / \
		--output /dev/null "${options[@]}" -- sh -c "$READ_LIMITS"'
		echo "ran $BALLAST_JOB_ID $memory $quota" >>"$0"; exec "$@"' "$LEDGER" "${@:2}" 2>>"$WORK/$LANE.out") &&
		note "submitted $JOB $name"
}

# It exits with 125 if it finds no agent at its start.
await_job() {
	local status=125

	while ((status == 125)) && wait_for -t 90 test -e "$WORK/up"; do
		status=0
		ballast wait "$1" 2>"$WORK/$LANE.wait" || status=$?
		[[ $(<"$WORK/$LANE.wait") != *cancelled* ]] || break
	done
	note "ended $1 $status"
}

lane_single() {
	local code requeue

	pick 0 3 && code=$PICKED
	pick --requeue --no-requeue && requeue=$PICKED
	submit_job 0 "$code" "$requeue" -- workload sleep 300ms exit "$code" || return 0
	submit_job 0 0 --dependency "afterok:$JOB" -- true || return 0
	await_job "$JOB"
}

lane_array() {
	local tasks

	pick 2 4 7 && tasks=$PICKED
	pick --requeue --no-requeue
	submit_job "$tasks" 0 "$PICKED" -- workload sleep 100ms || return 0
	await_job "$JOB"
}

lane_cancel() {
	submit_job 0 0 --begin +3s -- true || return 0
	pick 0.5 1 2
	pause "$PICKED"
	note "cancelling $JOB"
	if ballast cancel "$JOB" &>>"$WORK/$LANE.out"; then note "cancelled $JOB"; fi
}

# The kernel must refuse it the other GPU, both before its work and after. gpu-load itself fails if its
# memory comes back from a checkpoint damaged.
lane_gpu() {
	submit_job 0 0 --gpus 1 -- sh -c 'refused() { [ "$(cat /dev/nvidia[0-9] 2>&1 | grep -c permitted)" = 1 ]; }
		refused && gpu-load --memory 1M --work 500ms && refused' || return 0
	await_job "$JOB"
}

# It leaves less than 1 MiB of each GPU, so it fails unless the others have really left them.
lane_gpu_urgent() {
	pick 1 2 3
	pause "$PICKED"
	pick 1 2
	churn_job root 8 1 --gpus "$PICKED" --priority 10 -- gpu-load --memory $(((16 << 20) - 512))K --work 100ms
}

# run_container ID ACTION VALUE...: by Podman's own runtime, in Podman's place. Podman takes seconds.
run_container() {
	local bundle=$WORK/bundle.$1 cgroup=/libpod_parent/libpod-$1 driver=() arguments

	! has_systemd || cgroup=machine.slice:libpod:$1 driver=(--systemd-cgroup)
	printf -v arguments ', "%s"' "${@:2}"
	mkdir "$bundle"
	echo '{"ociVersion": "1.0.0", "root": {"path": "'"$ROOTFS"'"},
		"process": {"cwd": "/", "args": ["/bin/workload"'"$arguments"']},
		"linux": {"cgroupsPath": "'"$cgroup"'", "namespaces": [{"type": "mount"}, {"type": "pid"}]},
		"mounts": [{"destination": "/proc", "type": "proc", "source": "proc"},
			{"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
			{"destination": "'"$WORK"'", "source": "'"$WORK"'", "options": ["bind"]}]}' >"$bundle/config.json"
	expect_status 0 crun "${driver[@]}" run --bundle "$bundle" "$1"
	rm -r "$bundle"
}

# It lasts until the agent has announced it, so it must have a record.
lane_container() {
	local id container

	printf -v id '%06x%06x%052d' "$ROUND" $((++SERIAL)) 0
	background run_container "$id" hold 1M await "$WORK/bundle.$id/go" burn 100ms
	container=$!
	until output_matches '"type": ?"start"' ballast show --json "podman-${id::12}" &>/dev/null; do
		is_alive "$container" || return 0 # run_container has said why
		pause 0.5
	done
	note "container podman-${id::12}"
	: >"$WORK/bundle.$id/go"
	wait "$container"
	pause 1
}

# More than the node has left. With swap, the guard must let it finish with its memory whole. No job
# can start meanwhile, so leaks are rare.
lane_leak() {
	local next

	pick 0 4 8 12
	pause "$PICKED"
	rm -f "$WORK/bob.shell"
	log_in bob "hog --name leak --rate 100M --passes 1 230M; echo \$? >$WORK/leak.status"
	wait $!
	expect_status 0 file_is "$WORK/leak.status" 0
	next=$((SECONDS + 40))
	until ((SECONDS > next)) || [[ -e $WORK/enough ]]; do
		pause 0.5
	done
}

lane_recording() {
	local end

	pause 1
	end=$(ballast top --at now --json 2>/dev/null | json .end_time 2>/dev/null) || return 0
	note "frame $end"
}

# Beside the witness of churn.bash: a job that keeps a GPU, and a real Podman's container with a quota.
start_witnesses() {
	start_witness
	background as_user bob ballast run --name gpu-witness --mem 8M --gpus 1 -- \
		gpu-load --memory 1M --ready "$WORK/gpu-witness.pid" &>"$WORK/gpu-witness.out"
	wait_for test -s "$WORK/gpu-witness.pid"
	GPU_WITNESS=$(<"$WORK/gpu-witness.pid")
	podman run --detach --name web --cpus 0.15 --rootfs "$ROOTFS" workload burn 100000s >/dev/null
	wait_for job_has web source container
	WEB_CGROUP=$(job_field web cgroup)
	WEB_QUOTA=$(kernel_values "$WEB_CGROUP" cpu.max)
	# shellcheck disable=SC2034 # churn.bash uses them
	WITNESSES=$'witness\ngpu-witness\nweb' LASTING_CGROUPS=$(job_cgroups)
	leave_memory 200
}

gpu_witness_works() {
	local before

	gpu_process_is "$GPU_WITNESS" running && before=$(gpu_progress "$GPU_WITNESS") && pause 0.2 &&
		assert_between "$(gpu_progress "$GPU_WITNESS")" "$before + 1" '1 << 40'
}

# By the kernel's word and the stand-in driver's, nothing is frozen, throttled, moved or killed.
everything_is_free() {
	gpu_limit_is 0 300 && gpu_limit_is 1 300 && gpu_witness_works &&
		assert_equal "$(kernel_values "$WEB_CGROUP" frozen cpu.max)" "0 $WEB_QUOTA" &&
		has_no_guard_cgroups && assert_equal "$(vmstat_count oom_kill)" 0
}

settle_everything() {
	settle
	wait_for everything_is_free
}

# The first frame that a lane saw, and the last three.
frames_are_kept() {
	local end ends

	mapfile -t ends < <(awk '$1 == "frame" && !seen[$2]++ { print $2 }' "$LEDGER")
	((${#ends[@]} < 5)) || ends=("${ends[0]}" "${ends[@]: -3}")
	for end in "${ends[@]}"; do
		frame_is_kept "$end" || return
	done
}

# A time is asked for in whole seconds, and a frame lasts about one.
frame_is_kept() {
	local second

	for second in "${1%.*}" $((${1%.*} - 1)); do
		if [[ $(ballast top --at "@$second" --json | json .end_time) == "$1" ]]; then return 0; fi
	done
	fail "the frame that ended at $1 is lost"
}

# read_recorded_events SINCE: into $WORK/events. Every block is sound, and no event is there twice.
read_recorded_events() {
	local said

	said=$(ballast events --json --recording $STATE/recording --since "$1" 2>&1 >"$WORK/events") &&
		[[ ! $said || $said =~ ^'ballast: the recording begins at '[-0-9:\ ]+$ ]] || fail "$said" || return
	sort -o "$WORK/events" "$WORK/events"
	output_is '' uniq -d "$WORK/events"
}

check_ledger() {
	ballast history --csv --limit all >"$WORK/history" &&
		awk -f /ballast/tests/system/ledger.awk FS=, "$WORK/history" FS=' ' "$LEDGER"
}

clean_up_everything() {
	local top

	return_memory
	[[ ${BATS_TEST_COMPLETED:-} ]] || ! has_systemd || journalctl --unit ballastd --output cat --lines 200
	remove_service
	rm -rf /run/systemd/system/ballastd.service.d
	# On v1, Podman makes plain directories and files for the controllers that are not mounted.
	! is_v1 || for top in /sys/fs/cgroup/*; do
		[[ -L $top ]] || mountpoint -q "$top" || rm -r "$top"
	done
	clean_up_containers
}

# report_what_was_done LEAST: a long run in which a feature never acted has proved nothing about it.
report_what_was_done() {
	local type count counts=''

	read_recorded_events 7d
	for type in suspend gpu_checkpoint 'guard_(hold|freeze)' power_gpu; do
		count=$(grep -cE "\"type\":\"$type\"" "$WORK/events") || true
		((count >= $1)) || fail "there was no event $type" || return
		counts+=", $count $type"
	done
	report "events:${counts#,}; the container was suspended $(job_field web suspensions) times"
}
