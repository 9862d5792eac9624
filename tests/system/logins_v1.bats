# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# On cgroup v1 the kernel refuses a quota that is lower than one inside it.
# guest: systemd cgroup=hybrid kernels=5.10
# guest: systemd cgroup=v1 kernels=6.1 matrix

load helpers
load logins

SLICE=/sys/fs/cgroup/memory/user.slice/user-2001.slice

@test "a user's quota is lowered below that of their job, which gets its own back afterwards" {
	local cgroup

	start_agent '[users]' 'Enforce=yes Cpus=2'
	start_job -u alice inner --cpus 1.5 -- hold 1M
	cgroup=$(job_field inner cgroup)
	wait_for kernel_has $SLICE cpu.max '200000 100000'
	kernel_has "$cgroup" cpu.max '150000 100000'

	reload_agent '[users]' 'Enforce=yes Cpus=0.5'
	wait_for kernel_has $SLICE cpu.max '50000 100000'
	reload_agent '[users]' 'Enforce=yes Cpus=2'
	wait_for kernel_has $SLICE cpu.max '200000 100000'
	wait_for kernel_has "$cgroup" cpu.max '150000 100000'
	output_lacks '"repair"' ballast events --json
}

@test "a memory limit below use stays pending, and says so" {
	log_in alice hold 60M
	start_agent '[users]' 'Enforce=yes Mem=50M'
	wait_for output_matches 'cgroup v1 cannot stop growth' job_field alice limits_reason
	job_has alice limits.memory_max null
	kernel_has $SLICE memory.max max
	is_alive "$(<"$WORK/alice.pid")"
}
