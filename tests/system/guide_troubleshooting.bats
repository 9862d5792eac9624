# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# docs/guides/troubleshooting.md: each test brings a symptom about, and then follows its section.
# guest: systemd kernels=6.12 memory=4096 matrix

load helpers
load guide

POLICY=/sys/devices/system/cpu/cpufreq/policy

setup() {
	prepare_guest
	start_installed_agent
	read_guide troubleshooting
}

teardown() {
	clean_up_guide
}

@test "the guide mends an agent that will not start, and a setting that has no effect" {
	follow 'Where to look first'
	systemctl stop ballastd
	echo Goverour=load >/etc/ballast/conf.d/site.conf
	follow 'The agent will not start' 1 2
	wait_for file_is "${POLICY}0/scaling_governor" userspace

	sed -i /^Include/d /etc/ballast/ballast.conf
	systemctl reload ballastd
	wait_for file_is "${POLICY}0/scaling_governor" "$BOOT_GOVERNOR"
	follow 'A setting has no effect'
	wait_for file_is "${POLICY}0/scaling_governor" userspace
}

@test "the guide explains and mends a job that waits, was killed, is frozen or is slow" {
	start_job -u alice train --cpus 1 -- hold 20M
	train=$(job_field train cgroup)
	program bob render "exec workload ready $WORK/render.pid sleep forever"
	type_as bob 'ballast submit --name render --cpus 2 -- ./render'
	job_has render state waiting
	follow 'A job waits'
	wait_for test -s "$WORK/render.pid"
	kernel_has "$(job_field render cgroup)" cpu.max '100000 100000'
	ballast cancel render

	program alice sort-data 'exec workload name sort-data hold 100M'
	run -137 as_user alice ballast run --name sort --mem 64M -- /home/alice/sort-data
	follow 'A job was killed'

	ballast suspend train
	follow 'A job is frozen'
	kernel_has "$train" frozen 1
	follow 'Resuming a job'
	kernel_has "$train" frozen 0
	ballast cancel train

	start_job -u alice solve --cpus 0.5 -- fork 1 'then' burn 1h
	follow 'A job is slow'
	kernel_has "$(job_field solve cgroup)" cpu.max '200000 100000'
}

@test "the guide finds a power cap that cannot be held, and puts the node back" {
	echo performance | tee "$POLICY"{0,1}/scaling_governor
	start_job -u alice solve --mem 100M -- fork 1 'then' burn 1h
	solve=$(job_field solve cgroup)
	ballast power cap --no-wait 50
	follow 'The power cap is not held'
	wait_for meter_between 80 100

	echo '[users] Enforce=yes Mem=1G' >/etc/ballast/conf.d/users.conf
	systemctl reload ballastd
	type_as bob true
	bob=/sys/fs/cgroup/user.slice/user-2002.slice
	wait_for kernel_has $bob memory.max $((1 << 30))
	ballast suspend solve
	follow 'Putting the node back'
	assert_equal "$(<"${POLICY}0/scaling_max_freq") $(<"${POLICY}1/scaling_max_freq")" '3000000 3000000'
	kernel_has "$solve" frozen 0
	kernel_has $bob memory.max $((1 << 30))
	[[ -d /sys/fs/bpf/ballast ]]

	follow 'After a crash, or to remove every trace'
	kernel_has $bob memory.max max
	kernel_has "$solve" memory.max $((100 << 20))
	[[ ! -e /sys/fs/bpf/ballast ]]
}
