// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The answer to each request that only looks. */

#include "agent/scenario.h"

/* A finished job, a running one with a step, and one that waits. */
static void start_jobs(const char *settings)
{
	struct sim_command *done, *build;

	boot(.acpi_meter = true);
	start_agent(settings);
	done = run(BOB, "name=done", .load = 1, .mib = 20);
	pass_seconds(2);
	finish(done, 0);
	build = run(ALICE, "name=build mem=200M cpus=1.5 time=1h", .load = 1, .mib = 100);
	run(ALICE, "name=cc", .load = 0.25, .mib = 30, .parent = build->process);
	run(BOB, "name=next cpus=2");
	pass_seconds(2);
}

SCENARIO(query_status)
{
	start_jobs("[queue default] Action=none\n[queue spare] Guarantee=10");
	ask(ALICE, "status");
	ask(ALICE, "cpus");
	ask(ALICE, "totals");
	ask(ALICE, "power");
}

SCENARIO(query_jobs)
{
	start_jobs("[queue default] Action=none");
	ask(ALICE, "jobs all");
	ask(ALICE, "show job=build");
	ask(ALICE, "show");
}

SCENARIO(query_tasks_and_events)
{
	start_jobs("[queue default] Action=none");
	ask(ALICE, "tasks");
	ask(ALICE, "tasks job=build threads");
	ask(ALICE, "tasks exited");
	ask(ALICE, "events");
}

SCENARIO(query_history)
{
	start_jobs("[queue default] Action=none");
	ask(ALICE, "history user=bob limit=5");
	ask(ALICE, "show job=77");
	ask(ALICE, "report job=done brief");
}

SCENARIO(private_data)
{
	start_jobs("PrivateData=yes\n[queue default] Action=none");
	ask(BOB, "jobs all brief");
	ask(BOB, "tasks");
	ask(BOB, "show job=build");
	ask(CAROL, "events");
	ask(BOB, "cancel job=build");
}
