// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Faults that the agent has had, each with its neighbours of the same kind. */

#include <math.h>

#include "agent/scenario.h"

#define ALICES_SLICE "user-2001.slice"

static void restart_agent(void)
{
	stop_agent_for_handover();
	start_agent(NULL);
}

/* A queue that a reload removes. */

static void remove_queue_of_a_job(const char *rules, const char *afterwards)
{
	AUTO_FREE char *settings = xasprintf("%s[queue gone] %s", afterwards, rules);

	boot();
	start_agent(settings);
	run(ALICE, "name=stray queue=gone cpus=2", .load = 2);
	reload_agent(afterwards);
}

SCENARIO(removed_queue_still_bounds_priority_and_time)
{
	remove_queue_of_a_job("MaxUserPriority=3 MaxTime=1h", "");
	for (int agents = 0; agents < 2; agents++) {
		assert_refused(ask(ALICE, "update job=stray priority=1000000"), "MaxUserPriority");
		assert_refused(ask(ALICE, "update job=stray time=2h"), "MaxTime");
		assert_non_null(ask(ALICE, "update job=stray priority=3"));
		restart_agent();
	}
}

SCENARIO(removed_queue_still_bounds_steps_and_takes_no_new_job)
{
	remove_queue_of_a_job("MaxTime=1h", "");
	assert_non_null(run(ALICE, "name=long job=stray time=2h")->refusal);
	assert_non_null(run(ALICE, "name=new queue=gone")->refusal);
	assert_non_null(run(ALICE, "name=short job=stray time=1m")->cgroup);
}

SCENARIO(removed_queue_still_keeps_its_job_from_being_killed)
{
	remove_queue_of_a_job(
		"Action=none",
		"[queue default] Action=kill MaxUserPriority=9 Grace=0 MinRunTime=0\n");
	assert_int_equal(trace_count("gone"),
			 3); /* the settings, the job, and the reload's event */
	run(BOB, "name=urgent cpus=2 priority=9");
	pass_seconds(30);
	kill_agent();
	start_agent(NULL);
	pass_seconds(30);
	assert_job("stray", "state", "running");
	assert_job("urgent", "state", "waiting");
}

/* What run checks, update checks. */

SCENARIO(update_to_no_memory_gives_the_default)
{
	boot();
	start_agent("[queue default] DefaultMem=64M");
	run(ALICE, "name=small mem=32M");
	ask(ALICE, "update job=small mem=0");
	assert_file(JOB_CGROUP(1) "/memory.max", "67108864");
}

SCENARIO(update_cannot_lift_the_time_limit_or_outgrow_the_node)
{
	boot();
	start_agent("[queue default] MaxTime=1h Action=none");
	run(BOB, "name=first cpus=2");
	run(ALICE, "name=waiting cpus=1");
	assert_refused(ask(ALICE, "update job=waiting time=0"), "MaxTime");
	assert_refused(ask(ALICE, "update job=waiting cpus=3"), "never fit");
	assert_refused(ask(ALICE, "update job=waiting mem=3G"), "never fit");
}

/* What is stored of a job. */

SCENARIO(finished_records_survive_a_restart)
{
	struct sim_command *job;
	const char *before;

	boot(.acpi_meter = true);
	start_agent(EAGER_QUEUE);
	job = run(ALICE, "name=full mem=100M cpus=1 cpu_freq=low time=1h priority=3", .load = 2);
	run(ALICE, "name=step mem=50M", .mib = 80, .parent = job->process);
	ask(ALICE, "suspend job=full");
	ask(ALICE, "resume job=full");
	pass_seconds(3);
	finish(job, 9);
	before = job_field("full", "");
	restart_agent();
	assert_string_equal(job_field("full", ""), before);
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
