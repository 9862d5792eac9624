// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Runs the model for one seed after another, until there have been enough crashes. Worker processes
 * take the seeds in order, so a run can use several cores and can go on where another has ended.
 */

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "agent/model/model.h"
#include "base/process.h"

#define DEFAULT_CRASHES 700
#define OVERTIME_FACTOR 4
#define WORKERS_LIMIT 256
#define FAILURES_SHOWN 3
#define LINES_SHOWN 40
#define LIFE_CPU_SECONDS 120
#define PROGRESS_CRASHES 50000
#define EXIT_REPORTED 3

static const char *const count_names[COUNTS] = {
	[COUNT_NODES] = "nodes",
	[COUNT_FULL_NODES] = "of them with every part",
	[COUNT_STEPS] = "steps",
	[COUNT_CRASHES] = "crashes",
	[COUNT_FAILED_WRITES] = "failed writes",
	[COUNT_TASKS] = "submitted tasks run",
	[COUNT_CHECKPOINTS] = "GPU checkpoints",
	[COUNT_GPU_LIMITS] = "GPU limits set",
	[COUNT_CONTAINERS_HELD] = "containers frozen or throttled",
	[COUNT_GUARD_MOVES] = "nodes where the guard moved a process",
	[COUNT_FRAMES] = "frames recorded",
};

/* In memory that the workers share. */
static struct run {
	uint64_t wanted_crashes;
	_Atomic uint64_t next_seed, failures, counts[COUNTS];
	_Atomic bool is_interrupted;
	struct worker {
		pid_t pid;
		_Atomic uint64_t seed; /* NO_VALUE between two lives */
	} workers[WORKERS_LIMIT];
} * shared;

static uint64_t present_seed;

/* A promise about something that never happens could not fail. Returns its name, or NULL. */
static const char *find_untried(void)
{
	for (enum model_count each = 0; each < COUNTS; each++)
		if (shared->wanted_crashes >= DEFAULT_CRASHES && !shared->counts[each])
			return count_names[each];
	return NULL;
}

/* A failure counts as a crash, so that CRASHES=1 repeats one node. */
static bool is_over(void)
{
	uint64_t wanted = shared->wanted_crashes * (find_untried() ? OVERTIME_FACTOR : 1);

	return shared->is_interrupted || shared->counts[COUNT_CRASHES] + shared->failures >= wanted;
}

static void report_failure(uint64_t seed, const char *what)
{
	bool is_shown = ++shared->failures <= FAILURES_SHOWN;
	AUTO_FREE char *trace =
		trace_text(getenv("BALLAST_TRACE") ? SIZE_MAX : (is_shown ? LINES_SHOWN : 0));

	fprintf(stderr, "%sseed %" PRIu64 ": %s\n", trace, seed, what);
	if (is_shown)
		fprintf(stderr,
			"to repeat it: BALLAST_TRACE=1 make model SEED=%" PRIu64 " CRASHES=1\n",
			seed);
}

static void node_failed(const char *message)
{
	report_failure(present_seed, message);
	_exit(EXIT_REPORTED);
}

static void add_up(const struct model_life *life)
{
	uint64_t crashes = life->counts[COUNT_CRASHES];
	uint64_t before = atomic_fetch_add(&shared->counts[COUNT_CRASHES], crashes);

	for (enum model_count each = 0; each < COUNTS; each++)
		shared->counts[each] += each == COUNT_CRASHES ? 0 : life->counts[each];
	if ((before + crashes) / PROGRESS_CRASHES > before / PROGRESS_CRASHES)
		fprintf(stderr, "%" PRIu64 " crashes at seed %" PRIu64 "\n", before + crashes,
			present_seed);
}

static void work(struct worker *worker)
{
	static const int fatal[] = { SIGSEGV, SIGFPE, SIGILL, SIGBUS, SIGSYS };
	const struct itimerval life_limit = { .it_value.tv_sec = LIFE_CPU_SECONDS };

	/* cmocka's handlers would go on with its own work in this process. */
	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
		signal(fatal[i], SIG_DFL);
	sim_failure_handler = node_failed;
	while (!is_over()) {
		struct model_life life;

		worker->seed = present_seed = shared->next_seed++;
		setitimer(ITIMER_PROF, &life_limit, NULL);
		life = model_live(present_seed);
		if (life.broken)
			report_failure(present_seed, life.broken);
		add_up(&life);
		sim_remove();
		worker->seed = NO_VALUE;
	}
	exit(EXIT_SUCCESS);
}

static void start_worker(struct worker *worker)
{
	pid_t pid;

	worker->seed = NO_VALUE;
	fflush(NULL);
	pid = fork();
	assert_true(pid >= 0);
	if (pid == 0)
		work(worker);
	worker->pid = pid;
}

/* An agent that really crashes or never rests takes its worker along, and the run goes on. */
static void follow_workers(void)
{
	int status;

	for (pid_t pid; (pid = wait(&status)) > 0;) {
		struct worker *worker = shared->workers;
		AUTO_FREE char *what = xasprintf("its worker ended with %d", exit_code_of(status));

		while (worker->pid != pid)
			worker++;
		if (status != 0 && exit_code_of(status) != EXIT_REPORTED)
			report_failure(worker->seed == NO_VALUE ? 0 : worker->seed, what);
		if (!is_over())
			start_worker(worker);
	}
}

static void interrupt(int number)
{
	shared->is_interrupted = true;
}

static uint64_t setting(const char *variable, uint64_t otherwise)
{
	const char *text = getenv(variable);

	return text ? strtoull(text, NULL, 10) : otherwise;
}

static void print_totals(uint64_t first_seed)
{
	struct rusage usage;

	getrusage(RUSAGE_CHILDREN, &usage);
	timeradd(&usage.ru_utime, &usage.ru_stime, &usage.ru_utime);
	print_message("seeds %" PRIu64 " to %" PRIu64
		      " took %.1f s of CPU, and %.1f MiB a worker\n",
		      first_seed, shared->next_seed - 1,
		      (double)usage.ru_utime.tv_sec + (double)usage.ru_utime.tv_usec / 1e6,
		      (double)usage.ru_maxrss / KIB);
	for (enum model_count each = 0; each < COUNTS; each++)
		print_message("%10" PRIu64 " %s\n", shared->counts[each], count_names[each]);
}

static void promises_hold_through_crashes(void **state)
{
	uint64_t first_seed = setting("BALLAST_MODEL_SEED", 1);
	uint64_t workers = setting("BALLAST_MODEL_WORKERS", 1);

	assert_in_range(workers, 1, WORKERS_LIMIT);
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	assert_ptr_not_equal(shared, MAP_FAILED);
	shared->wanted_crashes = setting("BALLAST_MODEL_CRASHES", DEFAULT_CRASHES);
	shared->next_seed = first_seed;
	signal(SIGINT, interrupt);
	signal(SIGTERM, interrupt);
	for (uint64_t i = 0; i < workers; i++)
		start_worker(&shared->workers[i]);
	follow_workers();
	print_totals(first_seed);
	if (shared->counts[COUNT_CRASHES] + shared->failures < shared->wanted_crashes)
		fail_msg("interrupted after %" PRIu64
			 " failures; to go on: make model SEED=%" PRIu64 " CRASHES=%" PRIu64,
			 shared->failures, shared->next_seed,
			 shared->wanted_crashes - shared->counts[COUNT_CRASHES]);
	if (shared->failures)
		fail_msg("a promise was broken on %" PRIu64 " nodes", shared->failures);
	if (find_untried())
		fail_msg("the run had no %s", find_untried());
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(promises_hold_through_crashes) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
