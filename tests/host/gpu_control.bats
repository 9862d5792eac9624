# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# ballast-gpu control, against the stand-ins for NVML and CUDA.

load helpers
load ../gpu/host

# step OP PROCESS...: by a new helper, as after a crash.
step() {
	step_request "$@" | ballast-gpu control >reply
}

# steps 'OP...' PROCESS...: each succeeds.
steps() {
	local op

	for op in $1; do
		step "$op" "${@:2}"
		file_is reply '{"error":null}' || return
	done
}

set_limits() {
	limits_request "$@" | ballast-gpu control >reply
}

resident_mib() {
	awk '/^VmRSS/ { print int($2 / 1024) }' "/proc/$1/status"
}

has_passed() {
	assert_between "$(gpu_progress "$1")" "$2 + 1" 1000000
}

@test "each limit is tried, and only a GPU that is surely absent is not_found" {
	start_load 0 --watts 250
	set_limits "${GPU_UUIDS[0]}" 150000 "${GPU_UUIDS[2]}" 200000
	reply_has 'null {}' .error .failed
	assert_equal "$(gpu_limit 0) $(gpu_limit 1) $(gpu_limit 2) $(gpu_watts 0)" '150 300 200 150'

	set_limits GPU-absent 150000 other 150000
	reply_has not_found .code
	set_limits GPU-absent 150000 "${GPU_UUIDS[0]}" 50000 "${GPU_UUIDS[1]}" 110000 GPU-gone 150000
	reply_has failed .code
	reply_says .error '50 W is outside its range of 100 W to 300 W'
	reply_says .failed.GPU-absent 'no such GPU'
	gpu_limit_is 1 110

	for fault in lost refused limit-fails no-limits; do
		gpu_fault $fault 1
		set_limits "${GPU_UUIDS[1]}" 120000
		reply_has failed .code
		gpu_mend $fault 1
	done
	gpu_fault mismatch
	set_limits GPU-absent 150000
	reply_has failed .code
	gpu_limit_is 1 110
}

@test "a limit that is refused but already set is no failure" {
	gpu_fault limit-fails 1
	set_limits "${GPU_UUIDS[1]}" 120000
	reply_has failed .code
	set_limits "${GPU_UUIDS[1]}" 300000
	reply_has 'null {}' .error .failed
}

@test "a helper that stays goes on after a failed start and after the driver is loaded again" {
	gpu_fault not-loaded
	start_helper control
	ask "$(limits_request "${GPU_UUIDS[0]}" 150000)"
	reply_has failed .code
	gpu_mend not-loaded
	for _ in 1 2; do
		gpu_limit_is 0 300
		ask "$(limits_request "${GPU_UUIDS[0]}" 150000)"
		reply_has null .error
		gpu_limit_is 0 150
		reload_gpu_driver
	done
}

@test "without persistence a limit lasts only while a helper has the driver open" {
	gpu_fault no-persistence
	start_helper watch nvidia
	ask
	set_limits "${GPU_UUIDS[0]}" 150000
	read_gpus
	reply_has 150000 '.gpus[0].limit_mw'
	kill "$HELPER"
	wait_for is_gone "$HELPER"
	read_gpus
	reply_has 300000 '.gpus[0].limit_mw'
}

@test "a checkpoint moves GPU memory into the process and back, and each step can be repeated" {
	local pid progress

	start_load 1 --memory 64M && pid=$!
	steps 'checkpoint restore unlock' "$pid:1:64"
	gpu_process_is "$pid" running

	steps 'lock lock checkpoint checkpoint lock unlock' "$pid:1:64"
	gpu_process_is "$pid" checkpointed
	progress=$(gpu_progress "$pid")
	assert_between "$(resident_mib "$pid")" 64 80
	read_gpus
	reply_has '0 [] 0.0' '.gpus[1].'{memory_bytes,processes,utilization}
	output_is 50 gpu_watts 1

	steps 'restore restore' "$pid:1:64"
	output_is "$progress" gpu_progress "$pid"
	steps 'unlock unlock' "$pid:1:64"
	assert_between "$(resident_mib "$pid")" 0 16
	assert_matches "$(<"load.$pid")" "checksum $(sed -n '1s/.* //p' "load.$pid"): its memory is intact"
	wait_for has_passed "$pid" "$progress"
}

@test "a lock is had on all processes or on none" {
	local good fault

	start_load 0 && good=$!
	for fault in 'unsupported:not supported' 'lock-timeout:did not pause in time'; do
		start_load 0 --fault "${fault%:*}"
		LOCK_TIMEOUT_MS=100 step lock "$good:0:16" "$!:0:16"
		reply_has refused .code
		reply_says .error "process $!"
		reply_says .error "${fault#*:}"
		gpu_process_is "$good" running
		gpu_process_is $! running
	done

	background sleep 100
	step lock "$good:0:16" "$!:0:16"
	reply_has refused .code
	gpu_process_is "$good" running
	steps 'restore unlock' "$!:0:16"

	kill -STOP "$good"
	wait_for is_stopped "$good"
	step lock "$good:0:16"
	reply_says .error 'is stopped'
}

@test "a process that has ended, or whose pid is another's, is passed over" {
	local dead live

	start_load 0 && live=$!
	start_load 0 && dead=$!
	step_request lock "$dead:0:16" "$live:0:16:1" >request
	kill "$dead"
	wait_for is_gone "$dead"
	output_is '{"error":null}' ballast-gpu control <request
	gpu_process_is "$live" running
}

@test "nothing is restored until there is memory for all, or while that cannot be told" {
	local first second stray

	fake-gpus gpu 0 memory=108M
	start_load 0 --memory 10M && first=$!
	start_load 0 --memory 10M && second=$!
	steps 'lock checkpoint' "$first:0:10" "$second:0:10"
	start_load 0 --memory 85M && stray=$!
	step restore "$first:0:10" "$second:0:10"
	reply_has busy .code
	reply_says .error '15M free, and 20M is needed'

	for fault in no-memory lost mismatch; do
		gpu_fault $fault
		step restore "$first:0:10"
		reply_has busy .code
		gpu_mend $fault
	done
	step_request restore "$first:0:10" | sed 's/10485760/null/' | ballast-gpu control >reply
	reply_has busy .code
	gpu_process_is "$first" checkpointed
	gpu_process_is "$second" checkpointed

	# What is back on the GPU needs no more room.
	steps restore "$first:0:10"
	kill "$stray"
	wait_for is_gone "$stray"
	start_load 0 --memory 80M
	steps 'restore unlock' "$first:0:10" "$second:0:10"
	gpu_process_is "$second" running
}

@test "nothing is restored while a process is stopped" {
	local first stopped

	start_load 0 && first=$!
	start_load 0 && stopped=$!
	steps 'lock checkpoint' "$first:0:16" "$stopped:0:16"
	kill -STOP "$stopped"
	wait_for is_stopped "$stopped"
	step_request restore "$first:0:16" "$stopped:0:16" | timeout 10 ballast-gpu control >reply
	reply_has busy .code
	reply_says .error "process $stopped is stopped"
	gpu_process_is "$first" checkpointed

	kill -CONT "$stopped"
	steps 'restore unlock' "$first:0:16" "$stopped:0:16"
	gpu_process_is "$stopped" running
}

@test "a restore into too little memory strands a process, and a failure spares the others" {
	local stranded other

	fake-gpus gpu 0 memory=108M
	start_load 0 --memory 20M && stranded=$!
	start_load 1 && other=$!
	steps 'lock checkpoint' "$stranded:0:20" "$other:1:16"
	start_load 0 --memory 90M
	step restore "$stranded:0:1" "$other:1:16"
	reply_has failed .code
	gpu_process_is "$stranded" failed
	gpu_process_is "$other" locked

	step restore "$stranded:0:1" "$other:1:16"
	reply_says .error "has broken process $stranded"
	steps unlock "$stranded:0:1" "$other:1:16"
	gpu_process_is "$other" running
}

@test "a failure in mid-copy is failed, and a copy outlasts a helper that is killed in it" {
	local pid

	start_load 0 --fault checkpoint-fails
	steps lock "$!:0:16"
	step checkpoint "$!:0:16"
	reply_has failed .code

	start_load 0 && pid=$!
	steps lock "$pid:0:16"
	gpu_fault checkpoint-hangs
	start_helper control
	step_request checkpoint "$pid:0:16" >&"$TO_HELPER"
	wait_for gpu_process_is "$pid" copying
	kill -KILL "$HELPER"
	gpu_mend checkpoint-hangs
	steps 'restore unlock' "$pid:0:16"
	gpu_process_is "$pid" running

	gpu_fault restore-fails
	steps 'lock checkpoint' "$pid:0:16"
	step restore "$pid:0:16"
	reply_has failed .code
}

@test "a driver without checkpoints refuses the lock, and has nothing to put back" {
	start_load 0
	use_gpu_driver old
	step lock "$!:0:16"
	reply_has refused .code
	reply_says .error 'driver 570'
	steps 'restore unlock' "$!:0:16"
}

@test "a bad request is refused, and the next is served" {
	local request

	start_helper control
	for request in 'not json' '{"op":"explode"}' '{"op":"set_limits"}' '{"op":"unlock"}' \
		'{"op":"unlock","processes":[{"pid":-1,"start_ticks":1}]}' '{"op":"unlock","processes":[{"pid":1}]}' \
		'{"op":"lock","processes":[]}'; do
		ask "$request"
		reply_has refused .code
	done
	ask "$(limits_request "${GPU_UUIDS[0]}" '"150000"')"
	reply_says .error 'whole number of milliwatts'
	ask '{"op":"unlock","processes":[]}'
	reply_has null .error
}
