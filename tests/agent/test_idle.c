// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Ticks leave idle jobs out, and nothing else may show that they do. */

#include "agent/container_checks.h"

/* Long enough for a job that has been busy to count as idle. */
#define UNTIL_IDLE 20

static double figure_of(const char *job, const char *key)
{
	return strtod(job_field(job, key), NULL);
}

static uint64_t readings_in(double seconds)
{
	uint64_t before = group_readings();

	pass_seconds(seconds);
	return group_readings() - before;
}

static void wait_until_all_are_idle(void)
{
	pass_seconds(UNTIL_IDLE);
	assert_int_equal(readings_in(2), 0);
}

SCENARIO(ticks_read_only_a_few_idle_jobs_however_many_there_are)
{
	boot(.acpi_meter = true);
	start_agent("ConstrainRAMSpace=yes");
	for (int i = 0; i < 200; i++)
		run(ALICE, "mem=4M", .mib = 1);
	run(BOB, "name=busy", .load = 1);
	pass_seconds(UNTIL_IDLE);
	/* A job and its command are two groups. */
	assert_int_equal(readings_in(10), 10 * 2);
	assert_in_range(readings_in(200), 200 * 2 + 200 * 2, 200 * 2 * 3);
	assert_near(figure_of("busy", "cpu_load"), 1, 0.001);
}

SCENARIO(idle_containers_are_left_out_too)
{
	struct sim_process *server;

	boot(.systemd = true);
	name_containers();
	start_agent("");
	server = start_container(WEB, ROOT, .mib = 10);
	wait_until_all_are_idle();
	set_load(server, 1);
	pass_seconds(2);
	assert_near(figure_of("web", "cpu_load"), 1, 0.001);
	set_load(server, 0);
	wait_until_all_are_idle();
	remove_container(WEB);
	pass_seconds(1);
	assert_job("web", "state", "completed");
}

SCENARIO(a_burst_after_idleness_is_not_spread_over_it)
{
	AUTO_JSON json_t *series = NULL;
	struct sim_command *job;
	const json_t *point;
	double most = 0;
	size_t i;

	boot(.acpi_meter = true);
	start_agent("");
	pass_seconds(0.25);
	job = run(ALICE, "name=job");
	wait_until_all_are_idle();
	set_load(job->process, 2);
	pass_seconds(1);
	set_load(job->process, 0);
	assert_near(figure_of("job", "cpu_load"), 2, 0.001);
	pass_seconds(2);
	finish(job, 0);
	pass_seconds(1);
	series = history_series(json_array_get(history_records(), 0));
	json_array_foreach(series, i, point)
		most = fmax(most, json_get_real(point, "cpu_load"));
	assert_near(most, 2, 0.001);
}

SCENARIO(throttling_after_idleness_counts_as_it_would_without)
{
	double held_back[2];

	for (int idles = 0; idles < 2; idles++) {
		struct sim_command *job;

		boot(.cpu_pressure = true);
		start_agent("");
		job = run(ALICE, "name=job cpus=0.5");
		pass_seconds(2 + idles * UNTIL_IDLE);
		set_load(job->process, 1);
		pass_seconds(1);
		finish(job, 0);
		held_back[idles] = figure_of("job", "held_back.cpu_quota_seconds");
	}
	assert_true(held_back[0] > 0.3);
	assert_near(held_back[1], held_back[0], 0.001);
}

SCENARIO(memory_that_others_free_is_seen_at_once)
{
	struct sim_tmpfs_file *file;

	boot();
	start_agent("");
	file = write_to_tmpfs(run(ALICE, "name=job", .mib = 10)->process, 100);
	wait_until_all_are_idle();
	delete_from_tmpfs(file);
	assert_int_equal(json_get_u64(json_array_get(look("jobs"), 0), "anon_bytes"), 10 * MIB);
}

SCENARIO(an_idle_jobs_limits_are_repaired_within_a_second)
{
	for (int v1 = 0; v1 < 2; v1++) {
		const char *ceiling = v1 ? CGROUPS "/memory/ballast/1/memory.limit_in_bytes" :
					   JOB_CGROUP(1) "/memory.max";
		const char *quota =
			v1 ? CGROUPS "/cpu/ballast/2/cpu.cfs_quota_us" : JOB_CGROUP(2) "/cpu.max";

		boot(.v1 = v1);
		start_agent("ConstrainRAMSpace=yes");
		run(ALICE, "mem=100M");
		run(ALICE, "cpus=0.5");
		pass_seconds(UNTIL_IDLE);
		write_file(ceiling, "52428800");
		write_file(quota, v1 ? "-1" : "max 100000");
		pass_seconds(1);
		assert_file(ceiling, "104857600");
		assert_file(quota, v1 ? "50000" : "50000 100000");
	}
}

SCENARIO(idle_jobs_hold_what_they_asked_for)
{
	struct sim_command *first, *late;

	boot(.cpus = 4);
	start_agent("");
	first = run(ALICE, "name=first cpus=2");
	run(ALICE, "name=second cpus=1 mem=1G");
	wait_until_all_are_idle();
	assert_null(run(BOB, "cpus=1 mem=1500M no_wait")->cgroup);
	assert_non_null(run(BOB, "cpus=1")->cgroup);
	late = run(BOB, "name=late cpus=2");
	assert_null(late->cgroup);
	assert_contains(job_field("late", "reason"), "first");
	finish(first, 0);
	assert_non_null(late->cgroup);
}

SCENARIO(a_changed_request_replaces_what_an_idle_job_held)
{
	boot(.cpus = 4);
	start_agent("");
	run(ALICE, "name=job cpus=1");
	run(ALICE, "name=other cpus=1");
	wait_until_all_are_idle();
	assert_non_null(ask(ALICE, "update job=job cpus=2"));
	wait_until_all_are_idle();
	assert_null(run(BOB, "cpus=2 no_wait")->cgroup);
	assert_non_null(run(BOB, "cpus=1 no_wait")->cgroup);
}

SCENARIO(an_idle_job_is_preempted_and_resumed)
{
	struct sim_command *low, *urgent;

	boot();
	start_agent(EAGER_QUEUE);
	low = run(ALICE, "name=low cpus=2");
	wait_until_all_are_idle();
	urgent = run(BOB, "cpus=1 priority=5", .load = 1);
	pass_seconds(UNTIL_IDLE);
	assert_true(is_frozen(low->process));
	finish(urgent, 0);
	assert_false(is_frozen(low->process));
	assert_near(figure_of("low", "held_back.preemption_seconds"), UNTIL_IDLE, 0.1);
}

SCENARIO(an_idle_job_of_a_measured_queue_gives_way_to_pressure)
{
	struct sim_command *low;

	boot();
	start_agent("[queue default] Basis=measured Grace=0 MinRunTime=0 MaxUserPriority=1");
	low = run(ALICE, "name=low", .mib = 450);
	run(ALICE, "name=high priority=1", .mib = 450);
	wait_until_all_are_idle();
	spawn(BOB, "outsider", .mib = 1050);
	pass_seconds(3);
	assert_true(is_frozen(low->process));
}

SCENARIO(idle_jobs_leave_the_cpus_that_another_takes)
{
	struct sim_command *pinned;
	const char *narrowed;

	boot(.cpus = 4);
	start_agent("");
	run(ALICE, "name=idle");
	wait_until_all_are_idle();
	pinned = run(BOB, "cpus=2 pin");
	narrowed = read_file(JOB_CGROUP(1) "/cpuset.cpus");
	assert_true(streq(narrowed, "0-1") || streq(narrowed, "2-3"));
	pass_seconds(UNTIL_IDLE);
	finish(pinned, 0);
	assert_file(JOB_CGROUP(1) "/cpuset.cpus", "0-3");
}

SCENARIO(an_idle_jobs_cpu_time_stays_out_of_its_logins)
{
	struct sim_process *shell;
	struct sim_command *job;

	boot(.systemd = true);
	start_agent("");
	shell = log_user_in(ALICE);
	job = run(ALICE, "name=inside", .load = 1, .parent = shell);
	pass_seconds(3);
	set_load(job->process, 0);
	pass_seconds(UNTIL_IDLE);
	assert_near(figure_of("alice", "cpu_ns"), 3e9, 1e6);
	assert_near(figure_of("alice", "own_cpu_ns"), 0, 1e6);
	finish(job, 0);
	assert_near(figure_of("alice", "own_cpu_ns"), 0, 1e6);
}

SCENARIO(idle_jobs_count_toward_the_limit_on_jobs)
{
	boot();
	start_agent("MaxJobs=16");
	for (int i = 0; i < 16; i++)
		run(ALICE, "name=job");
	wait_until_all_are_idle();
	assert_contains(run(BOB, "name=more")->refusal, "MaxJobs");
}

SCENARIO(a_step_finds_its_idle_job)
{
	struct sim_command *job;

	boot();
	start_agent("");
	job = run(ALICE, "name=job");
	wait_until_all_are_idle();
	assert_int_equal(run(ALICE, "name=part", .parent = job->process)->job, job->job);
}

SCENARIO(idle_jobs_follow_the_clock_and_new_settings)
{
	double started;

	boot();
	start_agent("ConstrainRAMSpace=yes");
	run(ALICE, "name=job mem=100M");
	wait_until_all_are_idle();
	started = json_get_real(json_array_get(look("jobs"), 0), "start_time");
	step_clock(1000);
	pass_seconds(1);
	assert_near(json_get_real(json_array_get(look("jobs"), 0), "start_time"), started + 1000,
		    0.001);
	wait_until_all_are_idle();
	reload_agent("ConstrainRAMSpace=yes AllowedRAMSpace=150");
	assert_file(JOB_CGROUP(1) "/memory.max", "157286400");
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
