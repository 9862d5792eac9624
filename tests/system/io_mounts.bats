# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Bytes on ext4, on NFS over the loopback, on 9p and on FUSE, against fio.
# guest: plain matrix
# make: test-modules

load helpers
load figures
load io
load module

TOP=/sys/fs/cgroup
MOUNT=$WORK/mount

setup() {
	mkdir "$MOUNT" "$WORK/served"
	warm_programs
}

# matches_fio_on DIRECTORY: buffered and direct. fio drops a file's cache before it starts.
matches_fio_on() {
	local file=(--filename="$1/file" --size=8M --fallocate=none)

	matches_fio write "${file[@]}" --rw=write --bs=64K --end_fsync=1
	matches_fio read "${file[@]}" --rw=read --bs=64K
	matches_fio direct "${file[@]}" --rw=randrw --bs=128K --direct=1 --ioengine=libaio --iodepth=4
}

# The kernel's server, with its tables filled in by hand as mountd would.
mount_nfs() {
	local server=/proc/fs/nfsd tables=/proc/net/rpc never=2147483647
	local options=$((0x2402)) # fsid=0, no_subtree_check, insecure

	modprobe -d "$MODULES/root" -a nfsd nfsv4
	mount -t tmpfs served "$WORK/served"
	mount -t nfsd nfsd $server
	echo 10 | tee $server/nfsv4{lease,grace}time >/dev/null
	echo '-2 -3 +4' >$server/versions
	echo 'tcp 2049' >$server/portlist
	echo 2 >$server/threads
	echo "nfsd 127.0.0.1 $never local" >$tables/auth.unix.ip/channel
	echo "local $WORK/served $never $options 65534 65534 0" >$tables/nfsd.export/channel
	printf 'local 1 %s %s %s\n' '\x00000000' $never "$WORK/served" >$tables/nfsd.fh/channel
	mount -i -t nfs4 -o addr=127.0.0.1,clientaddr=127.0.0.1,vers=4.2 127.0.0.1:/ "$MOUNT"
	: >"$MOUNT/file" # waits out the server's grace period
}

teardown() {
	! mountpoint -q "$MOUNT" || umount --force --lazy "$MOUNT"
	[[ ! -f /proc/fs/nfsd/threads ]] || echo 0 >/proc/fs/nfsd/threads
	[[ $(</proc/swaps) == *$DISK* ]] || mkswap -q "$DISK"
	clean_up
}

@test "on ext4, where a read from the cache does not count" {
	modprobe -d "$MODULES/root" -a crc32c ext4
	swapoff "$DISK"
	mkfs.ext4 -qF -O ^has_journal "$DISK" 64M
	mount "$DISK" "$MOUNT"
	start_agent SampleInterval=1m
	matches_fio_on "$MOUNT"
	cat "$MOUNT/file" >/dev/null
	ballast run --name cached -- dd if="$MOUNT/file" of=/dev/null bs=1M status=none
	has_moved cached 0 0
}

@test "on NFS" {
	mount_nfs
	start_agent SampleInterval=1m
	matches_fio_on "$MOUNT"
	matches_fio mapped --filename="$MOUNT/file" --size=8M --rw=read --bs=64K --ioengine=mmap
	assert_equal "$(stat -c %s "$WORK/served/file")" $((8 * MIB))
}

@test "on 9p" {
	start_agent SampleInterval=1m
	matches_fio_on "$OUT"
	# A read asks for more than the file has.
	ballast run --name short -- dd if="$OUT/file" of=/dev/null bs=5M status=none
	has_moved short '8 * MIB' 0
	rm "$OUT/file"
}

@test "on FUSE that is loaded after the agent, with more readers than kretprobes, and with no agent" {
	local reader

	mkdir $TOP/watched
	start_agent --watch=$TOP/watched SampleInterval=1m
	[[ -c /dev/fuse ]] || modprobe -d "$MODULES/root" fuse
	bindfs "$WORK/served" "$MOUNT"
	matches_fio_on "$MOUNT"
	matches_fio crowd --filename="$MOUNT/file" --size=1M --rw=read --bs=64K --direct=1 \
		--thread --numjobs=24

	# The old programs and the new both see some of these calls.
	run_in $TOP/watched sh -c "until [ -e $WORK/enough ]; do
		dd if=$MOUNT/file of=/dev/null bs=16K count=64 iflag=direct status=none; echo; done" \
		>"$WORK/rounds" 3>&- &
	reader=$!
	restart_agent
	: >"$WORK/enough"
	wait "$reader"
	kill_agent
	run_in $TOP/watched dd if=/dev/zero of="$MOUNT/file" bs=1M count=3 status=none
	start_agent --watch=$TOP/watched
	has_moved watched "$(wc -l <"$WORK/rounds") * MIB" '3 * MIB'
}

@test "tasks that find the map full are counted when they end" {
	swapoff "$DISK"
	start_agent MaxTasks=1024
	matches_fio crowd --filename="$DISK" --size=256K --rw=read --bs=32K --direct=1 \
		--thread --numjobs=100 --thinktime=1s --thinktime_blocks=7
}
