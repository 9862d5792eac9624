# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Made-up NVIDIA GPUs: the stand-ins of tests/gpu, and device nodes. `load gpus` after `load helpers`,
# or `source` it in a plain script. Add the GPUs before the agent starts.
#
#   add_gpus 4                          idle at 50 W, 16G each, power limits of 100 to 300 W
#   start_agent
#   background ballast run --gpus 1 -- gpu-load --memory 64M --watts 280 --ready "$WORK/a.pid"
#   wait_for gpu_process_is "$(<"$WORK/a.pid")" running
#   gpu_fault lost 2                    for the GPU of that index, or with no index for all
#   gpu_mend lost 2
#
# A GPU's index, the number of its node and its number in CUDA's order all differ, from three GPUs on.
# ${GPU_UUIDS[INDEX]} and ${GPU_NODES[INDEX]} name it. No driver is behind the nodes, so an open that
# the kernel allows ends in ENXIO, and one that a cgroup forbids in EPERM: see can_open_gpu.
# `gpu-load --help` lists what that program can do, and `fake-gpus` what else can be read and set.
# A GPU draws what its running gpu-loads want, up to its limit. Its power reading is the mean of the
# last second, and its energy counter steps every 100 ms.
#
# Faults of the driver:
#   hang, crash        in every call, or with an index in those for that GPU; a hang ends when mended
#   hang-init          only as a library starts
#   mismatch, not-loaded, denied   every call fails in that way
#   entries-535        lists of processes have entries of 32 bytes
#   growing            a list is too long for the caller's buffer twice in a row
#   chatty             the library prints to standard output
#   no-persistence     the limits are reset whenever a library starts and no process has one open
# Of a GPU:
#   lost, refused      it has fallen off the bus; it is counted, but its handle is refused
#   mig                it has two instances
#   no-energy, no-power, no-limits, no-memory, no-processes, no-utilization   that is not supported
#   no-process-memory  its processes' memory is all ones
#   no-samples         it has no samples of its processes' utilization
#   limit-fails        setting its limit fails
# Of checkpoints, for every process; `gpu-load --fault NAME` for one:
#   unsupported, lock-timeout            the lock is refused, or is not had in time
#   checkpoint-fails, restore-fails      in mid-copy, which leaves the process failed
#   checkpoint-hangs, restore-hangs      in mid-copy, until mended
# Always: a frozen process answers no call, and a restore into too little memory strands it.

# Where the agent's unit can write too. A host test sets another, and gets no nodes.
GPU_DIRECTORY=/dev/shm/gpus
GPU_DROP_IN=/run/systemd/system/ballastd.service.d/stand-in-gpus.conf

# add_gpus COUNT: exports LD_LIBRARY_PATH, and gives it to the agent's unit if that is installed afterwards.
add_gpus() {
	local uuid minor made nodes=''

	[[ $GPU_DIRECTORY != /dev/shm/gpus || -d /run/guest ]] || {
		echo 'add_gpus makes device nodes only in the guest' >&2
		return 1
	}
	[[ $GPU_DIRECTORY != /dev/shm/gpus ]] || nodes=nodes
	remove_gpus
	mkdir -m 755 "$GPU_DIRECTORY"
	use_gpu_driver new
	made=$(fake-gpus create "$GPU_DIRECTORY" "$1" $nodes) || return
	export LD_LIBRARY_PATH=$GPU_DIRECTORY
	GPU_UUIDS=() GPU_NODES=()
	while read -r uuid minor && [[ $uuid ]]; do
		GPU_UUIDS+=("$uuid") GPU_NODES+=("/dev/nvidia$minor")
		[[ ! $nodes ]] || mknod -m 666 "/dev/nvidia$minor" c 195 "$minor"
	done <<<"$made"
	[[ $nodes ]] || return 0
	mknod -m 666 /dev/nvidiactl c 195 255
	[[ -d /run/systemd/system ]] || return 0
	mkdir -p "${GPU_DROP_IN%/*}"
	printf '[Service]\nEnvironment=LD_LIBRARY_PATH=%s\n' "$GPU_DIRECTORY" >"$GPU_DROP_IN"
}

remove_gpus() {
	[[ -d $GPU_DIRECTORY ]] || return 0
	if [[ $GPU_DIRECTORY == /dev/shm/gpus && -d /run/guest ]]; then
		rm -rf "$GPU_DIRECTORY" /dev/nvidia* "$GPU_DROP_IN"
	else
		rm -rf "$GPU_DIRECTORY"
	fi
}

# use_gpu_driver new|old: the old one has no energy counter, MIG, checkpoints, or newer forms of calls.
use_gpu_driver() {
	local from

	from=$(type -P gpu-load) || return
	from=${from%/*}/stand-in-
	[[ $1 == new ]] || from+=old-
	install -m 755 "${from}nvml.so" "$GPU_DIRECTORY/libnvidia-ml.so.1"
	install -m 755 "${from}cuda.so" "$GPU_DIRECTORY/libcuda.so.1"
}

# gpu_fault NAME [INDEX]
gpu_fault() {
	fake-gpus fault "$@"
}

# gpu_mend NAME [INDEX], as it was set.
gpu_mend() {
	fake-gpus mend "$@"
}

# Limits and energy counters start again, and a library that was open fails from now on.
reload_gpu_driver() {
	fake-gpus reload
}

# gpu_limit INDEX, gpu_watts INDEX: the truth of this moment, in whole watts.
gpu_limit() {
	fake-gpus gpu "$1" limit
}

gpu_watts() {
	fake-gpus gpu "$1" watts
}

# gpu_limit_is INDEX WATTS
gpu_limit_is() {
	assert_equal "$(gpu_limit "$1")" "$2"
}

# gpu_process_is PID running|locked|copying|checkpointed|failed
gpu_process_is() {
	assert_equal "$(fake-gpus process "$1" state)" "$2"
}

# gpu_progress PID: the milliseconds of work that it has done.
gpu_progress() {
	fake-gpus process "$1" progress
}

# can_open_gpu INDEX [PREFIX]...: can_open_gpu 0 as_user alice ballast run --gpus 1 --
can_open_gpu() {
	"${@:2}" gpu-load --gpus "${GPU_UUIDS[$1]}" --work 0
}

# cannot_open_gpu INDEX [PREFIX]...: the kernel says EPERM.
cannot_open_gpu() {
	assert_contains "$(can_open_gpu "$@" 2>&1)" "${GPU_NODES[$1]}: Operation not permitted"
}

# Under bats the GPUs go when the guest is reset: after each test, or after the file if its agent serves them all.
if gpus_reset=$(declare -f reset_guest) && ! declare -F reset_guest_but_gpus >/dev/null; then
	eval "${gpus_reset/reset_guest/reset_guest_but_gpus}"
	reset_guest() {
		remove_gpus
		reset_guest_but_gpus
	}
fi
