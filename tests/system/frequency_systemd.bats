# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Jobs' own CPUs, where each job is a scope in its user's slice.
# guest: systemd kernels=6.12
# guest: systemd matrix

load helpers

@test "a job's own CPU is taken from another user's job, and outlasts a daemon-reload" {
	start_agent
	start_job -u bob shared -- say hello
	start_job -u alice own --cpus 1 --cpu-freq medium -- say hello
	systemctl daemon-reload
	file_is /sys/devices/system/cpu/cpufreq/policy1/scaling_cur_freq 1800000
	job_is_on own 1
	job_is_on shared 0
	ballast cancel own
	job_is_on shared 0-1
}
