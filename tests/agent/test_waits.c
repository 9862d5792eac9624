// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What makes a job wait, and what it is told of that. See docs/reference/preemption.md. */

#include "agent/scenario.h"

#define WATCHED CGROUPS "/backup"

SCENARIO(load_of_a_session_blocks_no_admission)
{
	struct sim_command *urgent;

	boot(.systemd = true);
	start_agent("");
	spawn(ALICE, "idle-work", .load = 1, .nice = true, .parent = log_user_in(ALICE));
	pass_seconds(3);
	assert_true(json_get_real(look("show job=1"), "cpu_load") > 0.9);
	urgent = run(ROOT, "name=urgent cpus=1 priority=100");
	assert_non_null(ask(ROOT, "update job=urgent cpus=2"));
	finish(urgent, 0);
	assert_non_null(run(BOB, "cpus=2 no_wait")->cgroup);
}

SCENARIO(load_of_a_watched_cgroup_blocks_no_admission)
{
	boot();
	make_cgroup(WATCHED);
	move_process(spawn(ROOT, "backup", .load = 1), WATCHED);
	watch_from_next_start(WATCHED);
	start_agent("");
	pass_seconds(3);
	assert_true(json_get_real(look("show job=1"), "cpu_load") > 0.9);
	assert_non_null(run(BOB, "cpus=2 no_wait")->cgroup);
}

SCENARIO(load_of_a_job_of_slurms_is_held_and_named)
{
	boot();
	start_agent("");
	start_slurm_step(7, "0", BOB, .load = 1);
	pass_seconds(3);
	run(ROOT, "name=urgent cpus=2 priority=100");
	assert_contains(job_field("urgent", "reason"), "with 1 CPU free");
	assert_contains(job_field("urgent", "reason"), "job slurm-7 of bob holds 1 CPU");
}

SCENARIO(wait_names_the_memory_of_a_session_and_not_the_cpus_that_are_free)
{
	boot(.systemd = true);
	start_agent("RealMemory=1000M");
	spawn(ALICE, "editor", .load = 1, .mib = 600, .parent = log_user_in(ALICE));
	pass_seconds(3);
	run(BOB, "name=large cpus=2 mem=500M");
	assert_job("large", "reason",
		   "waits for 500M of memory, with 400M of memory free; it is number 1 in the "
		   "queue; the sessions of alice hold 600M of memory");
}

SCENARIO(wait_names_the_three_largest_holders_and_follows_them)
{
	struct sim_command *largest;

	boot(.cpus = 16);
	start_agent("");
	run(ALICE, "name=a cpus=1");
	run(ALICE, "name=b cpus=3");
	largest = run(BOB, "name=c cpus=6");
	run(BOB, "name=d cpus=2");
	run(CAROL, "name=e cpus=4");
	run(CAROL, "name=all cpus=16");
	assert_job("all", "waits_for",
		   "waits for 16 CPUs, with 0 CPUs free; it is number 1 in the queue; job 3 (c) of "
		   "bob holds 6 CPUs, job 5 (e) of carol holds 4 CPUs, job 2 (b) of alice holds 3 "
		   "CPUs, 2 other jobs hold 3 CPUs");
	finish(largest, 0);
	assert_job("all", "reason",
		   "waits for 16 CPUs, with 6 CPUs free; it is number 1 in the queue; job 5 (e) of "
		   "carol holds 4 CPUs, job 2 (b) of alice holds 3 CPUs, job 4 (d) of bob holds 2 "
		   "CPUs, 1 other job holds 1 CPU");
}

SCENARIO(wait_names_only_ones_own_jobs_under_private_data)
{
	boot(.cpus = 4);
	start_agent("PrivateData=yes");
	run(ALICE, "name=secret cpus=3");
	run(BOB, "name=mine cpus=1");
	run(ALICE, "name=hers cpus=4");
	run(BOB, "name=his cpus=4");
	run(ROOT, "name=roots cpus=4");
	assert_job("his", "reason",
		   "waits for 4 CPUs, with 0 CPUs free; it is number 2 in the queue; job 2 (mine) "
		   "of bob holds 1 CPU, 1 other job holds 3 CPUs");
	assert_contains(job_field("hers", "reason"), "(secret) of alice holds 3 CPUs, 1 other job");
	assert_contains(job_field("roots", "reason"), "(secret) of alice holds 3 CPUs, job 2");
}

SCENARIO(victim_is_told_who_holds_what_it_needs_and_is_no_holder_to_itself)
{
	boot();
	start_agent("RealMemory=1000M\n" EAGER_QUEUE);
	run(ALICE, "name=low mem=800M cpus=1", .mib = 200);
	pass_seconds(1);
	run(BOB, "name=urgent mem=700M cpus=1 priority=1");
	pass_seconds(1);
	assert_job("low", "waits_for",
		   "waits for 600M of memory, with 100M of memory free; it is number 1 in the "
		   "queue; job 2 (urgent) of bob holds 700M of memory");
}

SCENARIO(what_is_kept_for_another_job_is_shown_as_free_and_kept)
{
	boot(.cpus = 4);
	start_agent("[queue default] MaxUserPriority=10 Grace=1h MinRunTime=0");
	run(ALICE, "name=low cpus=3");
	run(BOB, "name=urgent cpus=4 priority=1");
	run(ALICE, "name=small cpus=1");
	assert_contains(job_field("small", "reason"),
			"waits for 1 CPU, with 1 CPU free; job 2 (urgent) of bob is ahead of it");
}

SCENARIO(wait_for_cpus_of_its_own_names_their_owner)
{
	boot();
	start_agent("");
	run(ALICE, "name=first cpus=1 cpu_freq=low");
	run(BOB, "name=second cpus=1 cpu_freq=high");
	assert_contains(job_field("second", "reason"), "job 1 (first) of alice owns CPU 1");
}

SCENARIO(wait_for_watts_names_who_draws_them)
{
	boot(.acpi_meter = true);
	start_agent("PowerCap=90");
	pass_seconds(2);
	run(ALICE, "name=first cpus=1", .load = 1);
	pass_seconds(10);
	run(BOB, "name=second cpus=1", .load = 1);
	assert_contains(job_field("second", "reason"), "waits for power");
	assert_contains(job_field("second", "reason"), "job 1 (first) of alice holds 2");
}

/* Neighbours in a queue share a search for victims and most of a reason, if they are alike. */
SCENARIO(each_of_a_long_queue_has_its_own_reason_and_its_own_rights)
{
	struct sim_command *low;

	boot(.cpus = 4);
	start_agent(EAGER_QUEUE "PassTime=UNLIMITED");
	run(ROOT, "name=safe cpus=2 protect");
	low = run(ALICE, "name=low cpus=2");
	for (int i = 0; i < 50; i++)
		run(ALICE, i % 5 == 4 ? "cpus=4 priority=5" : "cpus=3 priority=5");
	assert_false(is_frozen(low->process));
	assert_contains(job_field("51", "reason"), "3 CPUs, with 0 CPUs free; it is number 49 in");
	assert_contains(job_field("52", "reason"), "4 CPUs, with 0 CPUs free; it is number 50 in");
	run(ALICE, "name=smaller cpus=2 priority=5");
	pass_seconds(1);
	assert_true(is_frozen(low->process));
	assert_job("smaller", "state", "running");
}

SCENARIO(reasons_far_down_a_queue_follow_within_a_second)
{
	boot();
	start_agent("");
	for (int i = 0; i < 151; i++)
		submit(ALICE, "cpus=2");
	pass_seconds(1.5);
	finish_job(1, 0);
	assert_contains(job_field("102", "reason"), "number 100 in the queue; job 2 (");
	assert_job("151", "place", "149");
	pass_seconds(1);
	assert_contains(job_field("151", "reason"), "number 149 in the queue; job 2 (");
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
