// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The agent's own life: reloads, stops, crashes and its helpers. */

#include "agent/scenario.h"

SCENARIO(reload)
{
	boot();
	assert_non_null(try_start_agent("Nonsense=1"));
	start_agent("");
	run(ALICE, "name=kept mem=200M", .mib = 50);
	reload_agent("AllowedRAMSpace=150 SystemReserve=1G");
	pass_seconds(1);
	reload_agent("AlowedRAMSpace=100");
	ask(ROOT, "show job=kept brief");
	reload_agent("[cluster] SafeShare=100 User=nobody");
	pass_seconds(1);
}

/* A job that runs, one that its owner has suspended, one that is preempted, and one that waits. */
static struct sim_command *fill_node(void)
{
	struct sim_command *urgent;

	start_agent("Governor=load\n" EAGER_QUEUE);
	run(ALICE, "name=paused mem=100M time=1h", .mib = 50);
	ask(ALICE, "suspend job=paused");
	run(ALICE, "name=victim cpus=2", .load = 2);
	urgent = run(BOB, "name=urgent cpus=1 priority=5", .load = 1);
	run(CAROL, "name=waiting cpus=2");
	pass_seconds(2);
	return urgent;
}

SCENARIO(stop)
{
	struct sim_command *urgent;

	boot();
	urgent = fill_node();
	assert_true(stop_agent());
	finish(urgent, 0);
	start_agent(NULL);
	pass_seconds(2);
	ask(ROOT, "jobs all brief");
}

SCENARIO(handover)
{
	struct sim_command *urgent;

	boot();
	urgent = fill_node();
	stop_agent_for_handover();
	pass_seconds(1);
	start_agent(NULL);
	pass_seconds(2);
	finish(urgent, 0);
	ask(ROOT, "jobs all brief");
}

SCENARIO(crash)
{
	struct sim_command *urgent;

	boot(.systemd = true);
	urgent = fill_node();
	kill_agent();
	pass_seconds(1);
	finish(urgent, 7);
	run(BOB, "name=meanwhile");
	pass_seconds(1);
	start_agent(NULL);
	pass_seconds(2);
	ask(ROOT, "jobs all brief");
}

SCENARIO(reboot)
{
	boot(.acpi_meter = true);
	fill_node();
	ask(ROOT, "power_cap watts=170");
	reboot_node();
	start_agent(NULL);
	run(ALICE, "name=afterwards");
	pass_seconds(1);
	ask(ROOT, "jobs all brief");
}

SCENARIO(clock_step)
{
	struct sim_command *job;

	boot();
	start_agent("");
	job = run(ALICE, "name=steady time=1m");
	pass_seconds(1);
	step_clock(-3600);
	pass_seconds(1);
	finish(job, 0);
	ask(ALICE, "jobs all");
}

SCENARIO(disk_full)
{
	boot(.acpi_meter = true);
	start_agent("");
	fail_writes("/var/lib/*", ENOSPC);
	run(ALICE, "name=spilled cpus=1", .load = 1);
	ask(ROOT, "power_cap watts=100");
	kill_agent();
	start_agent(NULL);
	fail_writes(NULL, 0);
	pass_seconds(2);
	stop_agent();
}

SCENARIO(damaged_state)
{
	boot();
	write_file("/var/lib/ballast/jobs/3.json", "{\"version\":1,\"id\":3}");
	write_file("/var/lib/ballast/jobs/4.json", "{");
	write_file("/var/lib/ballast/power-cap.json", "?");
	start_agent("");
	stop_agent();
	write_file("/var/lib/ballast/jobs/5.json", "{\"version\":99,\"id\":5}");
	assert_non_null(try_start_agent(NULL));
	fail_writes("*/agent.lock", EWOULDBLOCK);
	assert_non_null(try_start_agent(NULL));
}

SCENARIO(helpers)
{
	boot();
	start_agent("MetricsListen=127.0.0.1:9100 MetricsTextfile=/run/ballast.prom");
	pass_seconds(1);
	send_signal(helper_process("ballast-history"), SIGKILL);
	finish(run(ALICE, "name=late"), 0);
	ask(ALICE, "history");
	pass_seconds(2);
	reload_agent("HistoryRetention=1d");
	pass_seconds(1);
	reload_agent("History=no");
	ask(ALICE, "history");
	ask(ALICE, "report job=late brief");
	faults.no_helpers = true;
	reload_agent("");
	pass_seconds(2);
	ask(ALICE, "show job=99");
}
