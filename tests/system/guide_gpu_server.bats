# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# docs/guides/gpu-server.md, on stand-in GPUs.
# guest: systemd kernels=6.12 cpus=4 memory=8192 matrix

load helpers
load guide
load gpus

teardown() {
	clean_up_guide
}

# opens_gpus COUNT CGROUP: a process of alice's in that cgroup.
opens_gpus() {
	local node count=0

	for node in "${GPU_NODES[@]}"; do
		run -1 sh -c "echo 0 >$2/cgroup.procs && exec setpriv --reuid alice cat $node"
		assert_matches "$output" 'No such device|Operation not permitted'
		[[ $output == *permitted ]] || count=$((count + 1))
	done
	assert_equal "$count" "$1"
}

cgroup_of() {
	echo "/sys/fs/cgroup$(cut -d: -f3 "/proc/$(<"$WORK/$1.pid")/cgroup")"
}

@test "the GPU server's guide keeps each job to its own GPUs, and a login off them all" {
	prepare_guest
	add_gpus 4
	start_installed_agent
	program alice train "LD_LIBRARY_PATH=$GPU_DIRECTORY exec gpu-load --memory 6G --ready $WORK/alice.pid"
	install /run/guest/bin/gpu-load "$WORK/notebook"
	program bob notebook "LD_LIBRARY_PATH=$GPU_DIRECTORY exec $WORK/notebook --memory 1G"
	read_guide gpu-server

	follow '1. Check that ballast sees the GPUs'
	follow '2. Run a job on two GPUs'
	follow '3. See who uses a GPU without asking'
	wait_for test -s "$WORK/alice.pid"
	train=$(cgroup_of alice)
	type_as alice "echo \$\$ >$WORK/shell.pid"
	shell=$(cgroup_of shell)
	opens_gpus 4 "$train"
	opens_gpus 4 "$shell"

	follow '4. Keep people to their own GPUs' 1
	opens_gpus 2 "$train"
	opens_gpus 0 "$shell"

	rm "$WORK/alice.pid"
	follow '5. Share the GPUs fairly'
	wait_for test -s "$WORK/alice.pid"
	tune=$(cgroup_of alice)
	opens_gpus 1 "$tune"

	follow 'Undoing it'
	opens_gpus 4 "$tune"
	opens_gpus 4 "$shell"
}
