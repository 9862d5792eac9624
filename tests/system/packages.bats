# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What an administrator installs works with the checkout gone, and leaves the node as it was.
# guest: systemd kernels=6.12 matrix
# make: deb fresh-clone

load helpers

export TEST_SECONDS=240
GOVERNOR=/sys/devices/system/cpu/cpufreq/policy0/scaling_governor

setup() {
	cp build/packages/ballast_*.deb "$WORK/ballast.deb"
	cp build/packages/fresh-clone.tar "$WORK"
	mkdir "$WORK/bin"
	cp /run/guest/bin/{json,workload} "$WORK/bin"
	cd /
	mount -t tmpfs gone /ballast
	mount -t tmpfs gone /run/guest/bin
	PATH=/usr/local/sbin:/usr/local/bin:$PATH:$WORK/bin
	rm -f /usr/sbin/policy-rc.d # a container's, which keeps services from starting
}

teardown() {
	journalctl --unit ballastd --no-pager | tail -n 30
	systemctl stop ballastd || true
	clean_up
}

@test "the package runs a job, upgrades without disturbing it, and restores the node when removed" {
	dpkg --no-triggers --install "$WORK/ballast.deb"
	systemctl is-active ballastd
	echo MetricsListen=127.0.0.1:9753 >>/etc/ballast/ballast.conf
	echo Goverour=load >/etc/ballast/conf.d/site.conf
	run -1 systemctl reload ballastd
	echo Governor=load >/etc/ballast/conf.d/site.conf
	systemctl reload ballastd
	wait_for file_is $GOVERNOR userspace
	wait_for bash -c ': </dev/tcp/127.0.0.1/9753'
	run -137 as_user alice ballast run --name greedy --mem 40M -- workload hold 60M
	start_job -u alice steady --mem 64M --cpus 0.5 -- burn 200ms
	ballast suspend steady
	cgroup=$(job_field steady cgroup) figures=$(job_field steady id cpu_ns processes incomplete)
	agent=$(ballast status --json | json pid)

	dpkg --no-triggers --install "$WORK/ballast.deb"
	assert_between "$(ballast status --json | json pid)" "$agent + 1" '1 << 22'
	assert_equal "$(job_field steady id cpu_ns processes incomplete)" "$figures"
	assert_equal "$(kernel_values "$cgroup" frozen cpu.max) $(job_field steady suspensions)" '1 50000 100000 1'
	output_lacks '"restore"' ballast events --json
	assert_contains "$(ballast history)" greedy
	assert_equal "$(ballast status --json | json 'warnings|length')" 0

	systemctl kill --kill-whom main --signal KILL ballastd
	wait_for ballast status
	rm /etc/ballast/conf.d/site.conf
	dpkg --no-triggers --purge ballast
	assert_equal "$(kernel_values "$cgroup" frozen cpu.max)" '0 max 100000'
	file_is $GOVERNOR "$BOOT_GOVERNOR"
	is_alive "$(<"$WORK/steady.pid")"
	[[ ! -e /sys/fs/bpf/ballast && ! -e /var/lib/ballast && ! -e /etc/ballast && ! -e /usr/sbin/ballastd ]]
}

@test "an upgrade keeps a submitted job running, with its exit status, and one that waits for it" {
	dpkg --no-triggers --install "$WORK/ballast.deb"
	cd "$WORK"
	first=$(as_user alice ballast submit --parsable --name first --mem 64M -- workload ready first.pid await go exit 7)
	as_user alice ballast submit --name second --dependency "afternotok:$first" -- workload ready second.pid exit 8
	wait_for test -s first.pid
	pid=$(<first.pid) cgroup=$(job_field first cgroup) agent=$(ballast status --json | json pid)

	dpkg --no-triggers --install "$WORK/ballast.deb"
	is_gone "$agent"
	is_alive "$pid"
	assert_equal "$(kernel_values "$cgroup" memory.max)" $((64 << 20))
	[[ ! -e second.pid ]]
	: >go
	run -7 ballast wait first
	run -8 ballast wait second
	dpkg --no-triggers --purge ballast
}

@test "make install from a fresh clone gives a service that runs a job, and uninstall leaves nothing" {
	tar -C "$WORK" -xf "$WORK/fresh-clone.tar"
	make -s -C "$WORK/ballast" --assume-old=all install
	mv "$WORK/ballast" "$WORK/elsewhere"
	systemctl daemon-reload
	systemctl start ballastd
	assert_equal "$(type -p ballast)" /usr/local/bin/ballast
	run -137 as_user alice ballast run --name greedy --mem 40M -- workload hold 60M
	has_history() { [[ $(ballast history) == *greedy* ]]; }
	wait_for has_history
	systemctl stop ballastd
	make -s -C "$WORK/elsewhere" uninstall
	output_is '' find /usr/local -name '*ballast*'
}
