# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# docs/guides/cluster-budget.md, with etcd in Debian's unit, and the guest's real cpufreq driver and meter.
# Naming the cgroup version keeps it off Debian 13, whose userland here has no etcd.
# guest: systemd cgroup=v2 kernels=6.12 memory=4096 matrix

load helpers
load guide

POLICY=/sys/devices/system/cpu/cpufreq/policy

teardown() {
	journalctl --unit etcd --no-pager | tail -n 10
	systemctl stop ballast-cluster etcd
	rm -rf /root/ballast-keys /etc/etcd /usr/bin/ballast-cluster /run/systemd/system/ballast-cluster.service
	clean_up_guide
}

install_cluster_service() {
	install /run/guest/bin/ballast-cluster /usr/bin
	install -m 644 -t /run/systemd/system /ballast/packaging/ballast-cluster.service
	systemd-sysusers /ballast/packaging/sysusers.conf
	echo '127.0.0.1 localhost node1' >"$WORK/hosts"
	mount --bind "$WORK/hosts" /etc/hosts
	mount -t tmpfs -o "uid=$(id -u etcd)" etcd /var/lib/etcd
}

# The meter gives 72, 92, 120 or 160 W with both CPUs at 1.2, 1.8, 2.4 or 3 GHz, busy or not.
@test "the cluster's guide holds a node to its part of the budget, through TLS and passwords" {
	prepare_guest
	install_cluster_service
	start_installed_agent
	echo performance | tee "$POLICY"{0,1}/scaling_governor
	read_guide cluster-budget

	follow '1. Check the meter'
	wait_for meter_between 160 160
	follow '2. Make certificates'
	follow '3. Start etcd'
	follow '4. Describe the cluster, and join it'
	wait_for meter_between 72 80

	follow '5. Set the budget'
	wait_for meter_between 90 125

	follow '6. Turn on authentication'
	wait_for meter_between 90 135
	printf '%s\n' 'Include /etc/ballast/conf.d/cluster.conf' >"$WORK/no-password.conf"
	run -1 ballast cluster cap 900 --config "$WORK/no-password.conf"
	assert_contains "$output" PasswordFile

	follow '7. Add the other nodes'
	follow 'Undoing it'
	wait_for meter_between 160 160
	file_is "${POLICY}0/scaling_max_freq" 3000000
}
