// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Who waits, who is preempted, and how. */

#include "agent/scenario.h"

SCENARIO(waiting)
{
	struct sim_command *first, *impatient;

	boot();
	start_agent("[queue default] Action=none PassTime=2s");
	first = run(ALICE, "name=first cpus=1.5 mem=100M", .load = 1);
	run(BOB, "name=second cpus=2 mem=100M", .load = 2);
	run(CAROL, "name=hurried cpus=1 no_wait");
	pass_seconds(3);
	run(CAROL, "name=small cpus=0.5");
	impatient = run(CAROL, "name=impatient cpus=1");
	ask(BOB, "suspend job=second");
	ask(BOB, "jobs brief");
	press_ctrl_c(impatient);
	pass_seconds(10);
	finish(first, 0);
	pass_seconds(1);
	ask(BOB, "cancel job=second");
}

SCENARIO(waiting_for_memory_outside)
{
	struct sim_process *database;

	boot();
	start_agent("");
	database = spawn(ROOT, "database", .mib = 1500);
	run(ALICE, "name=large mem=1G", .mib = 500);
	pass_seconds(1);
	ask(ALICE, "status");
	end_process(database, 0);
	pass_seconds(2);
}

SCENARIO(preempt_by_suspend)
{
	struct sim_command *urgent;

	boot();
	start_agent("[queue default] MaxUserPriority=10 Grace=2s MinRunTime=3s");
	run(ALICE, "name=low cpus=2 time=1h warn_signal=10", .load = 2, .mib = 50);
	pass_seconds(1);
	urgent = run(BOB, "name=urgent cpus=1 priority=5", .load = 1);
	pass_seconds(6);
	ask(ALICE, "resume job=low");
	ask(ALICE, "show job=low brief");
	finish(urgent, 0);
	pass_seconds(1);
}

SCENARIO(preempt_by_kill)
{
	boot();
	start_agent("[queue default] MaxUserPriority=10 Action=kill Grace=2s MinRunTime=0 "
		    "AllowProtect=yes");
	run(ALICE, "name=safe cpus=1 protect", .load = 1);
	run(ALICE, "name=low cpus=1", .load = 1, .on_sigterm = IGNORES_SIGTERM);
	pass_seconds(1);
	run(BOB, "name=urgent cpus=1 priority=5", .load = 1);
	pass_seconds(6);
}

SCENARIO(preemption_withdrawn)
{
	boot();
	start_agent("[queue default] MaxUserPriority=10 Grace=5s MinRunTime=0");
	run(ALICE, "name=low cpus=2", .load = 2);
	run(BOB, "name=urgent cpus=1 priority=5");
	pass_seconds(2);
	ask(BOB, "cancel job=urgent");
	pass_seconds(5);
}

SCENARIO(preempt_steps)
{
	struct sim_command *script, *urgent;

	boot();
	start_agent(EAGER_QUEUE);
	script = run(ALICE, "name=script");
	run(ALICE, "name=one cpus=1", .load = 1, .parent = script->process);
	run(ALICE, "name=two cpus=1", .load = 1, .parent = script->process);
	run(ALICE, "name=three cpus=1", .load = 1, .parent = script->process);
	pass_seconds(1);
	urgent = run(BOB, "name=urgent cpus=1 priority=5", .load = 1);
	pass_seconds(2);
	finish(urgent, 0);
	pass_seconds(1);
}

SCENARIO(preempt_for_share_and_guarantee)
{
	boot(.cpus = 4);
	start_agent(
		"[queue default] Grace=0 MinRunTime=0 MinUserShare=50 OrderPolicy=userlimit_first\n"
		"[queue owners] Guarantee=25 Grace=0 MinRunTime=0");
	run(ALICE, "name=a1 cpus=2", .load = 2);
	run(ALICE, "name=a2 cpus=1", .load = 1);
	run(ALICE, "name=a3 cpus=1", .load = 1);
	pass_seconds(1);
	run(BOB, "name=fair cpus=1", .load = 1);
	pass_seconds(2);
	run(CAROL, "name=owner cpus=1 queue=owners", .load = 1);
	pass_seconds(2);
}

SCENARIO(preempt_unfreezable)
{
	boot();
	start_agent(EAGER_QUEUE);
	run(ALICE, "name=stuck cpus=2", .load = 2, .unfreezable = true);
	run(BOB, "name=urgent cpus=1 priority=5");
	pass_seconds(15);
}

SCENARIO(preempt_under_memory_pressure)
{
	struct sim_command *growing;

	boot();
	start_agent("[queue default] Basis=measured Action=auto Grace=1s MinRunTime=0 "
		    "MaxUserPriority=5");
	run(ALICE, "name=low mem=1500M", .mib = 600);
	pass_seconds(1);
	growing = run(BOB, "name=growing mem=1400M priority=1", .mib = 100);
	pass_seconds(2);
	set_memory(growing->process, 1350);
	pass_seconds(3);
	finish(growing, 0);
	pass_seconds(3);
}

static void swap_out_a_victim(void)
{
	struct sim_command *urgent;

	start_agent(EAGER_QUEUE);
	run(ALICE, "name=low mem=1G", .mib = 800);
	pass_seconds(1);
	urgent = run(BOB, "name=urgent mem=1600M priority=5", .mib = 1500);
	pass_seconds(2);
	finish(urgent, 0);
	pass_seconds(3);
}

SCENARIO(swap_out)
{
	boot();
	swap_out_a_victim();
}

SCENARIO(swap_out_on_old_kernel)
{
	boot(.old_kernel = true);
	swap_out_a_victim();
}

SCENARIO(swap_out_on_v1)
{
	boot(.v1 = true);
	swap_out_a_victim();
}

SCENARIO(swap_out_fails)
{
	boot();
	start_agent("[queue default] MaxUserPriority=10 Grace=0 MinRunTime=0 Action=auto");
	run(ALICE, "name=low mem=1G", .mib = 800);
	pass_seconds(1);
	fail_writes("*/memory.swap.max", EIO);
	faults.thread_delay_ns = NS_PER_SEC;
	run(BOB, "name=urgent mem=1600M priority=5", .mib = 1500);
	pass_seconds(7);
}

SCENARIO(locked_memory_is_not_swapped)
{
	boot();
	start_agent("[queue default] MaxUserPriority=10 Grace=0 MinRunTime=0 Action=auto");
	run(ALICE, "name=locked mem=1G", .mib = 800, .locked_mib = 800);
	pass_seconds(1);
	run(BOB, "name=urgent mem=1600M priority=5", .mib = 1500);
	pass_seconds(2);
}
