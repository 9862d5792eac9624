// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Jobs with whole cores of their own. */

#include "agent/node/cpus.h"
#include "agent/node/parts.h"
#include "agent/scenario.h"

#define assert_on(command, list) assert_string_equal(affinity_of((command)->process), list)
#define assert_waits(name, why)                                  \
	do {                                                     \
		assert_job(name, "state", "waiting");            \
		assert_contains(job_field(name, "reason"), why); \
	} while (0)

static unsigned kind;

/* On v2 and v1, with and without systemd. */
#define for_each_kind for (kind = 0; kind < 4; kind++)

static void start_node(unsigned cpus, unsigned threads_per_core, unsigned numa_nodes)
{
	boot(.cpus = cpus, .v1 = kind & 1, .systemd = kind & 2, .no_cpufreq = true);
	use_topology(threads_per_core, numa_nodes);
	start_agent(EAGER_QUEUE "[queue pinned] Pin=yes\n[queue measured] Basis=measured\n");
}

SCENARIO(job_gets_whole_cores_on_one_numa_node_and_others_leave_them)
{
	for_each_kind
	{
		struct sim_command *shared, *small, *large;

		start_node(16, 2, 2);
		shared = run(BOB, "name=shared");
		small = run(ALICE, "name=small cpus=3 pin");
		assert_on(small, "6-7,14-15");
		large = run(ALICE, "name=large cpus=6 pin");
		assert_on(large, "1-3,9-11");
		assert_on(shared, "0,4-5,8,12-13");
		finish(small, 0);
		assert_on(shared, "0,4-8,12-15");
		assert_on(run(BOB, "name=late"), "0,4-8,12-15");
	}
}

SCENARIO(job_holds_all_the_threads_of_its_cores)
{
	struct sim_command *first;

	kind = 0;
	start_node(4, 2, 1);
	first = run(ALICE, "name=first cpus=1 pin queue=measured");
	run(ALICE, "name=three cpus=3");
	assert_waits("three", "with 2 CPUs free");
	ask(ALICE, "cancel job=three");
	run(ALICE, "name=one cpus=1");
	assert_refused(ask(ALICE, "update job=one cpus=3"), "other jobs leave only 1 CPU");
	run(ALICE, "name=second cpus=1 pin");
	assert_waits("second", "of its own");
	finish(first, 0);
	assert_job("second", "own_cpus", "1,3");
}

SCENARIO(job_takes_the_whole_node_only_if_no_other_is_on_it)
{
	for_each_kind
	{
		struct sim_command *idle, *whole, *late;

		start_node(2, 1, 1);
		idle = run(ALICE, "name=idle");
		whole = run(ALICE, "name=whole cpus=2 pin");
		pass_seconds(3);
		assert_waits("whole", "those that are not pinned need a core");
		assert_on(idle, "0-1");
		finish(idle, 0);
		assert_job("whole", "own_cpus", "0-1");
		late = run(ALICE, "name=late");
		pass_seconds(3);
		assert_waits("late", "pinned jobs own them all");
		finish(whole, 0);
		assert_non_null(late->cgroup);
	}
}

SCENARIO(urgent_job_takes_a_victims_cores_and_the_victim_gets_others)
{
	for_each_kind
	{
		struct sim_command *low, *high, *urgent;

		start_node(4, 1, 1);
		low = run(ALICE, "name=low cpus=2 pin", .load = 2);
		high = run(ALICE, "name=high cpus=2 pin priority=9", .load = 2);
		urgent = run(BOB, "name=urgent cpus=1 pin priority=5", .load = 1);
		pass_seconds(1);
		assert_true(is_frozen(low->process));
		assert_on(urgent, "3");
		kill_agent();
		start_agent(NULL);
		finish(high, 0);
		assert_false(is_frozen(low->process));
		assert_on(low, "1-2");
		assert_on(urgent, "3");
		assert_on(run(BOB, "name=shared"), "0");
	}
}

SCENARIO(victim_that_is_thawed_to_end_stays_off_the_cores_that_it_gave_up)
{
	struct sim_command *low, *urgent;

	kind = 0;
	start_node(2, 1, 1);
	run(ALICE, "name=shared cpus=1 priority=9");
	low = run(ALICE, "name=low cpus=1 pin", .on_sigterm = IGNORES_SIGTERM);
	urgent = run(BOB, "name=urgent cpus=1 pin priority=5");
	pass_seconds(1);
	send_signal(low->client, SIGKILL);
	pass_seconds(1);
	assert_true(is_alive(low->process) && !is_frozen(low->process));
	assert_on(low, "0");
	assert_on(urgent, "1");
}

SCENARIO(victim_lends_its_cores_and_gets_the_same_back)
{
	struct sim_command *other, *low, *urgent;

	kind = 0;
	start_node(4, 1, 1);
	other = run(ALICE, "name=other cpus=1 pin");
	low = run(ALICE, "name=low cpus=2 pin", .load = 2);
	finish(other, 0);
	urgent = run(BOB, "name=urgent cpus=4 priority=5", .load = 4);
	pass_seconds(1);
	assert_on(urgent, "0-3");
	other = run(BOB, "name=shared");
	finish(urgent, 0);
	assert_on(low, "1-2");
	assert_on(other, "0,3");
}

SCENARIO(urgent_job_preempts_idle_jobs_for_the_last_core)
{
	struct sim_command *idle, *urgent;

	kind = 0;
	start_node(2, 1, 1);
	idle = run(ALICE, "name=idle");
	urgent = run(BOB, "name=urgent cpus=2 pin priority=5");
	pass_seconds(3);
	assert_true(is_frozen(idle->process));
	assert_job("urgent", "state", "running");
	finish(urgent, 0);
	assert_false(is_frozen(idle->process));
}

SCENARIO(urgent_job_that_asks_for_nothing_preempts_the_owner_of_the_node)
{
	struct sim_command *whole, *urgent;

	kind = 0;
	start_node(2, 1, 1);
	whole = run(ALICE, "name=whole cpus=2 pin");
	urgent = run(BOB, "name=urgent priority=5");
	pass_seconds(10);
	assert_true(is_frozen(whole->process));
	assert_job("urgent", "state", "running");
	assert_job("whole", "suspensions", "1");
	finish(urgent, 0);
	assert_false(is_frozen(whole->process));
}

SCENARIO(cores_that_a_victim_frees_go_to_the_job_that_it_gave_way_to)
{
	kind = 0;
	start_node(2, 1, 1);
	run(ALICE, "name=whole cpus=2 pin");
	run(ALICE, "name=nothing");
	run(BOB, "name=urgent cpus=2 pin priority=5");
	pass_seconds(2);
	assert_job("urgent", "state", "running");
	assert_job("nothing", "state", "waiting");
}

SCENARIO(no_victim_is_taken_for_a_core_that_an_idle_job_keeps)
{
	kind = 0;
	start_node(3, 1, 1);
	run(ALICE, "name=idle priority=9");
	run(ALICE, "name=high cpus=1 pin priority=9");
	run(ALICE, "name=low cpus=1 pin");
	run(BOB, "name=urgent cpus=2 pin priority=5");
	pass_seconds(5);
	assert_waits("urgent", "other jobs own 1-2");
	assert_job("low", "suspensions", "0");
}

SCENARIO(job_gives_way_with_all_its_steps)
{
	struct sim_command *low, *step, *urgent;

	kind = 0;
	start_node(2, 1, 1);
	low = run(ALICE, "name=low cpus=2 pin");
	step = run(ALICE, "name=step job=low cpus=1", .load = 1);
	assert_contains(run(ALICE, "job=low cpus=1 pin")->refusal, "a step has its job's");
	urgent = run(BOB, "name=urgent cpus=1 pin priority=5");
	pass_seconds(3);
	assert_true(is_frozen(low->process) && is_frozen(step->process));
	assert_on(urgent, "1");
	assert_true(stop_agent());
	start_agent(NULL);
	pass_seconds(3);
	assert_true(is_frozen(low->process) && is_frozen(step->process));
	finish(urgent, 0);
	assert_false(is_frozen(low->process) || is_frozen(step->process));
	assert_on(step, "0-1");
	run(ROOT, "name=protected job=low protect");
	run(BOB, "name=second cpus=1 priority=5");
	pass_seconds(3);
	assert_job("second", "state", "waiting");
}

SCENARIO(suspended_job_lends_its_cores_only_to_jobs_that_share)
{
	struct sim_command *own, *shared;

	kind = 0;
	start_node(2, 1, 1);
	shared = run(BOB, "name=shared");
	own = run(ALICE, "name=own cpus=1 pin");
	ask(ALICE, "suspend job=own");
	assert_on(shared, "0-1");
	run(ALICE, "name=second cpus=1 pin");
	assert_waits("second", "other jobs own 1");
	ask(ALICE, "resume job=own");
	assert_on(own, "1");
	assert_on(shared, "0");
}

SCENARIO(core_that_goes_offline_is_replaced_unless_the_others_are_granted)
{
	struct sim_command *own, *shared;

	kind = 0;
	start_node(4, 1, 1);
	shared = run(BOB, "name=shared cpus=2");
	own = run(ALICE, "name=own cpus=1 pin");
	set_cpu_online(3, false);
	pass_seconds(2);
	assert_on(own, "2");
	assert_on(shared, "0-1");
	set_cpu_online(2, false);
	pass_seconds(4);
	assert_on(own, "0-1");
	assert_contains(own->notice, "has 0 of its 1 CPUs online");
	assert_int_equal(trace_count("is told: job 2 (own) has 0"), 1);
	set_cpu_online(2, true);
	set_cpu_online(3, true);
	pass_seconds(2);
	assert_on(own, "2");
	assert_on(shared, "0-1,3");
}

SCENARIO(sibling_that_comes_online_goes_to_the_cores_owner)
{
	struct sim_command *own, *shared;

	kind = 0;
	start_node(4, 2, 1);
	set_cpu_online(2, false);
	set_cpu_online(3, false);
	pass_seconds(2);
	shared = run(BOB, "name=shared");
	own = run(ALICE, "name=own cpus=1 pin");
	assert_on(own, "1");
	set_cpu_online(2, true);
	set_cpu_online(3, true);
	pass_seconds(2);
	assert_on(own, "1,3");
	assert_on(shared, "0,2");
}

SCENARIO(jobs_whose_last_cpu_goes_offline_share_the_least_urgent_owners)
{
	struct sim_command *shared;

	kind = 0;
	start_node(3, 1, 1);
	shared = run(BOB, "name=shared");
	run(ALICE, "name=low cpus=1 pin");
	run(ALICE, "name=high cpus=1 pin priority=5");
	set_cpu_online(0, false);
	pass_seconds(2);
	assert_on(shared, "2");
	set_cpu_online(0, true);
	pass_seconds(2);
	assert_on(shared, "0");
}

SCENARIO(cpuset_that_something_else_changes_is_put_back)
{
	struct sim_command *own;

	kind = 0;
	start_node(2, 1, 1);
	own = run(ALICE, "name=own cpus=1 pin");
	write_file(JOB_CGROUP(1) "/cpuset.cpus", "0-1");
	pass_seconds(3);
	assert_on(own, "1");
}

SCENARIO(queue_pins_each_job_that_asks_for_cpus)
{
	kind = 0;
	start_node(4, 1, 1);
	assert_on(run(ALICE, "name=own cpus=1 queue=pinned"), "3");
	assert_job("own", "request.pin", "true");
	assert_on(run(ALICE, "name=shared queue=pinned"), "0-2");
}

SCENARIO(each_task_of_an_array_gets_its_own_core)
{
	for_each_kind
	{
		start_node(4, 2, 1);
		submit(ALICE, "array=1-3 cpus=1 queue=pinned");
		pass_seconds(1);
		assert_string_equal(affinity_of(process_of_job(2)), "1,3");
		assert_string_equal(affinity_of(process_of_job(3)), "0,2");
		assert_null(process_of_job(4));
		finish_job(2, 0);
		pass_seconds(1);
		assert_string_equal(affinity_of(process_of_job(4)), "1,3");
	}
}

SCENARIO(impossible_requests_and_updates_are_refused)
{
	kind = 0;
	start_node(4, 1, 1);
	assert_contains(run(ALICE, "pin")->refusal, "--pin needs --cpus");
	assert_contains(run(ALICE, "cpus=5 pin")->refusal, "can never fit");
	run(ALICE, "name=shared cpus=1");
	run(ALICE, "name=own cpus=1 pin");
	assert_refused(ask(ALICE, "update job=own cpus=2"), "once a pinned job has started");
	assert_refused(ask(ALICE, "update job=shared pin"), "cannot be changed");
	assert_non_null(ask(ALICE, "update job=own mem=100M"));
	run(ALICE, "name=waiter cpus=4 pin");
	assert_non_null(ask(ALICE, "update job=waiter cpus=2"));
	assert_job("waiter", "own_cpus", "1-2");
	write_file(CGROUPS "/ballast/cpuset.cpus", "0-1");
	assert_contains(
		run(ALICE, "cpus=3 queue=pinned")->refusal,
		"Pin=yes: --cpus 3 can never fit in whole cores: your jobs may use CPUs 0-1");
}

#define RANDOM_NODES 8
#define RANDOM_JOBS 24

struct random_job {
	struct sim_command *command;
	unsigned cpus;
	bool pinned;
};

static uint64_t cpus_if_running(const struct random_job *job)
{
	const struct sim_process *process = job->command->process;

	return job->command->cgroup && is_alive(process) && !is_frozen(process) ?
		sim_allowed_cpus(process->cgroups[CPUSET]) :
		0;
}

/* On eight CPUs with two threads to a core. */
static void assert_cores_are_exclusive(const struct random_job *jobs, size_t count)
{
	unsigned held = 0;

	for (const struct random_job *job = jobs; job < jobs + count; job++) {
		uint64_t cpus = cpus_if_running(job);

		if (!cpus)
			continue;
		held += job->pinned ? (unsigned)__builtin_popcountll(cpus) : job->cpus;
		if (!job->pinned)
			continue;
		assert_int_equal(cpus >> 4, cpus & 15);
		assert_int_equal(__builtin_popcountll(cpus), (job->cpus + 1) / 2 * 2);
		for (const struct random_job *other = jobs; other < jobs + count; other++)
			assert_true(other == job || !(cpus & cpus_if_running(other)));
	}
	assert_true(held <= 8);
}

static void add_random_job(struct random *random, struct random_job *job)
{
	const char *options;

	job->pinned = random_between(random, 0, 1);
	job->cpus = random_between(random, job->pinned, random_between(random, 0, 3) ? 3 : 8);
	options = sim_text("cpus=%u priority=%d%s", job->cpus, (int)random_between(random, 0, 2),
			   job->pinned ? " pin" : "");
	job->command = run(random_between(random, 0, 1) ? ALICE : BOB, options,
			   .load = (double)random_between(random, 0, 1));
}

static void end_if_running(const struct random_job *job)
{
	if (cpus_if_running(job))
		end_process(job->command->process, 0);
}

static void let_the_agent_catch_up(void)
{
	for (pass_seconds(1.5); !agent_is_running(); pass_seconds(1.5))
		start_agent(NULL);
}

SCENARIO(cores_stay_exclusive_and_every_job_runs_through_random_arrivals_and_crashes)
{
	for (uint64_t seed = 1; seed <= RANDOM_NODES; seed++) {
		struct random_job jobs[RANDOM_JOBS];
		struct random random = { seed };

		kind = seed % 4;
		start_node(8, 2, 2);
		for (size_t count = 1; count <= RANDOM_JOBS; count++) {
			if (random_between(&random, 0, 2) == 0)
				crash_before_effect(random_between(&random, 1, 40));
			add_random_job(&random, &jobs[count - 1]);
			for (int i = 0; i < 2; i++)
				end_if_running(
					&jobs[random_between(&random, 0, (int64_t)count - 1)]);
			let_the_agent_catch_up();
			assert_cores_are_exclusive(jobs, count);
		}
		for (size_t round = 0; round <= RANDOM_JOBS; round++) {
			for (size_t i = 0; i < RANDOM_JOBS; i++)
				end_if_running(&jobs[i]);
			let_the_agent_catch_up();
			assert_cores_are_exclusive(jobs, RANDOM_JOBS);
		}
		for (size_t i = 0; i < RANDOM_JOBS; i++)
			assert_true(jobs[i].command->cgroup && !is_alive(jobs[i].command->process));
	}
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
