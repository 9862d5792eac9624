// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* --tasks-max. */

#include "agent/node/parts.h"
#include "agent/scenario.h"

static const char *limit_above(const struct sim_command *command, bool of_its_job)
{
	const struct sim_cgroup *step = command->process->cgroups[PIDS];
	AUTO_FREE char *path = sim_path((of_its_job ? step->parent : step)->directory);

	return read_file("%s/pids.max", path);
}

SCENARIO(limit_is_written_updated_and_lifted_at_a_stop)
{
	for (unsigned kind = 0; kind < 4; kind++) {
		struct sim_command *job, *step, *inner;

		boot(.v1 = kind & 1, .systemd = kind & 2);
		start_agent("");
		job = run(ALICE, "name=job tasks_max=50");
		step = run(ALICE, "name=step job=job tasks_max=10");
		inner = run(ALICE, "name=inner", .parent = step->process);
		assert_string_equal(limit_above(job, true), "50");
		assert_string_equal(limit_above(step, false), "10");
		assert_string_equal(limit_above(inner, false), "10");
		ask(ALICE, "update job=job step=1 tasks_max=0");
		assert_string_equal(limit_above(step, false), "max");
		ask(ROOT, "update job=job tasks_max=20");
		assert_refused(ask(ALICE, "update job=job tasks_max=0"), "you may only lower");
		assert_string_equal(limit_above(job, true), "20");
		assert_true(stop_agent());
		assert_string_equal(limit_above(job, true), "max");
		start_agent(NULL);
		pass_seconds(2);
		assert_string_equal(limit_above(job, true), "20");
	}
}

SCENARIO(submitted_job_starts_under_its_limit)
{
	boot();
	start_agent("");
	submit(ALICE, "tasks_max=50");
	pass_seconds(1);
	assert_file(JOB_CGROUP(1) "/pids.max", "50");
}

SCENARIO(limit_that_something_else_lifts_is_put_back)
{
	boot();
	start_agent("");
	run(ALICE, "tasks_max=50");
	write_file(JOB_CGROUP(1) "/pids.max", "max");
	pass_seconds(2);
	assert_file(JOB_CGROUP(1) "/pids.max", "50");
	assert_int_equal(trace_count("something else set pids.max"), 1);
}

SCENARIO(limit_is_refused_without_the_controller)
{
	boot(.v1 = true);
	sim_find(CGROUPS "/pids")->filesystem = 0;
	start_agent("");
	assert_contains(run(ALICE, "tasks_max=50")->refusal, "lacks the pids controller");
	assert_non_null(run(ALICE, "cpus=1")->cgroup);
}

int main(int argc, char **argv)
{
	trace_events();
	return scenarios_run(argc, argv, NULL);
}
