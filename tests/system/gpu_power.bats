# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# GPUs inside the power cap, with each limit read back from the stand-in driver. The guest's meter
# cannot see made-up GPUs, so a layout stands for the rest of the node.
# guest: plain kernels=6.1
# guest: plain matrix

load helpers
load power
load gpus

# start_gpu_job NAME PRIORITY: sets GPU to the index of the one that it gets.
start_gpu_job() {
	local uuid

	background ballast run --name "$1" --priority "$2" --gpus 1 -- \
		gpu-load --utilization 100 --watts 280 --ready "$WORK/$1.pid"
	wait_for test -s "$WORK/$1.pid"
	uuid=$(ballast show --json "$1")
	for GPU in "${!GPU_UUIDS[@]}"; do
		[[ $uuid != *"${GPU_UUIDS[GPU]}"* ]] || return 0
	done
	fail "$1 has no GPU"
}

# limits_between INDEX LOW HIGH...
limits_between() {
	while (($#)); do
		assert_between "$(gpu_limit "$1")" "$2" "$3" || return
		shift 3
	done
}

# The node draws 100 W, and the idle GPU 50 W, so under 620 W the jobs' GPUs have 470 W together.
# The cap may be passed by 1%.
low_pays() {
	limits_between "$low" 140 196 "$high" 300 300 "$idle" 100 100
}

power_shows() {
	assert_contains "$(ballast power)" "$1"
}

all_put_back() {
	limits_between "$low" 300 300 "$high" 300 300 "$idle" 250 250
}

@test "GPUs are limited by priority, stay so through a crash, and are put back" {
	local low high idle

	add_gpus 3
	echo "Entity=any Type=Node IdleWatts=100 MaxWatts=104 DownWatts=0 PowerSaveWatts=0" \
		>"$WORK/layout"
	start_agent SampleInterval=250ms PowerMeter=model PowerLayout="$WORK/layout" '[gpus]' Power=yes
	wait_for power_between watts 250 255
	start_gpu_job low 1
	low=$GPU
	start_gpu_job high 5
	high=$GPU idle=$((3 - low - high))
	echo "{\"op\":\"set_limits\",\"limits_mw\":{\"${GPU_UUIDS[idle]}\":250000}}" |
		"$(type -P ballast-gpu)" control
	wait_for power_shows "at its own limit of 250 W"
	wait_for power_between watts 700 720

	ballast power cap --no-wait 620
	wait_for low_pays
	wait_for power_shows "W, limited to 100 W of 250 W"

	kill_agent
	low_pays
	ballast restore
	all_put_back

	start_agent
	wait_for low_pays
	reload_gpu_driver
	wait_for limits_between "$low" 100 250 "$idle" 100 100
	stop_agent
	all_put_back
}
