// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A job's life: its launch, steps, limits and end. */

#include "agent/scenario.h"

SCENARIO(launch)
{
	struct sim_command *build, *plain;

	boot();
	start_agent("");
	build = run(ALICE, "name=build mem=200M cpus=1", .load = 2, .mib = 100);
	plain = run(BOB, "name=plain", .load = 0.5, .mib = 10);
	pass_seconds(3);
	finish(build, 0);
	finish(plain, 3);
	pass_seconds(1);
	stop_agent();
}

SCENARIO(launch_in_scope)
{
	struct sim_command *build, *service;

	boot(.systemd = true);
	start_agent("");
	build = run(ALICE, "name=build mem=200M cpus=1", .load = 1, .mib = 100);
	service = run(ROOT, "name=service");
	pass_seconds(2);
	finish(build, 0);
	finish(service, 0);
	faults.systemd_down = true;
	run(BOB, "name=unlucky");
	pass_seconds(2);
	stop_agent();
}

SCENARIO(launch_fails)
{
	boot();
	start_agent("");
	fail_writes("*/memory.max", EIO);
	run(ALICE, "name=no-ceiling mem=100M");
	fail_writes("*/cgroup.procs", EACCES);
	run(ALICE, "name=no-move");
	fail_writes(NULL, 0);
	faults.maps_full = true;
	run(ALICE, "name=no-count");
	pass_seconds(1);
	faults.maps_full = false;
	remove_cgroup(CGROUPS "/ballast");
	run(ALICE, "name=new-parent");
	pass_seconds(1);
}

SCENARIO(refusals)
{
	boot();
	start_agent("MaxJobs=2\n[queue default] MaxTime=1h\n[queue staff] Users=@staff");
	run(ALICE, "name=huge mem=3G");
	run(ALICE, "name=wide cpus=3");
	run(ALICE, "name=long time=2h");
	run(ALICE, "name=proud priority=1");
	run(ALICE, "name=safe protect");
	run(ALICE, "name=lost queue=nowhere");
	run(ALICE, "name=12");
	run(ALICE, "name=odd cpus=many");
	run(BOB, "name=stranger queue=staff");
	run(ALICE, "name=member queue=staff");
	run(ROOT, "name=free time=2h priority=9 protect");
	run(BOB, "name=third");
	ask(BOB, "cancel job=member");
	ask(BOB, "cancel job=nobody");
	ask(BOB, "power_cap watts=100");
	ask(BOB, "run name=no-child");
	ask(BOB, "attach job=1");
	ask(BOB, "dance");
	ask(BOB, "status version=2");
}

SCENARIO(no_way_out_of_a_limit)
{
	struct sim_process *shell;

	boot();
	start_agent("");
	make_cgroup(CGROUPS "/cage");
	write_file(CGROUPS "/cage/memory.max", "104857600");
	shell = spawn(ALICE, "shell");
	move_process(shell, CGROUPS "/cage");
	run(ALICE, "name=escape", .parent = shell);
	run(ALICE, "name=from-slurm", .parent = start_slurm_step(7, "batch", ALICE));
}

SCENARIO(steps)
{
	struct sim_command *script, *inner, *outer;

	boot();
	start_agent("");
	script = run(ALICE, "name=script mem=400M cpus=2", .mib = 10);
	inner = run(ALICE, "name=inner mem=1G cpus=1", .load = 2, .mib = 50,
		    .parent = script->process);
	outer = run(ALICE, "name=outer job=script mem=100M time=2s", .load = 0.5);
	run(ALICE, "name=nested", .parent = inner->process);
	run(ALICE, "name=proud priority=0", .parent = script->process);
	run(BOB, "name=intruder job=script");
	pass_seconds(1);
	ask(ALICE, "update job=script step=1 mem=200M");
	ask(ALICE, "suspend job=script step=1");
	ask(ALICE, "resume job=script step=1");
	finish(inner, 1);
	pass_seconds(2);
	assert_non_null(outer->record);
	finish(script, 0);
	ask(ALICE, "show job=script brief");
}

SCENARIO(strays)
{
	struct sim_command *job;

	boot(.old_kernel = true);
	start_agent("");
	job = run(ALICE, "name=parent");
	spawn(ALICE, "polite", .parent = job->process);
	spawn(ALICE, "stubborn", .parent = job->process, .on_sigterm = IGNORES_SIGTERM);
	finish(job, 0);
	pass_seconds(2);
}

SCENARIO(limits)
{
	boot();
	start_agent("AllowedRAMSpace=150 AllowedSwapSpace=50 MaxRAMPercent=50 SystemReserve=48M");
	run(ALICE, "name=tiny mem=1M");
	run(ALICE, "name=usual mem=200M cpus=0.25", .load = 1);
	run(ALICE, "name=unbounded");
	pass_seconds(2);
	ask(ALICE, "show job=usual");
	reload_agent("ConstrainSwapSpace=no");
	reload_agent("ConstrainSwapSpace=no ConstrainRAMSpace=no");
	pass_seconds(1);
}

SCENARIO(no_memory_controller)
{
	boot(.no_memory_controller = true);
	start_agent("");
	run(ALICE, "name=limited mem=100M");
	finish(run(ALICE, "name=plain", .mib = 10), 0);
}

SCENARIO(update)
{
	boot();
	start_agent("[queue default] MaxUserPriority=5 MaxTime=1h");
	run(ALICE, "name=build mem=200M cpus=1", .load = 2, .mib = 50);
	run(BOB, "name=other mem=1G cpus=0.5");
	pass_seconds(1);
	ask(ALICE, "update job=build mem=400M cpus=1.5 time=10m priority=3 name=renamed");
	ask(ALICE, "update job=1 mem=1500M");
	ask(ALICE, "update job=1 priority=6");
	ask(ALICE, "update job=1 time=2h");
	ask(ALICE, "update job=1 cpu_freq=low");
	ask(ALICE, "update job=1 step=4 mem=1M");
	ask(ROOT, "update job=1 mem=300M");
	ask(ALICE, "update job=1 mem=400M");
	ask(ALICE, "update job=1 mem=100M");
	pass_seconds(1);
}

SCENARIO(pending_ceiling)
{
	struct sim_command *job;

	boot();
	start_agent("");
	job = run(ALICE, "name=big mem=400M", .mib = 300);
	pass_seconds(1);
	ask(ALICE, "update job=big mem=200M");
	pass_seconds(5);
	ask(ALICE, "jobs");
	set_memory(job->process, 100);
	pass_seconds(2);
}

SCENARIO(lowered_ceiling_swaps)
{
	boot();
	start_agent("AllowedSwapSpace=100");
	run(ALICE, "name=big mem=80M", .mib = 66);
	pass_seconds(1);
	ask(ALICE, "update job=big mem=64M");
	pass_seconds(2);
}

SCENARIO(forced_ceiling)
{
	boot();
	start_agent("");
	run(ALICE, "name=big mem=400M", .mib = 300);
	pass_seconds(1);
	ask(ALICE, "update job=big mem=200M force");
	pass_seconds(1);
}

SCENARIO(repair)
{
	boot();
	start_agent("");
	run(ALICE, "name=kept mem=200M cpus=1", .load = 1, .mib = 50);
	pass_seconds(1.5);
	write_file(JOB_CGROUP(1) "/memory.max", "max");
	write_file(JOB_CGROUP(1) "/cpu.max", "max 100000");
	write_file(CGROUPS "/ballast/memory.max", "max");
	pass_seconds(2);
	fail_writes("*/1/memory.swap.max", EIO);
	write_file(JOB_CGROUP(1) "/memory.swap.max", "max");
	pass_seconds(2);
	fail_writes(NULL, 0);
	pass_seconds(2);
}

SCENARIO(moved_out)
{
	struct sim_command *job;

	boot();
	start_agent("");
	job = run(ALICE, "name=loose mem=100M");
	move_process(job->process, CGROUPS);
	pass_seconds(3);
}

SCENARIO(stall)
{
	struct sim_command *job;

	boot();
	start_agent("AllowedRAMSpace=150 StallTimeout=3s");
	job = run(ALICE, "name=tight mem=100M", .load = 1, .mib = 120);
	pass_seconds(6);
	ask(ALICE, "show job=tight brief");
	set_memory(job->process, 200);
	pass_seconds(1);
}

SCENARIO(oom)
{
	struct sim_command *survivor;

	boot(.no_swap = true);
	start_agent("");
	run(ALICE, "name=greedy mem=100M", .mib = 150);
	survivor = run(ALICE, "name=survivor mem=300M", .mib = 10);
	run(ALICE, "name=step mem=50M", .mib = 80, .parent = survivor->process);
	spawn(ALICE, "child", .mib = 400, .parent = survivor->process);
	finish(survivor, 0);
	spawn(ROOT, "database", .mib = 900);
	run(BOB, "name=crowded", .mib = 1500);
	run(BOB, "name=endless", .mib = 5000);
	pass_seconds(1);
}

SCENARIO(time_limit)
{
	boot();
	start_agent("KillWait=2s\n[queue short] MaxTime=4s");
	run(ALICE, "name=polite time=2s", .on_sigterm = HANDLES_SIGTERM);
	run(ALICE, "name=stubborn time=3s", .on_sigterm = IGNORES_SIGTERM);
	run(ALICE, "name=paused queue=short");
	pass_seconds(1);
	ask(ALICE, "suspend job=paused");
	pass_seconds(5);
	ask(ALICE, "resume job=paused");
	pass_seconds(4);
}

SCENARIO(cancel)
{
	struct sim_command *orphan;

	boot();
	start_agent("KillWait=2s");
	run(ALICE, "name=mine");
	run(ALICE, "name=stubborn", .on_sigterm = IGNORES_SIGTERM);
	run(ALICE, "name=frozen", .on_sigterm = HANDLES_SIGTERM);
	orphan = run(ALICE, "name=orphan");
	ask(ALICE, "cancel job=mine");
	ask(ALICE, "cancel job=mine");
	ask(ROOT, "cancel job=stubborn");
	ask(ALICE, "suspend job=frozen");
	ask(ALICE, "cancel job=frozen");
	send_signal(orphan->client, SIGKILL);
	pass_seconds(1);
}

SCENARIO(suspend)
{
	struct sim_command *job;

	boot();
	start_agent("");
	job = run(ALICE, "name=work", .load = 1, .on_sigterm = HANDLES_SIGTERM);
	pass_seconds(1);
	ask(ALICE, "suspend job=work");
	pass_seconds(1);
	ask(ALICE, "resume job=work");
	ask(ROOT, "suspend job=work");
	ask(ALICE, "resume job=work");
	write_file(JOB_CGROUP(1) "/cgroup.freeze", "0");
	pass_seconds(2);
	ask(ALICE, "suspend job=work");
	press_ctrl_c(job);
	pass_seconds(1);
}

SCENARIO(freeze_fails)
{
	boot();
	start_agent("");
	run(ALICE, "name=stuck", .unfreezable = true);
	run(ALICE, "name=usual");
	ask(ALICE, "suspend job=stuck");
	fail_writes("*/cgroup.freeze", EIO);
	ask(ALICE, "suspend job=usual");
	fail_writes(NULL, 0);
	ask(ALICE, "suspend job=usual");
	fail_writes("*/cgroup.freeze", EIO);
	ask(ALICE, "resume job=usual");
}

SCENARIO(v1_job)
{
	struct sim_command *job;

	boot(.v1 = true);
	start_agent("AllowedSwapSpace=50 MemorySwappiness=10 KillWait=1s");
	job = run(ALICE, "name=old mem=200M cpus=1", .load = 2, .mib = 150,
		  .on_sigterm = IGNORES_SIGTERM);
	run(ALICE, "name=part cpus=0.5", .load = 1, .parent = job->process);
	pass_seconds(1);
	ask(ALICE, "update job=old mem=400M");
	ask(ALICE, "update job=old mem=50M");
	ask(ALICE, "update job=old mem=120M");
	write_file(CGROUPS "/cpu/ballast/1/step_1/cpu.cfs_quota_us", "-1");
	pass_seconds(4);
	ask(ALICE, "suspend job=old");
	ask(ALICE, "cancel job=old");
	run(BOB, "name=forced mem=200M", .mib = 150);
	ask(BOB, "update job=forced mem=50M force");
	stop_agent();
}

SCENARIO(v1_under_systemd)
{
	struct sim_command *job;

	boot(.v1 = true, .systemd = true);
	start_agent("");
	job = run(ALICE, "name=old mem=200M cpus=1", .load = 1, .mib = 50);
	ask(ALICE, "suspend job=old");
	ask(ALICE, "resume job=old");
	finish(job, 0);
	stop_agent();
}
