// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* In the guest: how an enforcing agent's cost grows with jobs, threads and active tasks. */

#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/client.h"
#include "base/clock.h"
#include "base/process.h"
#include "bench.h"

#define THREADS_LIMIT 30
#define JOB_BYTES (2 * MIB)
#define THREAD_STACK_BYTES KIB
#define WINDOW_SECONDS 3
#define JOBS_TIMED 41 /* as they start and end */

/* Until the agent counts the jobs as idle, and has begun to give each its turn all the same. */
#define SETTLING_SECONDS 75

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

/* The agent's CPU time, in yardsticks. */
struct costs {
	struct samples second, start, end;
	double mean_second;
};

/* Shared with the jobs, which look at it when they get SIGUSR1. */
struct orders {
	struct stage stage;
	sem_t obeyed;
};

struct fleet {
	struct orders *orders;
	struct client clients[JOBS_LIMIT + 1];
	pid_t pids[JOBS_LIMIT + 1];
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

static void end_newest_job(struct fleet *fleet)
{
	struct client *client = &fleet->clients[--fleet->count];
	AUTO_JSON json_t *message = NULL;
	struct error error;

	kill(fleet->pids[fleet->count], SIGKILL);
	if (client_receive(client, &message, &error) < 0)
		die("job %u was lost: %s", fleet->count + 1, error.text);
	client_close(client);
	waitpid(fleet->pids[fleet->count], NULL, 0);
}

static void reach_stage(struct fleet *fleet, const struct stage *stage)
{
	while (fleet->count < stage->jobs)
		start_job(fleet);
	fleet->orders->stage = *stage;
	for (unsigned i = 0; i < fleet->count; i++) {
		kill(fleet->pids[i], SIGUSR1);
		sem_wait(&fleet->orders->obeyed);
	}
}

/* Over one recording interval, so that the mean has one frame in it, and the median none. */
static void measure_ticks(struct bench *bench, pid_t agent, struct costs *costs)
{
	const int windows = FRAME_SECONDS / WINDOW_SECONDS;
	struct samples agent_ms = {};

	for (int i = 0; i < windows; i++) {
		double before_ns = process_cpu_ns(agent), ms, yardsticks;

		sleep(WINDOW_SECONDS);
		ms = (process_cpu_ns(agent) - before_ns) / WINDOW_SECONDS / 1e6;
		yardsticks = ms / yardstick_ms();
		samples_add(&agent_ms, ms);
		samples_add(&costs->second, yardsticks);
		costs->mean_second += yardsticks / windows;
	}
	report(bench, "a tick, ms of the agent's CPU", &agent_ms, NO_TARGET);
	report(bench, "the same, in yardsticks", &costs->second, NO_TARGET);
	report_one(bench, "the mean second, with the recording's frame", costs->mean_second,
		   NO_TARGET);
}

/* With what the agent still does for it once the client has its answer. */
static double time_change(struct fleet *fleet, pid_t agent, void (*change)(struct fleet *fleet))
{
	double before_ns = process_cpu_ns(agent), used_ns;

	change(fleet);
	usleep(50000);
	used_ns = process_cpu_ns(agent) - before_ns;
	return used_ns / 1e6 / yardstick_ms();
}

static void measure_changes(struct bench *bench, struct fleet *fleet, pid_t agent,
			    struct costs *costs)
{
	for (int i = 0; i < JOBS_TIMED; i++) {
		samples_add(&costs->start, time_change(fleet, agent, start_job));
		samples_add(&costs->end, time_change(fleet, agent, end_newest_job));
	}
	report(bench, "a job's start, in yardsticks", &costs->start, NO_TARGET);
	report(bench, "a job's end, in yardsticks", &costs->end, NO_TARGET);
}

static void report_ratio(struct bench *bench, const char *what, const struct samples *more,
			 const struct samples *fewer, double target)
{
	struct samples ratios = {};

	for (size_t i = 0; i < more->count; i++)
		samples_add(&ratios, more->values[i] / fewer->values[i]);
	report(bench, what, &ratios, target);
}

static void report_growth(struct bench *bench, const struct costs *costs)
{
	const struct costs *few = &costs[FEW_JOBS], *many = &costs[MANY_JOBS];

	heading(bench, "Ten times the jobs");
	report_ratio(bench, "a tick with idle jobs", &many->second, &few->second, 2);
	report_one(bench, "the mean second, with the recording's frame",
		   many->mean_second / few->mean_second, NO_TARGET);
	report_ratio(bench, "a job's start", &many->start, &few->start, 1.2);
	report_ratio(bench, "a job's end", &many->end, &few->end, NO_TARGET);
	heading(bench, "A tick, over one with as many idle jobs");
	report_ratio(bench, "with ten times the idle threads", &costs[MANY_THREADS].second,
		     &many->second, 1.25);
	report_ratio(bench, "with every job active", &costs[ALL_ACTIVE].second,
		     &costs[MANY_THREADS].second, NO_TARGET);
}

void bench_scale(struct bench *bench)
{
	AUTO_FREE struct fleet *fleet = xcalloc(1, sizeof(*fleet));
	AUTO_FREE struct costs *costs = xcalloc(STAGES, sizeof(*costs));
	const struct stage stages[STAGES] = {
		[FEW_JOBS] = { howmany(bench->jobs, 10), THREADS_LIMIT / 10, 0 },
		[MANY_JOBS] = { bench->jobs, THREADS_LIMIT / 10, 0 },
		[MANY_THREADS] = { bench->jobs, THREADS_LIMIT, 0 },
		[ALL_ACTIVE] = { bench->jobs, THREADS_LIMIT, bench->jobs },
	};
	pid_t agent = start_enforcer(bench);

	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 4 * JOBS_LIMIT, 4 * JOBS_LIMIT });
	fleet->orders = mmap(NULL, sizeof(*fleet->orders), PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	sem_init(&fleet->orders->obeyed, true, 0);
	for (size_t i = 0; i < STAGES; i++) {
		reach_stage(fleet, &stages[i]);
		heading(bench, "%u threads in %u jobs, %u active",
			stages[i].jobs * stages[i].threads_each, stages[i].jobs,
			stages[i].active_jobs);
		sleep(stages[i].active_jobs ? WINDOW_SECONDS : SETTLING_SECONDS);
		measure_ticks(bench, agent, &costs[i]);
		report_one(bench, "the agent, MiB resident", resident_mib(agent),
			   i == MANY_JOBS ? 8 : NO_TARGET);
		if (i <= MANY_JOBS)
			measure_changes(bench, fleet, agent, &costs[i]);
	}
	report_growth(bench, costs);
	stop_program(agent);
}
