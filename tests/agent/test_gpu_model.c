// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Random GPU jobs on a made-up node, with crashes of the agent and faults of the driver among them.
 * The promises are checked against the GPUs and the processes. It takes test_model's variables.
 */

#include "agent/node/gpus.h"
#include "agent/node/parts.h"
#include "support/testing.h"

#define GPUS 3
#define JOBS 12
#define USER_GPUS 2
#define DEFAULT_CRASHES 300
#define LINES_SHOWN 60

struct life {
	struct random random;
	struct model_job {
		struct sim_command *run;
		const char *name;
		unsigned wanted, gpus; /* the second as bits, once it has begun */
		bool may_be_ended;
	} jobs[JOBS];
	size_t count;
	bool kills, has_stopped, has_failed;
};

#define for_each_run(job, life) \
	for (struct model_job *job = (life)->jobs; job < (life)->jobs + (life)->count; job++)

static uint64_t seed;

static void show_failure(const char *message)
{
	AUTO_FREE char *trace = trace_text(getenv("BALLAST_TRACE") ? SIZE_MAX : LINES_SHOWN);

	fputs(trace, stderr);
	fail_msg("seed %" PRIu64 ": %s", seed, message);
}

static int64_t pick(struct life *life, int64_t low, int64_t high)
{
	return random_between(&life->random, low, high);
}

static bool is_on_its_gpus(const struct model_job *job)
{
	return job->gpus && is_alive(job->run->process) &&
		!streq(cuda_state(job->run->process), "checkpointed");
}

/* Each job that has begun opens the GPUs that its environment names. */
static void open_gpus(struct life *life)
{
	for_each_run(job, life) {
		const char *visible = job->run->gpu_variables ?: "";

		if (job->gpus || !job->run->cgroup || !is_alive(job->run->process) ||
		    !sim_can_run(job->run->process))
			continue;
		for (unsigned gpu = 0; gpu < GPUS; gpu++) {
			if (!strstr(visible, sim_gpus[gpu].uuid))
				continue;
			job->gpus |= 1U << gpu;
			use_gpu(job->run->process, gpu, pick(life, 1, 300), 1);
		}
		if ((unsigned)__builtin_popcount(job->gpus) != job->wanted)
			sim_fail("%s asked for %u GPUs, and has \"%s\"", job->name, job->wanted,
				 visible);
	}
}

static void check(struct life *life)
{
	unsigned taken = 0, of_alice = 0;

	open_gpus(life);
	for_each_run(job, life) {
		const struct sim_process *process = job->run->process;

		/* A stop restores wherever the memory is free. */
		if (is_on_its_gpus(job) && job->gpus & taken && !life->has_stopped)
			sim_fail("%s shares a GPU", job->name);
		taken |= is_on_its_gpus(job) ? job->gpus : 0;
		of_alice += is_on_its_gpus(job) && process->uid == ALICE ? job->wanted : 0;
		if (!job->may_be_ended && !life->kills && process->exited && process->status)
			sim_fail("%s was ended, or ran out of memory", job->name);
	}
	if (of_alice > USER_GPUS && !life->has_stopped && !life->has_failed)
		sim_fail("alice has %u GPUs", of_alice);
	if (blocking_call())
		sim_fail("the loop blocks in %s", blocking_call());
}

static void pass(struct life *life, double seconds)
{
	for (int fifths = (int)(5 * seconds); fifths >= 0; fifths--) {
		pass_seconds(0.2);
		check(life);
	}
}

static void run_job(struct life *life)
{
	struct model_job *job = &life->jobs[life->count];
	int64_t cpus = pick(life, 0, 3), priority = pick(life, 0, 5);
	uid_t uid = pick(life, ALICE, CAROL);

	if (life->count == JOBS)
		return;
	*job = (struct model_job){ .name = sim_text("job%zu", ++life->count),
				   .wanted = pick(life, 0, USER_GPUS) };
	job->run = run(uid,
		       sim_text("name=%s gpus=%u cpus=%" PRId64 " priority=%" PRId64 " mem=200M%s",
				job->name, job->wanted, cpus, priority,
				cpus == 1 && pick(life, 0, 1) ? " pin" : ""),
		       .load = 1, .mib = 150);
}

static void let_finish(struct life *life, struct model_job *job)
{
	struct sim_process *process = job->run->process;

	if (is_alive(process) && sim_can_run(process) &&
	    (streq(cuda_state(process), "running") || life->has_failed))
		end_process(process, 0);
}

static void break_driver(struct life *life)
{
	static const char *const calls[] = { "read", "lock", "checkpoint", "restore", "unlock" };
	const char *call = calls[pick(life, 0, ARRAY_SIZE(calls) - 1)];

	/* Only a failure after the lock can do damage. */
	life->has_failed |= !streq(call, "read") && !streq(call, "lock");
	gpu_faults = (struct sim_gpu_faults){};
	*(pick(life, 0, 1) ? &gpu_faults.hangs_at : &gpu_faults.crashes_at) = call;
}

static void act(struct life *life)
{
	struct model_job *job = &life->jobs[pick(life, 0, (int64_t)life->count - 1)];
	int64_t choice = pick(life, 0, 99);

	if (choice < 40) {
		run_job(life);
	} else if (choice < 65) {
		let_finish(life, job);
	} else if (choice < 75) {
		ask(ROOT, "%s job=%s", is_frozen(job->run->process) ? "resume" : "suspend",
		    job->name);
	} else if (choice < 79) {
		job->may_be_ended = true;
		ask(ROOT, "cancel job=%s", job->name);
	} else if (choice < 84) {
		stop_agent_for_handover();
	} else if (choice < 87) {
		life->has_stopped = true;
		stop_agent();
	} else if (choice < 90) {
		break_driver(life);
	} else if (choice < 92) {
		sim_gpus[pick(life, 0, GPUS - 1)].lost ^= true;
	} else {
		gpu_faults = (struct sim_gpu_faults){};
	}
}

static void drain(struct life *life)
{
	gpu_faults = (struct sim_gpu_faults){};
	for (unsigned gpu = 0; gpu < GPUS; gpu++)
		sim_gpus[gpu].lost = false;
	for_each_run(job, life)
		ask(ROOT, "resume job=%s", job->name);
	for (int seconds = 0;; seconds++) {
		const char *alive = NULL;

		for_each_run(job, life) {
			let_finish(life, job);
			alive = is_alive(job->run->process) ? job->name : alive;
		}
		if (!alive)
			break;
		if (seconds == 200)
			sim_fail("%s waits for ever", alive);
		pass(life, 1);
	}
	pass_seconds(1);
	if (!life->has_failed && trace_count("may be damaged"))
		sim_fail("a job is damaged, though the driver has not failed");
	if (trace_count("is checkpointed") > 4 * GPUS * life->count)
		sim_fail("jobs are checkpointed again and again");
	if (!stop_agent())
		sim_fail("something stays in the journal");
}

static void live(struct life *life)
{
	static const char *const queues[] = { "", "", "Action=auto", "Victims=planner" };
	size_t queue = pick(life, 0, ARRAY_SIZE(queues) - 1);
	bool v1 = pick(life, 0, 2) == 0, systemd = pick(life, 0, 2) == 0;

	boot(.cpus = 4, .memory_mib = 512 * pick(life, 3, 8), .swap_mib = 4096, .v1 = v1,
	     .systemd = systemd);
	add_gpus(GPUS);
	life->kills = queue == 2;
	start_agent(sim_text("KillWait=1s\n[queue default] MaxUserPriority=5 Grace=0 MinRunTime=0 "
			     "GpuCheckpoint=yes MaxUserGpus=%d %s",
			     USER_GPUS, queues[queue]));
	pass_seconds(1);
	run_job(life);
	for (int64_t steps = pick(life, 5, 25); steps > 0; steps--) {
		crash_before_effect(pick(life, 0, 1) ? pick(life, 1, 30) : 0);
		act(life);
		pass(life, (double)pick(life, 0, 15) / 10);
		while (!agent_is_running()) {
			crash_before_effect(pick(life, 0, 2) ? 0 : pick(life, 1, 10));
			start_agent(NULL);
		}
	}
	crash_before_effect(0);
	drain(life);
}

static void promises_about_gpus_hold_through_crashes(void **state)
{
	uint64_t wanted =
		strtoull(getenv("BALLAST_MODEL_CRASHES") ?: "0", NULL, 10) ?: DEFAULT_CRASHES;
	uint64_t crashes = 0, checkpoints = 0;

	sim_failure_handler = show_failure;
	for (seed = strtoull(getenv("BALLAST_MODEL_SEED") ?: "1", NULL, 10); crashes < wanted;
	     seed++) {
		live(&(struct life){ .random = { seed } });
		crashes += sim_crashes();
		checkpoints += trace_count("is checkpointed");
		sim_remove();
	}
	print_message("%" PRIu64 " crashes, %" PRIu64 " checkpoints\n", crashes, checkpoints);
	assert_true(checkpoints >= wanted / 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		promises_about_gpus_hold_through_crashes) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
