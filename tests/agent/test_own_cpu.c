// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Each CPU second and each joule counts once, in the innermost job. */

#include "agent/scenario.h"

#define SLICE CGROUPS "/user.slice/" ALICES_SLICE
#define LOGIN_FILE "/var/lib/ballast/jobs/1.json"

static double seconds_of(const char *job, const char *key)
{
	return strtod(job_field(job, key), NULL) / NS_PER_SEC;
}

static double kernels_seconds(const char *cgroup)
{
	return strtod(read_file("%s/cpu.stat", cgroup) + strlen("usage_usec "), NULL) / 1e6;
}

static double sum_over_jobs(const char *key)
{
	const json_t *jobs = look("jobs all"), *job;
	double sum = 0;
	size_t i;

	json_array_foreach(jobs, i, job)
		sum += json_get_real(job, key);
	return sum;
}

static void assert_counted_once(const char *cgroup)
{
	assert_near(sum_over_jobs("own_cpu_ns") / NS_PER_SEC, kernels_seconds(cgroup), 0.001);
}

/* The login itself has used 2 s, and the job inside it runs on. */
static struct sim_command *log_in_and_run(void)
{
	struct sim_process *shell;

	boot(.cpus = 4, .systemd = true, .acpi_meter = true);
	start_agent("");
	shell = log_user_in(ALICE);
	set_load(shell, 1);
	pass_seconds(2);
	set_load(shell, 0);
	return run(ALICE, "name=inside", .load = 2, .parent = shell);
}

SCENARIO(a_login_keeps_its_cpu_time_and_has_its_own_beside_it)
{
	struct sim_command *job = log_in_and_run();

	pass_seconds(5);
	assert_near(seconds_of("alice", "cpu_ns"), 12, 0.1);
	assert_near(seconds_of("alice", "own_cpu_ns"), 2, 0.001);
	assert_near(seconds_of("inside", "own_cpu_ns"), seconds_of("inside", "cpu_ns"), 0);
	finish(job, 0);
	start_container("user.slice/" ALICES_SLICE "/user@2001.service/user.slice/libpod-"
			"0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef.scope",
			ALICE, .load = 1);
	pass_seconds(3);
	assert_int_equal(json_array_size(look("jobs all")), 3);
	assert_near(seconds_of("alice", "own_cpu_ns"), 2, 0.001);
	assert_counted_once(SLICE);
}

SCENARIO(a_crash_at_any_moment_of_a_jobs_end_counts_it_once)
{
	for (unsigned effect = 1; effect <= 12; effect++) {
		struct sim_command *job = log_in_and_run();

		pass_seconds(3);
		crash_after_effect(effect);
		finish(job, 0);
		pass_seconds(2);
		if (agent_is_running())
			kill_agent();
		crash_after_effect(0);
		start_agent(NULL);
		pass_seconds(2);
		assert_job("inside", "state", "completed");
		assert_near(seconds_of("alice", "own_cpu_ns"), 2, 0.001);
	}
}

SCENARIO(a_job_that_is_over_before_the_login_is_found_counts_once)
{
	uint64_t job;

	boot(.systemd = true);
	start_agent("");
	pass_seconds(2);
	job = submit(ALICE, "name=brief", .load = 1);
	pass_seconds(0.05);
	finish_job(job, 0);
	assert_int_equal(json_array_size(look("jobs all")), 1);
	submit(ALICE, "name=long", .load = 1);
	pass_seconds(3);
	assert_true(seconds_of("brief", "cpu_ns") > 0.01);
	assert_true(seconds_of("alice", "cpu_ns") > 2);
	assert_counted_once(SLICE);
}

SCENARIO(a_login_from_an_earlier_release_cannot_be_split)
{
	AUTO_JSON json_t *stored = NULL;
	AUTO_FREE char *text = NULL;

	log_in_and_run();
	pass_seconds(3);
	stop_agent_for_handover();
	stored = json_loads(read_file(LOGIN_FILE), 0, NULL);
	assert_int_equal(json_object_del(stored, "inner_cpu_ns"), 0);
	text = json_line(stored);
	write_file(LOGIN_FILE, text);
	for (int restart = 0; restart < 2; restart++) {
		start_agent(NULL);
		pass_seconds(2);
		assert_job("alice", "own_cpu_ns", "null");
		assert_true(seconds_of("inside", "own_cpu_ns") > 6);
		stop_agent_for_handover();
	}
}

SCENARIO(a_watched_cgroup_pays_for_no_job_that_starts_inside_it)
{
	boot(.cpus = 4, .acpi_meter = true);
	make_cgroup(CGROUPS "/system.slice");
	spawn(ROOT, "idle");
	watch_from_next_start(CGROUPS "/system.slice");
	start_agent("");
	pass_seconds(2);
	start_slurm_step(7, "batch", ALICE, .load = 2);
	pass_seconds(10);
	assert_near(seconds_of("1", "cpu_ns"), 20, 0.1);
	assert_counted_once(CGROUPS "/system.slice");
	assert_true(strtod(job_field("slurm-7", "energy_joules"), NULL) > 500);
	assert_near(strtod(job_field("1", "energy_joules"), NULL), 0, 1);
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
