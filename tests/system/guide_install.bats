# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# docs/guides/install.md with the checkout gone, and lab-server.md on what it has installed.
# Naming the cgroup version keeps it off Debian 13, since these are builds for this machine's userland.
# guest: systemd cgroup=v2 kernels=6.12 cpus=4 memory=8192 matrix
# make: deb guide-clone portable

load helpers
load guide
load guide_lab_server

setup() {
	prepare_guest
	mkdir "$WORK"/{kept,bin}
	cp docs/guides/*.md "$GUIDE_EXCEPTIONS" tests/system/guide_output.awk "$WORK/kept"
	# shellcheck disable=SC2034 # read_guide reads it
	GUIDES=$WORK/kept GUIDE_EXCEPTIONS=$WORK/kept/guide_exceptions
	cp /run/guest/bin/{json,workload} "$WORK/bin"
	rm -f /usr/sbin/policy-rc.d # a container's, which keeps services from starting
	systemctl start systemd-logind
	read_guide install
}

teardown() {
	clean_up_guide
}

# bring PACKAGE: to where the guide expects it.
bring() {
	install -D -m 644 -t "$WORK/ballast/build/packages" "$1"
}

hide_checkout() {
	cd "$WORK/ballast" || return
	mount -t tmpfs gone /ballast
	mount --bind "$WORK/bin" /run/guest/bin
	PATH=$SYSTEM_PATH:/run/guest/bin
}

# check_installation PREFIX
check_installation() {
	local agent

	follow '3. Check that it works' 137
	agent=$(systemctl show --property MainPID --value ballastd)
	output_is "$1/sbin/ballastd" readlink "/proc/$agent/exe"
	follow '4. Add your settings'
	run -125 ballast run --mem 7500M -- true
	assert_contains "$output" SystemReserve
}

check_lab_server() {
	follow_lab_server
	read_guide install
}

# is_removed PREFIX
is_removed() {
	output_is '' find "$1"/{bin,sbin,libexec} /sys/fs/bpf -maxdepth 1 -name 'ballast*'
	run -1 pgrep -x ballastd
}

@test "the Debian package installs as the guide says, runs the lab server, and goes again" {
	bring build/packages/ballast_*.deb
	hide_checkout
	# Reading the lists of packages and indexing the manual pages take minutes under emulation.
	mount -t tmpfs none /var/lib/apt/lists
	rm -f /var/lib/man-db/auto-update
	echo 'APT::Get::Assume-Yes true;' >/etc/apt/apt.conf.d/guide
	follow 'A Debian package'
	check_installation /usr
	check_lab_server
	follow 'Removing a package'
	is_removed /usr
	[[ ! -e /etc/ballast/ballast.conf && ! -e /var/lib/ballast && -e /etc/ballast/conf.d/site.conf ]]
}

@test "a clone by its git URL builds and installs as the guide says, runs the lab server, and goes again" {
	tar -C "$WORK" -xf build/packages/guide-clone.tar
	hide_checkout
	follow '1. Get the source'
	follow 'From source'
	check_installation /usr/local
	check_lab_server
	follow 'Removing an installation from source'
	is_removed /usr/local
	[[ -e /etc/ballast/conf.d/site.conf ]]
}

@test "the portable tarball installs as the guide says, and goes again" {
	bring build/packages/ballast-*-linux-x86_64.tar.gz
	hide_checkout
	mount -t tmpfs none /opt
	follow 'The portable tarball'
	check_installation /usr/local
	follow 'Removing the tarball'
	is_removed /usr/local
}
