// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Bytes and waiting: the records that get them, and what they outlast. */

#include "agent/node/parts.h"
#include "agent/scenario.h"

/* A round is 1,000 bytes read, 2,000 written, and 1, 2 and 3 s of waiting. */
static void work(const struct sim_process *process, unsigned rounds)
{
	for_each_ancestor(cgroup, process->cgroups[MEMORY]) {
		cgroup->read_bytes += rounds * 1000ULL;
		cgroup->written_bytes += rounds * 2000ULL;
		cgroup->cpu_wait_ns += rounds * NS_PER_SEC;
		cgroup->memory_wait_ns += rounds * (2 * NS_PER_SEC);
		cgroup->io_wait_ns += rounds * (3 * NS_PER_SEC);
	}
}

static void assert_rounds(const json_t *record, unsigned rounds)
{
	assert_int_equal(json_get_u64(record, "read_bytes"), rounds * 1000);
	assert_int_equal(json_get_u64(record, "written_bytes"), rounds * 2000);
	assert_true(json_get_real(record, "cpu_wait_seconds") == rounds);
	assert_true(json_get_real(record, "memory_wait_seconds") == 2 * rounds);
	assert_true(json_get_real(record, "io_wait_seconds") == 3 * rounds);
}

static const json_t *last_of(const json_t *array)
{
	return json_array_get(array, json_array_size(array) - 1);
}

SCENARIO(job_and_step_keep_their_figures_through_a_crash_and_into_history)
{
	struct sim_command *job, *step;

	boot();
	start_agent("");
	job = run(ALICE, "name=job");
	step = run(ALICE, "name=step job=job");
	work(job->process, 1);
	kill_agent();
	work(step->process, 2);
	start_agent(NULL);
	finish(step, 0);
	finish(job, 0);
	pass_seconds(2);
	assert_rounds(last_of(history_records()), 3);
	assert_rounds(last_of(json_object_get(last_of(history_records()), "steps")), 2);
	kill_agent();
	start_agent(NULL);
	assert_rounds(look("show job=job"), 3);
}

SCENARIO(slurm_job_that_ends_while_the_agent_is_away_has_its_figures)
{
	struct sim_process *task;

	boot();
	start_agent("");
	task = start_slurm_step(7, "0", ALICE);
	pass_seconds(2);
	kill_agent();
	work(task, 4);
	end_slurm_job(7);
	start_agent(NULL);
	pass_seconds(5);
	assert_rounds(last_of(history_records()), 4);
}

SCENARIO(figures_go_on_where_the_maps_are_lost)
{
	struct sim_command *job;

	boot();
	start_agent("");
	job = run(ALICE, "name=job");
	for (unsigned rounds = 1; rounds <= 2; rounds++) {
		work(job->process, 1);
		pass_seconds(2);
		stop_agent_for_handover();
		sim_probes_clear();
		start_agent(NULL);
		assert_rounds(look("show job=job"), rounds);
	}
	work(job->process, 1);
	assert_rounds(look("show job=job"), 3);
}

SCENARIO(bytes_of_a_job_that_was_watched_late_are_marked)
{
	boot();
	start_agent("");
	run(ALICE, "name=job", .load = 1);
	pass_seconds(2);
	assert_job("job", "io_incomplete", "false");
	kill_agent();
	sim_probes_clear();
	start_agent(NULL);
	assert_job("job", "io_incomplete", "true");
}

SCENARIO(login_leaves_out_the_waits_of_the_one_before_in_its_slice)
{
	boot(.systemd = true);
	start_agent("[users] Mem=1G");
	for (unsigned rounds = 3; rounds > 0; rounds--) {
		struct sim_process *shell = log_user_in(ALICE);

		pass_seconds(2);
		work(shell, rounds);
		end_process(shell, 0);
		pass_seconds(120);
		assert_int_equal(json_array_size(history_records()), 4 - rounds);
		assert_rounds(last_of(history_records()), rounds);
	}
}

SCENARIO(what_is_not_known_is_null)
{
	const json_t *totals;

	boot(.v1 = true);
	start_agent("");
	work(run(ALICE, "name=job cpus=2")->process, 1);
	run(ALICE, "name=waiter cpus=2");
	assert_job("job", "read_bytes", "1000");
	assert_job("job", "io_wait_seconds", "null");
	assert_job("waiter", "read_bytes", "null");
	totals = last_of(json_object_get(look("totals"), "users"));
	assert_int_equal(json_get_u64(totals, "read_bytes"), 1000);
	assert_true(json_is_null(json_object_get(totals, "io_wait_ns")));
}

SCENARIO(totals_count_each_byte_once_and_start_afresh_with_the_agent)
{
	struct sim_command *job;
	const json_t *totals;

	boot();
	start_agent("");
	job = run(ALICE, "name=job");
	work(job->process, 5);
	stop_agent_for_handover();
	start_agent(NULL);
	work(job->process, 1);
	look("totals");
	work(job->process, 1);
	finish(job, 0);
	totals = last_of(json_object_get(look("totals"), "users"));
	assert_int_equal(json_get_u64(totals, "read_bytes"), 2000);
	assert_int_equal(json_get_u64(totals, "written_bytes"), 4000);
	assert_int_equal(json_get_u64(totals, "cpu_wait_ns"), 2 * NS_PER_SEC);
	assert_int_equal(json_get_u64(totals, "memory_wait_ns"), 4 * NS_PER_SEC);
	assert_int_equal(json_get_u64(totals, "io_wait_ns"), 6 * NS_PER_SEC);
}

int main(int argc, char **argv)
{
	trace_events();
	return scenarios_run(argc, argv, NULL);
}
