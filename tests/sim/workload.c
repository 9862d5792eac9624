// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "sim/workload.h"

#include "support/default_queue.h"
#include "support/testing.h"

#define DYING_S 2

struct workload *workload_new(int64_t mem_mib, int64_t cpus)
{
	struct workload *workload = xcalloc(1, sizeof(*workload));

	workload->machine_mib = workload->mem_mib = mem_mib;
	workload->cpus = cpus;
	workload->swap_mib = 8 * mem_mib;
	workload->swap_out_mib_per_s = mem_mib / 4;
	for (size_t i = 0; i < SIM_QUEUES_LIMIT; i++)
		workload->queues[i] = queue_rules_default();
	workload->queues[0].guarantee = 1;
	workload->queue_count = 1;
	return workload;
}

struct sim_job *workload_add(struct workload *workload, struct sim_job job)
{
	assert_true(workload->job_count < SIM_JOBS_LIMIT);
	job.started_s = -1;
	job.entry = (struct sched_job){
		.id = { workload->job_count + 1, 0 },
		.queue = job.queue,
		.uid = job.uid,
		.priority = job.priority,
		.foreign = job.login,
		.protected = job.protect,
		.asked = { { job.mem_mib, job.cpus * MILLI_CPUS } },
	};
	workload->jobs[workload->job_count] = job;
	return &workload->jobs[workload->job_count++];
}

uint64_t workload_count(uint64_t usual)
{
	return strtoull(getenv("BALLAST_WORKLOADS") ?: "0", NULL, 10) ?: usual;
}

static bool one_in(struct random *random, int64_t n)
{
	return random_between(random, 1, n) == 1;
}

static void add_random_job(struct workload *workload, struct random *random, int64_t users,
			   int arrives_s)
{
	int64_t part = one_in(random, 6) ? 1 : 3;
	struct sim_job job = { .arrives_s = arrives_s };

	job.uid = random_between(random, 1, users);
	job.queue = random_between(random, 0, (int64_t)workload->queue_count - 1);
	job.priority = one_in(random, 5) ? 10 : one_in(random, 5);
	job.work_s = (int)(job.priority == 10 ? random_between(random, 3, 20) :
						random_between(random, 10, 120));
	job.cpus = one_in(random, 8) ? 0 : random_between(random, 1, MAX(workload->cpus / part, 1));
	job.mem_mib = random_between(random, 1, workload->mem_mib * 3 / 4 / part);
	job.uses_mib = job.mem_mib * random_between(random, 40, 100) / 100;
	job.locked_mib = one_in(random, 10) ? job.uses_mib : 0;
	job.protect = one_in(random, 25);
	job.never_freezes = one_in(random, 60);
	job.gives_up_s = one_in(random, 12) ? arrives_s + (int)random_between(random, 1, 12) : 0;
	workload_add(workload, job);
}

struct workload *workload_random(uint64_t seed)
{
	struct random random = { seed };
	int64_t cpus = 2 << random_between(&random, 0, 4), users = random_between(&random, 1, 4);
	struct workload *workload = workload_new(1024 * cpus, cpus);
	int arrives_s = 0;

	workload->seed = seed;
	workload->machine_mib += 512;
	workload->outside_mib = random_between(&random, 0, 512 + workload->mem_mib / 8);
	workload->swap_mib =
		one_in(&random, 5) ? 0 : workload->mem_mib / 2 << one_in(&random, 2) * 2;
	workload->queue_count = one_in(&random, 2) ? 1 : random_between(&random, 2, 3);
	for (size_t i = 0; i < workload->queue_count; i++) {
		struct queue_rules *queue = &workload->queues[i];

		queue->guarantee = workload->queue_count == 1 ? 1 : i < 2 ? 0.5 : 0;
		queue->action = one_in(&random, 2) ? ACTION_SUSPEND : random_between(&random, 0, 2);
		queue->grace_ns = random_between(&random, 0, 3) * 5 * NS_PER_SEC;
	}
	if (one_in(&random, 4))
		workload_add(workload,
			     (struct sim_job){ .login = true,
					       .priority = -1,
					       .uses_mib = workload->mem_mib / 10,
					       .work_s = 200 });
	for (int64_t count = random_between(&random, 4, 16); count > 0; count--) {
		add_random_job(workload, &random, users, arrives_s);
		arrives_s += (int)random_between(&random, 0, 24);
	}
	return workload;
}

int64_t workload_swap_free_mib(const struct workload *workload)
{
	int64_t free_mib = workload->swap_mib;

	for (size_t i = 0; i < workload->job_count; i++)
		free_mib -= workload->jobs[i].swapped_mib;
	return free_mib;
}

static void enter_phase(const struct workload *workload, struct sim_job *job, enum phase phase)
{
	job->entry.phase = phase;
	job->phase_s = workload->now_s;
	job->entry.since_ns = workload->now_s * NS_PER_SEC;
}

static void leave(const struct workload *workload, struct sim_job *job)
{
	job->present = false;
	job->finished = true;
	job->finished_s = workload->now_s;
	job->resident_mib = job->swapped_mib = 0;
}

static void work(struct workload *workload, struct sim_job *job)
{
	int64_t touched_mib = job->resident_mib + job->swapped_mib + job->grows_mib;

	job->resident_mib = job->grows_mib ? MIN(touched_mib, job->uses_mib) : job->uses_mib;
	job->swapped_mib = 0;
	workload->worked_cpu_s += job->cpus;
	if (++job->done_s >= job->work_s)
		leave(workload, job);
}

static void restart(struct workload *workload, struct sim_job *job)
{
	workload->lost_cpu_s += job->done_s * job->cpus;
	job->done_s = 0;
	job->resident_mib = job->swapped_mib = 0;
	job->entry.notes = (struct sched_notes){ 0 };
	enter_phase(workload, job, PHASE_WAITING);
}

/* The second that has just gone by. */
static void live_a_second(struct workload *workload, struct sim_job *job)
{
	int age_s = workload->now_s - job->phase_s;

	switch (job->entry.phase) {
	case PHASE_WAITING:
		job->waited_s++;
		if (job->gives_up_s && job->started_s < 0 && workload->now_s >= job->gives_up_s)
			leave(workload, job);
		break;
	case PHASE_RUNNING:
		work(workload, job);
		break;
	case PHASE_FREEZING:
		job->entry.unfreezable = age_s >= SIM_FREEZE_TIMEOUT_S;
		if (job->entry.unfreezable)
			enter_phase(workload, job, PHASE_RUNNING);
		break;
	case PHASE_FROZEN:
		job->waited_s++;
		break;
	case PHASE_DYING:
		if (age_s >= DYING_S)
			restart(workload, job);
		break;
	}
}

static void obey(struct workload *workload, struct sim_job *job)
{
	const struct order *order = &job->entry.order;

	if (order->kind == ORDER_START) {
		enter_phase(workload, job, PHASE_RUNNING);
		if (job->started_s < 0)
			job->started_s = workload->now_s;
	} else if (order->kind == ORDER_FREEZE) {
		enter_phase(workload, job, job->never_freezes ? PHASE_FREEZING : PHASE_FROZEN);
		job->suspensions++;
	} else if (order->kind == ORDER_KILL) {
		enter_phase(workload, job, PHASE_DYING);
		job->kills++;
	}
}

static void push(struct workload *workload, struct sim_job *job)
{
	int64_t pushed_mib = MIN(job->entry.order.swap_out_mib, workload->swap_out_mib_per_s);

	if (job->present && job->entry.phase == PHASE_FROZEN) {
		job->resident_mib -= pushed_mib;
		job->swapped_mib += pushed_mib;
	}
}

/* Returns whether it froze anybody, which is confirmed at once and brings another round. */
static bool run_round(struct workload *workload)
{
	AUTO_FREE struct sched_job *entries = xcalloc(workload->job_count, sizeof(*entries));
	struct live_node node = {
		.now_ns = workload->now_s * NS_PER_SEC,
		.capacity = { { workload->mem_mib, workload->cpus * MILLI_CPUS } },
		.machine_mib = workload->machine_mib,
		.outside_mib = workload->outside_mib,
		.swap_free_mib = workload_swap_free_mib(workload),
		.memory_margin = 0.1,
		.queues = workload->queues,
		.queue_count = workload->queue_count,
		.jobs = entries,
	};
	bool froze = false;

	for (struct sim_job *job = workload->jobs; job < workload->jobs + workload->job_count;
	     job++) {
		job->entry.measured = (struct amount){ { job->resident_mib } };
		if (job->entry.phase == PHASE_RUNNING && job->resident_mib > 0)
			job->entry.measured.of[RESOURCE_CPU] = job->cpus * MILLI_CPUS;
		job->entry.pinned_mib = job->locked_mib;
		if (job->present)
			entries[node.job_count++] = job->entry;
	}
	live_round(&node, NULL);
	if (workload->observe)
		workload->observe(workload, &node, workload->context);
	for (size_t i = 0; i < node.job_count; i++) {
		job_of(workload, entries[i].id)->entry = entries[i];
		obey(workload, job_of(workload, entries[i].id));
		froze |= entries[i].order.kind == ORDER_FREEZE;
	}
	return froze;
}

bool workload_run(struct workload *workload, int until_s)
{
	for (; workload->now_s < until_s; workload->now_s++) {
		size_t finished = 0;
		int64_t resident_mib = 0;

		for (size_t i = 0; i < workload->job_count; i++) {
			struct sim_job *job = &workload->jobs[i];

			push(workload, job);
			if (job->present) {
				live_a_second(workload, job);
			} else if (!job->finished && job->arrives_s <= workload->now_s) {
				job->present = true;
				job->resident_mib = job->login ? job->uses_mib : 0;
				enter_phase(workload, job,
					    job->login ? PHASE_RUNNING : PHASE_WAITING);
			}
			finished += job->finished;
			resident_mib += job->resident_mib;
		}
		workload->peak_mib = MAX(workload->peak_mib, resident_mib);
		if (finished == workload->job_count)
			return true;
		while (run_round(workload))
			continue;
	}
	return false;
}
