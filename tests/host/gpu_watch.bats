# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# ballast-gpu as it measures, against each way in which the stand-in for NVML misbehaves.

load helpers
load ../gpu/host
load ../gpu/declarations

next_reading_has() {
	ask && reply_has "$@"
}

@test "a GPU is known by UUID, and its index, node and figures are its own" {
	start_load 1 --memory 64M --utilization 70
	fake-gpus gpu 1 limit=200
	read_gpus
	reply_has 'null false 3' .trouble .exiting '.gpus|length'
	reply_has "${GPU_UUIDS[*]} ${GPU_UUIDS[*]}" '.gpus[].uuid' '.gpus[].selector'
	reply_has '0 1 2 [[195,1]] [[195,2]] [[195,0]]' '.gpus[].index' '.gpus[].devices'
	reply_has "0000:a1:00.0 $((16 << 30)) $((64 << 20)) 0.7 200000 100000 300000" \
		'.gpus[1].'{pci,memory_total_bytes,memory_bytes,utilization,limit_mw,least_limit_mw,most_limit_mw}
	reply_has "$! $((64 << 20)) 0.7 false" '.gpus[1].processes[].'{pid,memory_bytes,utilization,graphics_only}
	reply_has '[] 0.0 50.0' '.gpus[0].'{processes,utilization,watts}
}

@test "a brief reading has the figures, and a GPU's facts only when they have changed" {
	local brief='{"op":"read","brief":true}'

	start_helper watch nvidia
	ask "$brief"
	reply_has '0 1 2' '.gpus[].index'
	start_load 0 --memory 64M
	fake-gpus gpu 0 limit=200
	ask "$brief"
	reply_has "true true true $((64 << 20)) 200000 $!" '.gpus[].brief' '.gpus[0].'{memory_bytes,limit_mw,processes[].pid}
	assert_lacks "$(<reply)" '"pci"'

	gpu_fault lost 1
	for _ in 1 2; do
		ask "$brief"
		reply_has 'true true true' '.gpus[0].brief' '.gpus[1].lost' '.gpus[2].brief'
	done
	gpu_mend lost 1
	ask "$brief"
	reply_has 'true false [[195,2]]' '.gpus[0].brief' '.gpus[1].'{lost,devices}
	ask
	reply_has '0 1 2' '.gpus[].index'
}

@test "power lags behind the load, energy steps, and without a sensor the counter gives the watts" {
	local before

	start_helper watch nvidia
	ask
	before=$(json '.gpus[0].energy_mj' <reply)
	start_load 0 --watts 250
	wait_for next_reading_has 250.0 '.gpus[0].watts'
	# Ten steps of 25 J have passed before the mean is there.
	assert_between "$(json '.gpus[0].energy_mj' <reply)" "$before + 250000" "$before + 9000000"
	assert_matches "$(json '.gpus[0].energy_mj' <reply)" '[05]000$'

	gpu_fault no-power 0
	watts_are_near_250() {
		ask && assert_matches "$(json '.gpus[0].watts' <reply)" '^2[0-9][0-9]\.'
	}
	wait_for watts_are_near_250
	gpu_fault no-energy 0
	next_reading_has 'null null false' '.gpus[0].'{watts,energy_mj,lost}
}

@test "the three lists of processes are merged by pid" {
	local both drawing served

	start_load 0 --compute --graphics --memory 10M && both=$!
	start_load 0 --graphics --memory 20M --utilization 0 && drawing=$!
	start_load 0 --mps --memory 30M --utilization 5 && served=$!
	read_gpus
	reply_has 3 '.gpus[0].processes|length'
	reply_has "$((10 << 20)) false 0.9" ".gpus[0].processes[pid=$both]."{memory_bytes,graphics_only,utilization}
	reply_has "$((20 << 20)) true 0.0" ".gpus[0].processes[pid=$drawing]."{memory_bytes,graphics_only,utilization}
	reply_has "$((30 << 20)) false 0.05" ".gpus[0].processes[pid=$served]."{memory_bytes,graphics_only,utilization}
}

@test "lists that grow, the entries of driver 535 and an old driver all give the same processes" {
	local pids=() fault

	for _ in 1 2 3; do
		start_load 0 --memory 2M && pids+=($!)
	done
	for fault in growing entries-535; do
		gpu_fault $fault
		read_gpus
		reply_has "${pids[*]} 2097152 2097152 2097152" '.gpus[0].processes[].'{pid,memory_bytes}
		gpu_mend $fault
	done
	use_gpu_driver old
	read_gpus
	reply_has "${pids[*]} 2097152 2097152 2097152" '.gpus[0].processes[].'{pid,memory_bytes}
	reply_has "0000:a0:00.0 $((14 << 20)) null false" '.gpus[0].'{pci,memory_bytes,energy_mj,mig}
}

@test "what the driver does not know is null, and never zero" {
	start_load 0
	start_load 1 --utilization 0
	start_helper watch nvidia
	gpu_fault no-samples
	gpu_fault no-process-memory 0
	next_reading_has 'null null 0.9' '.gpus[0].processes[].'{memory_bytes,utilization} '.gpus[0].utilization'
	reply_has 0.0 '.gpus[1].processes[].utilization'

	for fault in no-{memory,utilization,limits}; do
		gpu_fault "$fault"
	done
	next_reading_has 'null null null null' '.gpus[1].'{memory_bytes,utilization,limit_mw,'processes[].utilization'}
	gpu_fault no-processes
	next_reading_has 'null false' '.gpus[1].'{processes,lost}
	reply_says '.gpus[1].note' 'its processes cannot be listed'
}

@test "under MIG, memory and processes come through the instances, and the note says what is missing" {
	local first

	start_load 0 --memory 10M && first=$!
	start_load 0 --memory 20M
	gpu_fault mig 0
	read_gpus
	reply_has "true null $((30 << 20)) $((16 << 30))" '.gpus[0].'{mig,utilization,memory_bytes,memory_total_bytes}
	reply_has "$first $! null null false" '.gpus[0].processes[].'{pid,utilization} '.gpus[1].mig'
	reply_says '.gpus[0].note' '2 instances: utilization cannot be measured'
}

@test "a lost GPU keeps its name and loses its figures, and a refused one is still counted" {
	gpu_fault refused 0
	start_helper watch nvidia
	next_reading_has 'true false false null' '.gpus[].lost' .trouble
	reply_says '.gpus[0].note' 'a cgroup or the mode of its device node'

	gpu_fault lost 1
	next_reading_has "true ${GPU_UUIDS[1]} null null null" '.gpus[1].'{lost,uuid,watts,memory_bytes,processes}
	reply_says '.gpus[1].note' 'GPU is lost'
	reply_has '2 50.0' '.gpus[2].'{index,watts}
	gpu_mend lost 1
	next_reading_has 'false null 50.0' '.gpus[1].'{lost,note,watts}
}

@test "a driver that does not start is named with its remedy, and the helper exits" {
	local fault

	for fault in 'mismatch:reload the module' 'not-loaded:nvidia-persistenced' 'denied:a cgroup'; do
		gpu_fault "${fault%:*}"
		run -1 read_gpus
		reply_has '[] true' .gpus .exiting
		reply_says .trouble "${fault#*:}"
		gpu_mend "${fault%:*}"
	done
	echo 'not a library' >"$GPU_DIRECTORY/libnvidia-ml.so.1"
	read_gpus
	reply_says .trouble "cannot load NVIDIA's library"
}

@test "when the driver is loaded again, the helper makes way for a new one" {
	start_helper watch nvidia
	next_reading_has 3 '.gpus|length'
	reload_gpu_driver
	next_reading_has '[] true' .gpus .exiting
	wait_for is_gone "$HELPER"
	read_gpus
	reply_has 3 '.gpus|length'
}

@test "a helper that hangs in the driver ends when the agent's end of the line closes" {
	gpu_fault hang-init
	start_helper watch nvidia
	echo '{"op":"read"}' >&"$TO_HELPER"
	wait_for grep -q gpus.state "/proc/$HELPER/maps"
	exec {FROM_HELPER}<&-
	wait_for is_gone "$HELPER"
}

@test "the library's prints stay out of the replies, and it gets few descriptors" {
	gpu_fault chatty
	start_helper watch nvidia
	next_reading_has 3 '.gpus|length'
	assert_contains "$(<helper.log)" 'something to say'
	assert_between "$(awk '/open files/ { print $5 }' "/proc/$HELPER/limits")" 64 4096
	assert_equal "$(ballast-gpu --json 2>/dev/null | json '.gpus|length')" 3
}

@test "bad requests and arguments are explained" {
	start_helper watch nvidia
	ask '{"op":'
	reply_says .trouble 'the only request is'
	next_reading_has null .trouble
	run -2 ballast-gpu watch matrox
	assert_contains "$output" '"matrox" is not'
	run -2 ballast-gpu --jsn
	assert_contains "$output" '"--jsn" is not an option'
	run -2 ballast-gpu --timeout soon
	assert_contains "$output" soon
	run -2 ballast-gpu control < <(head -c 5M /dev/zero)
	assert_contains "$output" 'longer than 4M'
	output_matches 'Example:' ballast-gpu --help
	output_matches '^ballast-gpu [0-9]' ballast-gpu --version
}

@test "alone it prints the GPUs, their processes and notes, with names as text, and changes nothing" {
	start_load 1 --memory 64M
	fake-gpus gpu 1 name=$'Big\e[2J'
	gpu_fault lost 2
	run -0 ballast-gpu
	assert_matches "$output" "1  Big.x1b.2J +${GPU_UUIDS[1]}  0000:a1:00.0  195:2"
	assert_matches "$output" '1 +90% +64MiB +16384MiB +[0-9.]+ W +300 W +100 W +300 W'
	assert_matches "$output" "1 +$! +compute +90% +64MiB +gpu-load"
	assert_contains "$output" 'GPU 2 is lost: '
	output_is 0 fake-gpus gpu 1 writes
}

@test "alone it says so when the driver hangs, crashes or does not match" {
	gpu_fault hang
	run -1 ballast-gpu --timeout 300ms
	assert_contains "$output" 'the driver gave no answer in 300ms'
	gpu_mend hang
	gpu_fault crash 1
	ulimit -c 0
	run -1 ballast-gpu
	assert_contains "$output" 'Segmentation fault'
	gpu_fault mismatch
	run -1 --separate-stderr ballast-gpu --json
	assert_contains "$(json .trouble <<<"$output")" 'version mismatch'
}

@test "our declarations of NVML are those of NVIDIA's header" {
	local include

	include=$("$ROOT/tests/gpu/fetch" debian)/usr/include
	compare_declarations NVML "$include"
	is_noticed NVML_GPU_IS_LOST NVML "$include" nvml_api.h 's/LOST = 15/LOST = 14/'
	is_noticed nvml_memory NVML "$include" nvml_api.h 's/total, reserved, free, used/total, reserved, used, free/'
	is_noticed nvmlDeviceGetTotalEnergyConsumption NVML "$include" nvml_api.h 's/unsigned long long \*mj/unsigned *mj/'
}

nvtop_shows() {
	output_matches "$1" tmux -S "$WORK/tmux" capture-pane -p
}

@test "nvtop, which we did not write, reads the stand-in as we do" {
	local nvtop pid

	nvtop=$("$ROOT/tests/gpu/fetch" debian)/usr/bin/nvtop
	start_load 1 --memory 4G --utilization 70 --watts 222 && pid=$!
	fake-gpus gpu 1 limit=280
	background tmux -f /dev/null -S "$WORK/tmux" -D &>/dev/null </dev/null
	wait_for test -S "$WORK/tmux"
	tmux -S "$WORK/tmux" new-session -d -x 160 -y 50 env HOME="$WORK" LD_LIBRARY_PATH="$GPU_DIRECTORY" "$nvtop" -p -d 2
	wait_for nvtop_shows 'POW 222 / 280 W'
	nvtop_shows 'Device 2 \[Stand-in GPU\]'
	nvtop_shows '70%\].*4\.008Gi/16\.000Gi'
	nvtop_shows "$pid .* 1 +Compute +70% .*4096MiB"
	tmux -S "$WORK/tmux" kill-server
}
