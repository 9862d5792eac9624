// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <ftw.h>
#include <getopt.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "bench.h"
#include "protocol.h"

/* Names a file to add the results to, for a summary of several runs. */
#define RESULTS_VARIABLE "BALLAST_BENCH_RESULTS"

/* One process in a hundred wakes ten times a second, and computes for a moment. */
#define ACTIVE_ONE_IN 100
#define ACTIVE_PERIOD_US 100000
#define ACTIVE_WORK_NS (50 * NS_PER_US)

static const struct part {
	const char *name;
	void (*run)(struct bench *bench);
	bool in_crowd;
	bool enforces; /* so it runs only when it is named, in the guest */
} parts[] = {
	{ "defaults", bench_defaults, .in_crowd = true },
	{ "sampling", bench_sampling, .in_crowd = true },
	{ "listing", bench_listing, .in_crowd = true },
	{ "recording", bench_recording, .in_crowd = true },
	{ "slowdown", bench_slowdown, .in_crowd = true },
	{ "overhead", bench_overhead, .in_crowd = false },
	{ "jitter", bench_jitter, .in_crowd = false },
	{ "short", bench_short, .in_crowd = false },
	{ "planner", bench_planner, .in_crowd = false },
	{ "layout", bench_layout, .in_crowd = false },
	{ "history", bench_history, .in_crowd = false },
	{ "growth", bench_growth, .in_crowd = false },
	{ "gpus", bench_gpus, .in_crowd = false },
	{ "maps", bench_maps, .enforces = true },
	{ "launch", bench_launch, .enforces = true },
	{ "submit", bench_submit, .enforces = true },
	{ "scale", bench_scale, .enforces = true },
	{ "everything", bench_everything, .in_crowd = true, .enforces = true },
	{ "recording-jobs", bench_recording_jobs, .in_crowd = true, .enforces = true },
};

static _Noreturn void stay_in_crowd(bool active)
{
	for (;;) {
		if (!active)
			pause();
		usleep(ACTIVE_PERIOD_US);
		for (uint64_t end_ns = monotonic_ns() + ACTIVE_WORK_NS; monotonic_ns() < end_ns;)
			continue;
	}
}

/* They have a parent of their own, so that our waits do not search ten thousand children. */
static pid_t start_crowd(unsigned count)
{
	int ready[2];
	pid_t parent;
	char byte;

	if (pipe(ready) < 0)
		die("cannot make a pipe: %s", strerror(errno));
	parent = fork_child();
	if (parent == 0) {
		for (unsigned i = 1; i < count; i++) {
			if (fork_child() != 0)
				continue;
			close(ready[1]);
			stay_in_crowd(i % ACTIVE_ONE_IN == 1);
		}
		write_all(ready[1], "", 1);
		stay_in_crowd(false);
	}
	close(ready[1]);
	if (read(ready[0], &byte, 1) != 1)
		die("cannot start %u processes", count);
	close(ready[0]);
	return parent;
}

/* The one that has our memory, so that peaks are tracked as they are for a job. */
static char *own_cgroup(void)
{
	AUTO_FREE char *text = NULL;
	char *v1, *v2;

	if (file_read("/proc/self/cgroup", MIB, &text, NULL) < 0)
		die("cannot read /proc/self/cgroup");
	v1 = strstr(text, ":memory:");
	v2 = strstr(text, "0::");
	if (v1)
		return xasprintf("/sys/fs/cgroup/memory%s", strtok(v1 + strlen(":memory:"), "\n"));
	if (!v2)
		die("this machine has no memory cgroups");
	return xasprintf("/sys/fs/cgroup%s", strtok(v2 + strlen("0::"), "\n"));
}

static _Noreturn void usage(void)
{
	fputs("The parts:", stderr);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		fprintf(stderr, " %s%s", parts[i].name, parts[i].enforces ? " (guest)" : "");
	fputc('\n', stderr);
	die("usage: bench [--processes N] [--jobs N] [--array N] [--rounds N] [--interval SECONDS] "
	    "BUILD-DIRECTORY [PART]...\n"
	    "Scripts use: --report HEADING WHAT TARGET VALUE..., --failed NAME, --summary");
}

static unsigned count_of(const char *text, int64_t max)
{
	struct error error;
	int64_t count;

	if (parse_integer(text, 1, max, &count, &error) < 0)
		die("%s", error.text);
	return (unsigned)count;
}

static void read_options(struct bench *bench, int argc, char **argv)
{
	static const struct option options[] = { { "processes", required_argument, NULL, 'p' },
						 { "jobs", required_argument, NULL, 'j' },
						 { "array", required_argument, NULL, 'a' },
						 { "rounds", required_argument, NULL, 'r' },
						 { "interval", required_argument, NULL, 'i' },
						 {} };

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 'p')
			bench->processes = count_of(optarg, 1000000);
		else if (option == 'j')
			bench->jobs = count_of(optarg, JOBS_LIMIT);
		else if (option == 'a')
			bench->array_tasks = count_of(optarg, 100000);
		else if (option == 'r')
			bench->rounds = count_of(optarg, SAMPLES_LIMIT);
		else if (option == 'i')
			bench->interval_seconds = count_of(optarg, 3600);
		else
			usage();
	}
	if (optind == argc)
		usage();
	bench->build_directory = argv[optind++];
}

/* A bit for each part that is named, or with none, for all that only observe. */
static unsigned chosen_parts(char **names)
{
	unsigned chosen = 0;

	for (size_t i = 0; !*names && i < ARRAY_SIZE(parts); i++)
		chosen |= parts[i].enforces ? 0 : 1U << i;
	for (; *names; names++) {
		size_t i = 0;

		while (i < ARRAY_SIZE(parts) && !streq(parts[i].name, *names))
			i++;
		if (i == ARRAY_SIZE(parts))
			usage();
		chosen |= 1U << i;
	}
	return chosen;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	return remove(path);
}

/* In a process of its own, so that one which fails leaves the others to run. */
static void run_part(struct bench *bench, const struct part *part)
{
	char scratch[] = "/var/tmp/ballast-bench-XXXXXX";
	int status;
	pid_t pid;

	bench->scratch = mkdtemp(scratch);
	if (!bench->scratch)
		die("cannot make %s: %s", scratch, strerror(errno));
	REPLACE_PTR(bench->heading, xasprintf("The part \"%s\"", part->name));
	pid = fork_child();
	if (pid == 0) {
		part->run(bench);
		_exit(EXIT_SUCCESS);
	}
	if (waitpid(pid, &status, 0) < 0 || status != 0) {
		report_failure(bench, part->name);
		sleep(1); /* its agent has been told to stop */
		wait_until_idle();
	}
	nftw(TAKE_PTR(bench->scratch), remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void run_parts(struct bench *bench, unsigned chosen)
{
	pid_t crowd = 0;

	if (geteuid() != 0)
		die("only root may load BPF programs; run sudo make bench");
	if (!getenv(RUN_DIRECTORY_VARIABLE))
		die("set " RUN_DIRECTORY_VARIABLE " to an empty directory, or use make bench");
	bench->cgroup = own_cgroup();
	puts("Medians, with their 95% confidence intervals");
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (!(chosen & 1U << i))
			continue;
		if (parts[i].in_crowd && !crowd) {
			crowd = start_crowd(bench->processes);
			printf("\nWith %u processes, 1%% active\n", bench->processes);
		} else if (!parts[i].in_crowd && crowd) {
			stop_program(crowd);
			crowd = 0;
			wait_until_idle();
		}
		run_part(bench, &parts[i]);
	}
	if (crowd)
		stop_program(crowd);
}

static double number_of(const char *text)
{
	char *end;
	double number = strtod(text, &end);

	if (end == text || *end)
		die("\"%s\" is not a number", text);
	return number;
}

/* For a benchmark that is a script. Takes a heading, a name, a target and the samples. */
static void report_words(struct bench *bench, char **words)
{
	struct samples samples = {};

	bench->heading = xstrdup(words[0]);
	for (char **word = words + 3; *word; word++)
		samples_add(&samples, number_of(*word));
	report(bench, words[1], &samples, number_of(words[2]));
}

int main(int argc, char **argv)
{
	const char *kept = getenv(RESULTS_VARIABLE);
	struct bench bench = { .processes = 10000,
			       .jobs = JOBS_LIMIT,
			       .array_tasks = 10000,
			       .rounds = 31,
			       .interval_seconds = 6 };
	bool summarizes = !kept, all_ran;

	if (argc == 2 && streq(argv[1], BE_JOB))
		be_recorded_job();
	setlinebuf(stdout);
	bench.results = kept ? fopen(kept, "a+e") : tmpfile();
	if (!bench.results)
		die("cannot open %s: %s", kept ?: "a temporary file", strerror(errno));
	if (argc > 5 && streq(argv[1], "--report")) {
		report_words(&bench, argv + 2);
		summarizes = false;
	} else if (argc == 3 && streq(argv[1], "--failed")) {
		report_failure(&bench, argv[2]);
	} else if (argc == 2 && streq(argv[1], "--summary")) {
		summarizes = true;
	} else {
		read_options(&bench, argc, argv);
		run_parts(&bench, chosen_parts(argv + optind));
	}
	all_ran = !summarizes || print_summary(bench.results);
	fclose(bench.results);
	free(bench.heading);
	free(bench.cgroup);
	return all_ran ? EXIT_SUCCESS : EXIT_FAILURE;
}
