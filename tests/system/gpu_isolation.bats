# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Isolate=yes, on real device nodes. The GPUs behind them are stand-ins.
# guest: plain kernels=5.10
# guest: plain matrix
# guest: plain cgroup=v1 kernels=5.10,6.1 matrix
# guest: plain cgroup=hybrid kernels=6.1 matrix

load helpers
load gpus
load gpu_isolation

setup() {
	add_gpus_and_opener
}

# As someone else could.
remove_isolation() {
	if uses_device_program; then
		bpftool link detach pinned "$GPU_PIN"
	else
		echo a >/sys/fs/cgroup/devices/ballast-gpus/1/devices.allow
		echo "$(<"$WORK/one.pid")" >/sys/fs/cgroup/devices/cgroup.procs
	fi
}

@test "a job opens only its own GPU, from its first moment until a stop or a restore" {
	start_agent '[gpus]' Isolate=yes
	wait_for gpus_are_read
	start_opener one as_user alice ballast run --name one --gpus 1 -- env CUDA_VISIBLE_DEVICES=0,1,2
	start_opener none ballast run --name none --
	own="$(gpu_of one) ctl"
	file_is "$WORK/one.first" "$own"
	file_is "$WORK/none.first" ctl
	output_is "$own" as_user alice ballast run --job one -- "$WORK/opener"
	output_is '0 1 2 new ctl' as_user alice "$WORK/opener"

	remove_isolation
	wait_for opens one "$own"

	kill_agent
	opens one "$own"
	opens none ctl
	ballast restore
	opens_all one
	opens_all none

	start_agent
	wait_for opens one "$own"
	wait_for opens none ctl
	reload_agent '[gpus]' Isolate=no
	wait_for opens_all one
	wait_for nothing_is_installed
	reload_agent '[gpus]' Isolate=yes
	wait_for opens one "$own"
	stop_agent
	opens_all one
	wait_for nothing_is_installed
}
