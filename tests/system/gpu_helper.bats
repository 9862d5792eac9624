# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# ballast-gpu where it needs root: its privileges, the agent's unit, frozen processes. The GPUs are stand-ins.
# guest: systemd kernels=6.12
# guest: systemd kernels=5.10 matrix

load helpers
load gpus
load ../gpu/requests

# in_unit ARGUMENTS [LINE]...: ballast-gpu in the agent's place in its unit, from $WORK/in to $WORK/out.
in_unit() {
	local unit=/run/systemd/system/ballastd.service

	{
		cat /ballast/packaging/ballastd.service
		printf '%s\n' '[Service]' Type=oneshot Restart=no WatchdogSec=0 ExecStart= "ExecStart=/run/guest/bin/ballast-gpu $1" \
			"StandardInput=file:$WORK/in" "StandardOutput=truncate:$WORK/out" StandardError=journal "${@:2}"
	} >$unit
	systemctl start ballastd
	rm $unit
}

# capabilities_of ARGUMENT...: those that any thread of a helper holds, once it has answered.
capabilities_of() {
	local pid

	coproc HELPER { exec ballast-gpu "$@" 3>&-; }
	pid=$HELPER_PID
	echo '{"op":"read"}' >&"${HELPER[1]}"
	read -r _ <&"${HELPER[0]}"
	sed -n 's/^Cap\(Prm\|Eff\):\t0*\(.\)/\2/p' "/proc/$pid"/task/*/status | sort -u
	kill "$pid"
}

@test "each form of the helper keeps only the capabilities that it needs" {
	add_gpus 1
	assert_equal "$(capabilities_of watch nvidia)" 0
	assert_equal "$(capabilities_of watch nvidia,amd)" "$(printf %x $((1 << 2 | 1 << 19)))"
	assert_equal "$(capabilities_of control)" "$(printf %x $((1 << 1 | 1 << 19 | 1 << 21)))"
}

@test "an ordinary user sees the GPUs, and cannot set a limit" {
	add_gpus 2
	assert_equal "$(as_user alice ballast-gpu --json | json '.gpus[1].uuid')" "${GPU_UUIDS[1]}"
	assert_contains "$(limits_request "${GPU_UUIDS[0]}" 150000 | as_user alice ballast-gpu control)" \
		'Insufficient Permissions'
	gpu_limit_is 0 300
}

@test "in the agent's unit it reads root's nodes, sets a limit and checkpoints a user's process" {
	local pid

	add_gpus 3
	chmod 660 "${GPU_NODES[0]}"
	background as_user alice gpu-load --gpus "${GPU_UUIDS[1]}" --memory 4M --ready "$WORK/pid"
	wait_for test -s "$WORK/pid"
	pid=$(<"$WORK/pid")

	echo '{"op":"read"}' >"$WORK/in"
	in_unit 'watch nvidia' DeviceAllow={/dev/nvidiactl,"${GPU_NODES[0]}","${GPU_NODES[1]}"}
	assert_equal "$(json '.gpus[0].lost' '.gpus[1].processes[0].pid' '.gpus[2].lost' <"$WORK/out" | xargs)" \
		"false $pid true"
	assert_contains "$(json '.gpus[2].note' <"$WORK/out")" 'a cgroup or the mode of its device node'

	{
		limits_request "${GPU_UUIDS[0]}" 150000
		step_request lock "$pid:1:4"
		step_request checkpoint "$pid:1:4"
	} >"$WORK/in"
	in_unit control
	assert_equal "$(grep -c '"error":null' "$WORK/out")" 3
	gpu_limit_is 0 150
	gpu_process_is "$pid" checkpointed
}

@test "in the unit it finds a user's process on a made-up AMD GPU, and stays for that when NVIDIA's driver fails" {
	local device=/sys/bus/pci/devices/0000:c1:00.0 pid

	add_gpus 1
	gpu_fault mismatch
	mount -t tmpfs made-up /sys/class
	mount -t tmpfs made-up /sys/bus/pci/devices
	mkdir -p /dev/dri /sys/class/drm/renderD128 $device/drm/renderD128
	mount -t tmpfs made-up /dev/dri
	ln -s $device /sys/class/drm/renderD128/device
	ln -s ../amdgpu $device/driver
	echo 226:128 >$device/drm/renderD128/dev
	: >/dev/dri/renderD128
	background as_user alice workload ready "$WORK/pid" sleep forever 7</dev/dri/renderD128
	wait_for test -s "$WORK/pid"
	pid=$(<"$WORK/pid")

	echo '{"op":"read"}' >"$WORK/in"
	in_unit 'watch nvidia,amd'
	assert_contains "$(json .trouble <"$WORK/out")" 'version mismatch'
	assert_equal "$(json .exiting '.gpus[].uuid' <"$WORK/out" | xargs)" 'false AMD-0000:c1:00.0'
	assert_equal "$(json ".gpus[0].processes[pid=$pid].memory_bytes" <"$WORK/out")" null
	assert_lacks "$(<"$WORK/out")" 'only root'
}

@test "a frozen process draws nothing, and answers no call until it is thawed" {
	local pid cgroup=/sys/fs/cgroup/frozen

	add_gpus 1
	background gpu-load --ready "$WORK/pid"
	pid=$!
	wait_for test -s "$WORK/pid"
	output_is 250 gpu_watts 0
	mkdir $cgroup
	echo "$pid" >$cgroup/cgroup.procs
	echo 1 >$cgroup/cgroup.freeze
	wait_for output_is 50 gpu_watts 0

	step_request lock "$pid:0:16" >"$WORK/request"
	run -124 timeout 1 ballast-gpu control <"$WORK/request"
	gpu_process_is "$pid" running
	echo "$pid" >/sys/fs/cgroup/cgroup.procs
	rmdir $cgroup
	output_is '{"error":null}' ballast-gpu control <"$WORK/request"
	gpu_process_is "$pid" locked
}

@test "the GPUs are gone after a test" {
	add_gpus 1
	can_open_gpu 0
	clean_up
	output_is '' find /dev /run/systemd/system -name '*nvidia*' -o -name '*gpus*'
}
