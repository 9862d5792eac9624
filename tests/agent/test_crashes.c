// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A launch or an end that is cut short at any point is finished, or undone. */

#include "agent/scenario.h"
#include "apply/cgroup_cpu.h"

/* Has the agent crash at each effect of an action in turn, until the action has no more. */
static void crash_at_each_effect(void (*prepare)(void), void (*act)(void), void (*verify)(void))
{
	for (unsigned nth = 1;; nth++) {
		prepare();
		crash_before_effect(nth);
		act();
		if (agent_is_running()) {
			assert_true(nth > 1);
			return;
		}
		start_agent(NULL);
		pass_seconds(3);
		verify();
	}
}

static struct sim_command *command;

static void start_on_v1_under_systemd(void)
{
	boot(.v1 = true, .systemd = true);
	start_agent("");
}

static void run_a_job(void)
{
	command = run(ALICE, "name=only mem=100M cpus=1");
}

static void assert_one_job_runs(void)
{
	assert_non_null(command->cgroup);
	assert_int_equal(json_array_size(look("jobs all source=run")), 1);
}

SCENARIO(crash_in_a_launch_on_v1_under_systemd_is_made_good)
{
	crash_at_each_effect(start_on_v1_under_systemd, run_a_job, assert_one_job_runs);
}

static void run_a_job_with_steps(void)
{
	boot();
	start_agent("");
	command = run(ALICE, "name=script");
	run(ALICE, "name=one job=script");
	run(ALICE, "name=two job=script");
}

static void end_the_command(void)
{
	finish(command, 0);
}

static void assert_no_job_is_left(void)
{
	assert_int_equal(json_array_size(look("jobs source=run")), 0);
}

SCENARIO(crash_while_a_job_ends_leaves_none_of_its_steps)
{
	crash_at_each_effect(run_a_job_with_steps, end_the_command, assert_no_job_is_left);
}

SCENARIO(step_is_not_launched_in_a_job_that_ended_while_the_agent_was_away)
{
	boot(.systemd = true);
	start_agent("");
	command = run(ALICE, "name=script mem=100M", .load = 1);
	pass_seconds(2);
	crash_after_effect(1);
	run(ALICE, "name=late job=script");
	finish(command, 0);
	start_agent(NULL);
	pass_seconds(3);
	assert_int_equal(trace_count("step_1/cgroup.procs"), 0);
	assert_job("script", "cpu_ns", "2000000000");
}

static void run_a_job_with_a_step_on_v1(void)
{
	boot(.v1 = true);
	start_agent("");
	run(ALICE, "name=script cpus=2");
	command = run(ALICE, "name=step job=script cpus=1.5");
}

static void assert_quota_can_be_lowered(void)
{
	ask(ALICE, "update job=script cpus=0.5");
	assert_file(CGROUPS "/cpu/ballast/1/cpu.cfs_quota_us", "50000");
}

SCENARIO(crash_while_a_step_ends_leaves_no_quota_in_the_way_on_v1)
{
	crash_at_each_effect(run_a_job_with_a_step_on_v1, end_the_command,
			     assert_quota_can_be_lowered);
}

SCENARIO(step_whose_move_fails_half_way_leaves_no_cgroup_on_v1)
{
	boot(.v1 = true, .systemd = true);
	start_agent("");
	command = run(ALICE, "name=script");
	faults.thread_delay_ns = 20 * NS_PER_MS;
	run(ALICE, "name=late job=script");
	finish(command, 0);
	pass_seconds(3);
	assert_file(CGROUPS "/cpuset/user.slice/" ALICES_SLICE "/ballast-1.scope/cpuset.cpus",
		    "absent");
}

/* The job's command is over, and its other step ignores SIGTERM. */
SCENARIO(job_that_was_ending_at_a_reboot_is_closed)
{
	for (unsigned nth = 1; nth < 12; nth++) {
		struct sim_command *job;

		boot(.systemd = true);
		start_agent("");
		job = run(ALICE, "name=job");
		run(ALICE, "job=job", .on_sigterm = IGNORES_SIGTERM);
		crash_after_effect(nth);
		finish(job, 1);
		crash_after_effect(0);
		reboot_node();
		start_agent(NULL);
		assert_job("job", "state", "failed");
	}
}

/* On v1 a new cpuset has no CPUs until it is given its parent's. */
SCENARIO(cpuset_that_a_crash_left_empty_gets_all_its_parents_cpus)
{
	const char *slice = CGROUPS "/cpuset/user.slice/user-2002.slice";

	boot(.cpus = 4, .v1 = true, .systemd = true);
	start_agent("");
	run(ALICE, "name=first cpus=1 pin");
	make_cgroup(slice);
	cgroup_regain_v1_cpus(CGROUPS "/memory/user.slice/user-2002.slice/ballast-2.scope", "2");
	run(BOB, "name=second cpus=1 pin");
	assert_string_equal(read_file("%s/cpuset.cpus", slice), "0-3");
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
