// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* In the guest: submitted jobs, against sbatch and task-spooler. Each queue has the same CPUs. */

#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "bench.h"

#define DIRECTORY "/run/bench-jobs"
#define POLL_US 100000
#define STALL_NS (120 * NS_PER_SEC)
#define LONG_ROUNDS 7
#define WINDOW_SECONDS 3

enum {
	BALLAST,
	SLURM,
	SPOOLER,
	QUEUES
};

static const struct queue {
	const char *name;
	char *submit[10]; /* true, on one CPU */
	/* The rest are for sh, in which $CPUS is their number. */
	const char *fill, *cancel_all;
	const char *await_last; /* it may return early */
	const char *count_completed; /* of those that have a record */
	double one_target, many_target; /* for ballast's time over this one's */
} queues[QUEUES] = {
	[BALLAST] = {
		"ballast",
		{ "ballast", "submit", "--cpus", "1", "--name", "short", "--", "true" },
		"for cpu in $(seq $CPUS); do ballast submit --cpus 1 sleep infinity || exit; done",
		"ballast cancel $(ballast jobs --json | json '.[source=run].id')",
		"ballast wait short",
		"ballast history --name short --state completed --json | json '.|length'",
	},
	[SLURM] = {
		"Slurm",
		{ "sbatch", "--job-name", "short", "--wrap", "true" },
		"sbatch --cpus-per-task $CPUS --wrap 'sleep infinity'",
		"scancel --state PENDING && scancel --user root && "
		"while [ \"$(squeue --noheader)\" ]; do sleep 0.5; done",
		NULL,
		"grep -c 'Name=short JobState=COMPLETED' $SLURM_RECORDS || [ $? = 1 ]",
		1.0 / 3,
		1.0 / 5,
	},
	[SPOOLER] = {
		"task-spooler",
		{ "tsp", "true" },
		"tsp -N $CPUS sleep infinity",
		"pid=$(tsp -p 0) && tsp -K && kill $pid && tsp -S $CPUS",
		"tsp -w",
		"tsp -l | grep -cE ' finished .* 0 .* true$' || [ $? = 1 ]",
	},
};

/* It must succeed. Returns the number that it prints first, or 0. */
static unsigned shell(const char *line)
{
	AUTO_FREE char *script = xasprintf("exec 2>&1; %s", line);
	AUTO_FCLOSE FILE *output = tmpfile();
	char printed[KIB] = {};
	int status = -1;

	if (!output)
		die("cannot make a file: %s", strerror(errno));
	waitpid(start_program_into(output, (char *[]){ "sh", "-c", script, NULL }), &status, 0);
	if (pread(fileno(output), printed, sizeof(printed) - 1, 0) < 0 || status != 0)
		die("this failed: %s\n%s", line, printed);
	return strtoul(printed, NULL, 10);
}

/* Each queue's time in each round. The targets are for many jobs, or for one. */
static void report_queues(struct bench *bench, const struct samples ms[QUEUES], bool many)
{
	for (size_t q = 0; q < QUEUES; q++) {
		AUTO_FREE char *what = xasprintf("%s, ms", queues[q].name);

		report(bench, what, &ms[q], NO_TARGET);
	}
	for (size_t q = SLURM; q < QUEUES; q++) {
		AUTO_FREE char *what = xasprintf("ballast / %s", queues[q].name);
		struct samples ratios = {};

		for (size_t i = 0; i < ms[q].count; i++)
			samples_add(&ratios, ms[BALLAST].values[i] / ms[q].values[i]);
		report(bench, what, &ratios, many ? queues[q].many_target : queues[q].one_target);
	}
}

/* The queues take turns, so that whatever disturbs one disturbs the others. */
static void time_one_submission(struct bench *bench, const char *title)
{
	struct samples ms[QUEUES] = {};

	/* The first round only fills the caches. */
	for (unsigned round = 0; round <= bench->rounds; round++) {
		for (size_t q = 0; q < QUEUES; q++) {
			double ns;

			wait_until_idle();
			ns = run_program(queues[q].submit);
			if (round > 0)
				samples_add(&ms[q], ns / 1e6);
		}
	}
	heading(bench, "One submission, %s", title);
	report_queues(bench, ms, false);
}

/* It looks seldom while many are left, so that looking costs the queue next to nothing. */
static void await_records(const struct queue *queue, unsigned wanted)
{
	uint64_t progress_ns = monotonic_ns();

	for (unsigned count, before = 0; (count = shell(queue->count_completed)) < wanted;
	     before = count) {
		if (count > before)
			progress_ns = monotonic_ns();
		if (monotonic_ns() - progress_ns > STALL_NS)
			die("%s has completed only %u of %u jobs", queue->name, count, wanted);
		usleep(POLL_US * MIN(wanted - count, 20));
	}
}

static double time_short_jobs(const struct queue *queue, unsigned count)
{
	unsigned wanted = shell(queue->count_completed) + count;
	uint64_t start_ns;

	wait_until_idle();
	start_ns = monotonic_ns();
	for (unsigned i = 0; i < count; i++)
		run_program(queue->submit);
	if (queue->await_last)
		shell(queue->await_last);
	await_records(queue, wanted);
	return (double)(monotonic_ns() - start_ns) / NS_PER_MS;
}

/* The agent stops after its turn, or the others would pay for its measuring of their jobs. */
static void compare_short_jobs(struct bench *bench, pid_t agent)
{
	struct samples ms[QUEUES] = {};

	for (unsigned round = 0; round < MIN(bench->rounds, LONG_ROUNDS); round++) {
		if (round > 0)
			agent = start_enforcer(bench);
		for (size_t q = 0; q < QUEUES; q++) {
			samples_add(&ms[q], time_short_jobs(&queues[q], bench->jobs));
			if (q == BALLAST)
				stop_program(agent);
		}
	}
	heading(bench, "%u short jobs, from the first submission to the last record", bench->jobs);
	report_queues(bench, ms, true);
}

/* In yardsticks a second. */
static double tick_cost(pid_t agent)
{
	double before_ns, ms;

	sleep(1); /* past whatever the last request set off */
	before_ns = process_cpu_ns(agent);
	sleep(WINDOW_SECONDS);
	ms = (process_cpu_ns(agent) - before_ns) / 1e6 / WINDOW_SECONDS;
	return ms / yardstick_ms();
}

/*
 * Each window with the array lies between two with nothing waiting, whose ratio shows the noise.
 * One with a single job waiting tells the cost of the array's size from that of any wait.
 */
static void measure_array(struct bench *bench, pid_t agent)
{
	AUTO_FREE char *range = xasprintf("1-%u", bench->array_tasks);
	char *const submit[] = { "ballast", "submit", "--cpus", "1",	"--name", "array",
				 "--array", range,    "--",	"true", NULL };
	struct samples call_ms = {}, ratios = {}, to_one = {}, noise = {};
	double before = tick_cost(agent), most_mib = 0;

	for (unsigned round = 0; round < MIN(bench->rounds, LONG_ROUNDS); round++) {
		double with, with_one, after;

		samples_add(&call_ms, run_program(submit) / 1e6);
		with = tick_cost(agent);
		most_mib = MAX(most_mib, resident_mib(agent));
		if (shell("ballast show --json array | json .array.waiting") != bench->array_tasks)
			die("not all of the array's tasks are waiting");
		shell("ballast cancel array && ballast submit --cpus 1 --name one -- true");
		with_one = tick_cost(agent);
		shell("ballast cancel one");
		after = tick_cost(agent);
		samples_add(&ratios, 2 * with / (before + after));
		samples_add(&to_one, with / with_one);
		samples_add(&noise, after / before);
		before = after;
	}
	heading(bench, "An array of %u tasks, all waiting for CPUs", bench->array_tasks);
	report(bench, "accepted in one call, ms", &call_ms, NO_TARGET);
	report_one(bench, "the agent, MiB resident at most", most_mib, 12);
	report(bench, "a tick with it / with none", &ratios, 1);
	report(bench, "a tick with it / with one job waiting", &to_one, NO_TARGET);
	report(bench, "a tick with none / with none", &noise, NO_TARGET);
}

static void prepare(const struct bench *bench)
{
	AUTO_FREE char *path = xasprintf("%s:%s", bench->build_directory, getenv("PATH") ?: "");
	AUTO_FREE char *cpus = xasprintf("%ld", sysconf(_SC_NPROCESSORS_ONLN));

	if (!getenv("SLURM_RECORDS"))
		die("this part needs Slurm beside it; use make bench-submit");
	if (make_directories(DIRECTORY, 0755) < 0 || chdir(DIRECTORY) < 0)
		die("cannot make " DIRECTORY);
	setenv("PATH", path, 1);
	setenv("CPUS", cpus, 1);
	setenv("TMPDIR", DIRECTORY, 1); /* task-spooler's socket and output */
	setenv("TS_MAXFINISHED", "100000", 1);
	run_program((char *[]){ "tsp", "-S", cpus, NULL });
}

void bench_submit(struct bench *bench)
{
	pid_t agent = start_enforcer(bench);

	prepare(bench);
	shell(queues[BALLAST].fill);
	measure_array(bench, agent);
	for (size_t q = SLURM; q < QUEUES; q++)
		shell(queues[q].fill);
	time_one_submission(bench, "to a full node");
	for (size_t q = 0; q < QUEUES; q++)
		shell(queues[q].cancel_all);
	time_one_submission(bench, "to an idle node");
	for (size_t q = 0; q < QUEUES; q++)
		await_records(&queues[q], bench->rounds + 1);
	compare_short_jobs(bench, agent);
	shell("tsp -K");
}
