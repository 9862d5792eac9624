# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The tarball of `make portable`, on a system older than RHEL 9 and Ubuntu 22.04, and on a newer one.
# guest: systemd userland=debian11 kernels=5.10 matrix
# guest: systemd userland=debian13 kernels=6.12 matrix
# make: portable

load helpers
load terminal

export TEST_SECONDS=240

setup() {
	mkdir "$WORK"/{bin,tarball}
	tar -C "$WORK/tarball" --strip-components 1 -xf build/packages/ballast-*-linux-x86_64.tar.gz
	cp /run/guest/bin/{json,workload} "$WORK/bin"
	cd /
	mount -t tmpfs gone /ballast
	mount -t tmpfs gone /run/guest/bin
	PATH=/usr/local/sbin:/usr/local/bin:$PATH:$WORK/bin
}

teardown() {
	journalctl --unit ballastd --no-pager | tail -n 30
	systemctl stop ballastd || true
	clean_up
}

@test "without one of its libraries it installs nothing, and names the package" {
	local library

	library=$(realpath /usr/lib/*/libmicrohttpd.so.12)
	mv "$library" "$WORK/library"
	run "$WORK/tarball/install"
	mv "$WORK/library" "$library"
	assert_matches "$status $output" '^1 .*apt-get install libmicrohttpd12$'
	output_is '' find /usr/local -name '*ballast*'
}

@test "it installs a service that enforces, upgrades it by a handover, and restores the node when removed" {
	"$WORK/tarball/install"
	echo MetricsListen=127.0.0.1:9753 >>/etc/ballast/ballast.conf
	systemctl enable --now ballastd
	echo Goverour=load >/etc/ballast/conf.d/site.conf
	run -1 systemctl reload ballastd
	echo Performance=60 >/etc/ballast/conf.d/site.conf
	systemctl reload ballastd
	run -137 as_user alice ballast run --name greedy --mem 40M -- workload hold 60M
	start_job -u alice steady --mem 64M --cpus 0.5 -- burn 200ms
	ballast suspend steady
	cgroup=$(job_field steady cgroup) agent=$(ballast status --json | json pid)

	"$WORK/tarball/install"
	assert_between "$(ballast status --json | json pid)" "$agent + 1" '1 << 22'
	assert_equal "$(kernel_values "$cgroup" frozen cpu.max memory.max)" "1 50000 100000 $((64 << 20))"
	# Between them, these use every library.
	wait_for output_matches greedy ballast history
	wait_for output_matches steady curl -sf http://127.0.0.1:9753/metrics
	open_terminal 120 30 'ballast top'
	wait_for screen_shows steady
	run -0 ballast-cluster --version
	assert_matches "$output" '^ballast-cluster [0-9.]+$'

	"$WORK/tarball/install" --remove
	assert_equal "$(kernel_values "$cgroup" frozen cpu.max)" '0 max 100000'
	output_is '' find /usr/local /etc/systemd/system /sys/fs/bpf -name '*ballast*'
	grep -q ^MetricsListen /etc/ballast/ballast.conf
}
