// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* How many short processes the agent counts, and how many top and pidstat ever show. */

#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "bench.h"

#define PROCESSES 20000
#define LIFE_NS NS_PER_MS
#define NAME "short-lived"

/* Well within the number of ended processes that the agent keeps. */
#define BATCH 1000

static pid_t live_and_end(void)
{
	pid_t pid = fork_child();

	if (pid == 0) {
		prctl(PR_SET_NAME, NAME);
		for (uint64_t end_ns = monotonic_ns() + LIFE_NS; monotonic_ns() < end_ns;)
			continue;
		_exit(EXIT_SUCCESS);
	}
	waitpid(pid, NULL, 0);
	return pid;
}

static FILE *new_output(void)
{
	FILE *file = tmpfile();

	if (!file)
		die("cannot make a temporary file: %s", strerror(errno));
	return file;
}

/* Of these processes, how many `ballast tasks --exited` gives with their name and CPU time. */
static unsigned count_listed(const struct bench *bench, const pid_t pids[BATCH])
{
	AUTO_FREE char *ballast = xasprintf("%s/ballast", bench->build_directory);
	AUTO_FCLOSE FILE *output = new_output();
	AUTO_JSON json_t *rows = NULL;
	unsigned count = 0;

	waitpid(start_program_into(output,
				   (char *[]){ ballast, "tasks", "--exited", "--json", NULL }),
		NULL, 0);
	rewind(output);
	rows = json_loadf(output, 0, NULL);
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);
		pid_t pid = (pid_t)json_get_u64(row, "pid");

		if (!streq(json_get_text(row, "comm") ?: "", NAME) || !json_get_u64(row, "cpu_ns"))
			continue;
		for (size_t j = 0; j < BATCH; j++)
			count += pids[j] == pid;
	}
	return count;
}

static double job_processes(void)
{
	AUTO_JSON json_t *jobs = ask_agent("jobs", "place", NULL);

	return (double)json_get_u64(json_array_get(jobs, 0), "processes");
}

/* None lives to be in two samples, so each line that has the name is another process. */
static double percent_shown(FILE *output)
{
	unsigned count = 0;
	char line[1024];

	rewind(output);
	while (fgets(line, sizeof(line), output))
		count += strstr(line, NAME) != NULL;
	return 100.0 * count / PROCESSES;
}

void bench_short(struct bench *bench)
{
	AUTO_FCLOSE FILE *top_output = new_output(), *pidstat_output = new_output();
	pid_t agent = start_observer(bench);
	pid_t top = start_program_into(top_output, (char *[]){ "top", "-b", "-d1", "-w200", NULL });
	pid_t pidstat =
		start_program_into(pidstat_output, (char *[]){ "pidstat", "-p", "ALL", "1", NULL });
	double before = job_processes();
	unsigned listed = 0;

	for (unsigned done = 0; done < PROCESSES; done += BATCH) {
		pid_t pids[BATCH];

		for (size_t i = 0; i < BATCH; i++)
			pids[i] = live_and_end();
		listed += count_listed(bench, pids);
	}
	stop_program(top);
	stop_program(pidstat);
	heading(bench, "%d processes that live for 1 ms", PROCESSES);
	report_one(bench, "the job's count, with others in its cgroup", job_processes() - before,
		   NO_TARGET);
	report_one(bench, "all / those in ballast tasks --exited", (double)PROCESSES / listed, 1);
	report_one(bench, "shown by top -b -d1, %", percent_shown(top_output), NO_TARGET);
	report_one(bench, "shown by pidstat -p ALL 1, %", percent_shown(pidstat_output), NO_TARGET);
	stop_program(agent);
}
