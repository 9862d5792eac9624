// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* In the guest: how an enforcing agent's cost grows with jobs, threads and active tasks. */

#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/client.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "bench.h"

#define THREADS_LIMIT 30
#define JOB_BYTES (2 * MIB)
#define THREAD_STACK_BYTES KIB
#define WINDOWS 7
#define WINDOW_SECONDS 2
#define JOBS_TIMED 50 /* as they start or end */

enum {
	FEW_JOBS,
	MANY_JOBS,
	MANY_THREADS,
	ALL_ACTIVE,
	STAGES
};

/* Each adds to the one before. In an active job, one thread wakes every second. */
struct stage {
	unsigned jobs, threads_each, active_jobs;
};

/* Shared with the jobs, which look at it when they get SIGUSR1. */
struct orders {
	struct stage stage;
	sem_t obeyed;
};

struct fleet {
	struct orders *orders;
	struct client clients[JOBS_LIMIT];
	pid_t pids[JOBS_LIMIT];
	unsigned count;
};

static int sleep_forever(void *unused)
{
	for (;;)
		syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
	return 0;
}

/* Bare threads, because under emulation those of pthread_create() cost several times as much. */
static _Noreturn void be_job(struct orders *orders, unsigned number, const sigset_t *wakeup)
{
	_Alignas(16) char stacks[THREADS_LIMIT][THREAD_STACK_BYTES];
	unsigned threads = 1;
	bool active = false;

	closefrom(STDERR_FILENO + 1);
	for (;;) {
		if (sigtimedwait(wakeup, NULL, active ? &(struct timespec){ 1, 0 } : NULL) < 0)
			continue;
		for (; threads < orders->stage.threads_each; threads++)
			if (clone(sleep_forever, stacks[threads],
				  CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD,
				  NULL) < 0)
				die("cannot start a thread: %s", strerror(errno));
		active = number < orders->stage.active_jobs;
		sem_post(&orders->obeyed);
	}
}

/* As ballast run does it, without the cost of loading a program. */
static void start_job(struct fleet *fleet)
{
	struct client *client = &fleet->clients[fleet->count];
	AUTO_JSON json_t *request = request_new("run");
	AUTO_CLOSE int pidfd = -1;
	struct error error;
	sigset_t wakeup;
	pid_t pid;
	int r;

	sigemptyset(&wakeup);
	sigaddset(&wakeup, SIGUSR1);
	sigprocmask(SIG_BLOCK, &wakeup, NULL);
	pid = fork_child();
	if (pid == 0)
		be_job(fleet->orders, fleet->count, &wakeup);
	fleet->pids[fleet->count++] = pid;
	pidfd = process_open(pid);
	json_put_u64(request, "mem_bytes", JOB_BYTES);
	json_put_bool(request, "no_wait", true);
	*client = (struct client)CLIENT_UNCONNECTED;
	r = client_connect(client, &error) ?: client_send(client, request, pidfd, &error);
	while (r >= 0) {
		AUTO_JSON json_t *message = NULL;

		r = client_receive(client, &message, &error);
		if (json_get_text(message, "started"))
			return;
		if (json_object_get(message, "finished"))
			die("job %u ended as it started", fleet->count);
	}
	die("job %u did not start: %s", fleet->count, error.text);
}

static void reach_stage(struct fleet *fleet, const struct stage *stage, pid_t agent,
			struct samples *ret_start_ms)
{
	while (fleet->count < stage->jobs) {
		double before_ns = process_cpu_ns(agent);

		start_job(fleet);
		if (fleet->count + JOBS_TIMED > stage->jobs)
			samples_add(ret_start_ms, (process_cpu_ns(agent) - before_ns) / 1e6);
	}
	fleet->orders->stage = *stage;
	for (unsigned i = 0; i < fleet->count; i++) {
		kill(fleet->pids[i], SIGUSR1);
		sem_wait(&fleet->orders->obeyed);
	}
}

/* ballast-history, which is the agent's only child here. */
static pid_t helper_of(pid_t agent)
{
	AUTO_FREE char *directory = xasprintf("/proc/%d/task/%d", agent, agent);
	uint64_t pid;

	if (attribute_read_u64(directory, "children", &pid) < 0)
		die("the agent has no helper");
	return (pid_t)pid;
}

/* Returns the median of the agent's yardsticks a second. */
static double measure_ticks(struct bench *bench, pid_t agent)
{
	struct samples agent_ms = {}, helper_ms = {}, yardsticks = {};
	pid_t helper = helper_of(agent);

	sleep(WINDOW_SECONDS);
	for (int i = 0; i < WINDOWS; i++) {
		double agent_ns = process_cpu_ns(agent), helper_ns = process_cpu_ns(helper);

		sleep(WINDOW_SECONDS);
		agent_ns = (process_cpu_ns(agent) - agent_ns) / WINDOW_SECONDS;
		helper_ns = (process_cpu_ns(helper) - helper_ns) / WINDOW_SECONDS;
		samples_add(&agent_ms, agent_ns / 1e6);
		samples_add(&helper_ms, helper_ns / 1e6);
		samples_add(&yardsticks, agent_ns / 1e6 / yardstick_ms());
	}
	report(bench, "the agent, ms of CPU a second", &agent_ms, NO_TARGET);
	report(bench, "the same, in yardsticks", &yardsticks, NO_TARGET);
	report(bench, "ballast-history, ms of CPU a second", &helper_ms, NO_TARGET);
	report_one(bench, "the agent, MiB resident", resident_mib(agent), NO_TARGET);
	return samples_median(&yardsticks);
}

/* The rest end with the benchmark. */
static void end_some_jobs(struct bench *bench, struct fleet *fleet, pid_t agent)
{
	struct samples end_ms = {};
	struct error error;

	for (unsigned i = 0; i < MIN(fleet->count, JOBS_TIMED); i++) {
		double before_ns = process_cpu_ns(agent);
		AUTO_JSON json_t *message = NULL;

		kill(fleet->pids[i], SIGKILL);
		if (client_receive(&fleet->clients[i], &message, &error) < 0)
			die("job %u was lost: %s", i + 1, error.text);
		samples_add(&end_ms, (process_cpu_ns(agent) - before_ns) / 1e6);
	}
	report(bench, "a job's end, ms of the agent's CPU", &end_ms, NO_TARGET);
}

void bench_scale(struct bench *bench)
{
	AUTO_FREE struct fleet *fleet = xcalloc(1, sizeof(*fleet));
	const struct stage stages[STAGES] = {
		[FEW_JOBS] = { howmany(bench->jobs, 10), THREADS_LIMIT / 10, 0 },
		[MANY_JOBS] = { bench->jobs, THREADS_LIMIT / 10, 0 },
		[MANY_THREADS] = { bench->jobs, THREADS_LIMIT, 0 },
		[ALL_ACTIVE] = { bench->jobs, THREADS_LIMIT, bench->jobs },
	};
	pid_t agent = start_enforcer(bench);
	double cost[STAGES];

	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 4 * JOBS_LIMIT, 4 * JOBS_LIMIT });
	fleet->orders = mmap(NULL, sizeof(*fleet->orders), PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	sem_init(&fleet->orders->obeyed, true, 0);
	for (size_t i = 0; i < STAGES; i++) {
		struct samples start_ms = {};

		reach_stage(fleet, &stages[i], agent, &start_ms);
		printf("\n%u threads in %u jobs, %u active\n",
		       stages[i].jobs * stages[i].threads_each, stages[i].jobs,
		       stages[i].active_jobs);
		if (start_ms.count)
			report(bench, "a job's start, ms of the agent's CPU", &start_ms, NO_TARGET);
		cost[i] = measure_ticks(bench, agent);
	}
	end_some_jobs(bench, fleet, agent);
	puts("\nThe agent's growth");
	report_one(bench, "with 10 times the jobs", cost[MANY_JOBS] / cost[FEW_JOBS], 10);
	report_one(bench, "with 10 times the idle threads", cost[MANY_THREADS] / cost[MANY_JOBS],
		   1.25);
	report_one(bench, "with every job active", cost[ALL_ACTIVE] / cost[MANY_THREADS],
		   NO_TARGET);
	stop_program(agent);
}

void bench_resident(struct bench *bench)
{
	pid_t agent = start_enforcer(bench);

	run_ballast(bench, "run", "true");
	run_ballast(bench, "tasks", NULL);
	puts("\nAn enforcing agent, after a job and a listing");
	report_one(bench, "the agent, MiB resident", resident_mib(agent), 8);
	report_one(bench, "ballast-history, MiB resident", resident_mib(helper_of(agent)),
		   NO_TARGET);
	stop_program(agent);
}
