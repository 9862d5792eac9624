# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Processes that say which device nodes the kernel lets them open. After `load gpus`.

GPU_PIN=/sys/fs/bpf/ballast-gpus

# Three GPUs, known to an opener by index; "new", a node of NVIDIA's that no reading has; and "ctl".
add_gpus_and_opener() {
	add_gpus 3
	mknod -m 666 /dev/nvidia77 c 195 77
	install /dev/stdin "$WORK/opener" <<-END
		#!/bin/bash
		declare -A nodes=([0]=${GPU_NODES[0]} [1]=${GPU_NODES[1]} [2]=${GPU_NODES[2]} [new]=/dev/nvidia77 [ctl]=/dev/nvidiactl)
		try_all() {
			local name why opened=()

			for name in 0 1 2 new ctl; do
				{ : <>"\${nodes[\$name]}"; } 2>"$WORK/why.\$\$"
				read -r why <"$WORK/why.\$\$"
				[[ \$why == *'not permitted' ]] || opened+=("\$name")
			done
			echo "\${opened[*]}"
		}
		((\$#)) || { try_all; exit; }
		try_all >"$WORK/\$1.first"
		echo \$\$ >"$WORK/\$1.pid"
		while read -r <"$WORK/\$1.ask"; do try_all >"$WORK/\$1.say"; done
	END
}

# start_opener NAME [PREFIX]...: it stays, and $WORK/NAME.first has what it could open at once.
start_opener() {
	mkfifo -m 666 "$WORK/$1".{ask,say}
	background "${@:2}" "$WORK/opener" "$1" &>"$WORK/$1.out"
	wait_for -t 90 test -s "$WORK/$1.pid" || fail "$(<"$WORK/$1.out")"
}

# opens NAME '0 ctl': just those, now.
opens() {
	local opened

	is_alive "$(<"$WORK/$1.pid")" || fail "$1 is gone" || return
	echo >"$WORK/$1.ask"
	read -r opened <"$WORK/$1.say"
	assert_equal "$1: $opened" "$1: $2"
}

opens_all() {
	opens "$1" '0 1 2 new ctl'
}

# gpu_of JOB: the index of its one GPU.
gpu_of() {
	local uuid index

	uuid=$(job_field "$1" 'gpus[0]')
	for index in "${!GPU_UUIDS[@]}"; do
		[[ ${GPU_UUIDS[index]} != "$uuid" ]] || echo "$index"
	done
}

gpus_are_read() {
	assert_equal "$(ballast gpus --json | json '.[2].state')" free
}

uses_device_program() {
	[[ -f /sys/fs/cgroup/cgroup.controllers || -d /sys/fs/cgroup/unified ]]
}

programs_loaded_are() {
	local programs

	programs=$(bpftool prog show) || return
	assert_equal "$(grep -c open_gpu <<<"$programs")" "$1"
}

# With no agent, or none that isolates.
nothing_is_installed() {
	[[ ! -e $GPU_PIN && ! -e /sys/fs/cgroup/devices/ballast-gpus ]] || fail 'isolation is still installed' || return
	programs_loaded_are 0
}

# The teardown of a file that has the agent in its unit.
clean_up_systemd() {
	remove_service
	reset_user_slices systemd-logind
	clean_up
}
