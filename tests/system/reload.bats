# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# systemctl reload, inside the packaged unit. packages.bats and portable.bats try it as installed.
# guest: systemd kernels=6.1 matrix

load helpers
load service

DROP_IN=/run/systemd/system/ballastd.service.d/site.conf

teardown() {
	remove_service
	rm -rf "${DROP_IN%/*}" /etc/ballast
	clean_up
}

ceiling_is() {
	file_is "$(job_field small cgroup)/memory.max" $(($1 << 20))
}

@test "a reload fails on a refused file and names each mistake, and the old settings stay" {
	start_service MinRAMSpace=40M
	start_job -u alice small --mem 4M -- sleep 0
	printf '%s\n' MinRAMSpace=50M Goverour=load MetricsListen=:80 >/etc/ballast/ballast.conf
	run -1 systemctl reload ballastd
	wait_for output_matches 'ballast.conf:2: unknown key.*ballast.conf:3: MetricsListen.*are refused' \
		journalctl --unit ballastd --no-pager
	ceiling_is 40
	assert_equal "$(systemctl show --property MainPID --value ballastd)" "$AGENT_PID"
	run -1 as_user alice ballast reload
	assert_contains "$output" 'only root'
	run -2 ballast reload --json
	assert_equal "$(json reloaded 'mistakes|length' <<<"$output")" $'false\n2'

	echo MinRAMSpace=50M >/etc/ballast/ballast.conf
	systemctl reload ballastd
	ceiling_is 50
	echo MinRAMSpace=60M >/etc/ballast/ballast.conf
	kill -HUP "$AGENT_PID"
	wait_for ceiling_is 60
}

@test "the outcome is the agent's own, with another file, and with one that only its sandbox hides" {
	mkdir -p "${DROP_IN%/*}"
	printf '%s\n' '[Service]' ExecStart= 'ExecStart=/usr/sbin/ballastd --observe --config /etc/ballast/other.conf' >"$DROP_IN"
	install_service Nonsense=1
	: >/etc/ballast/other.conf
	start_unit start
	systemctl reload ballastd
	: >/root/hidden.conf
	echo 'Include /root/hidden.conf' >/etc/ballast/other.conf
	ballastd --check --config /etc/ballast/other.conf
	run -1 systemctl reload ballastd
	assert_contains "$(ballast status)" 'cannot read /root/hidden.conf'
}

@test "the service starts before its CgroupConf is there, and takes it when it comes" {
	start_service CgroupConf=/run/slurm/conf/cgroup.conf
	start_job -u alice small --mem 100M -- sleep 0
	ceiling_is 100
	mkdir -p /run/slurm /var/spool/slurmd/conf-cache
	printf '%s\n' ConstrainRAMSpace=yes AllowedRAMSpace=150 >/var/spool/slurmd/conf-cache/cgroup.conf
	ln -s /var/spool/slurmd/conf-cache /run/slurm/conf
	wait_for ceiling_is 150
	rm -r /run/slurm
	run -1 systemctl reload ballastd
	ceiling_is 150
}
