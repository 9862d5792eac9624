// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Queries over a million jobs, against grep and SQL over the same records. */

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/paths.h"
#include "bench.h"

#define JOBS 1000000
#define NODES 100
#define TARGET_SECONDS 1
#define USAGE_TARGET_SECONDS 2
#define TARGET_GROWTH 1.1

/* Of the helper, which does the work. It stands still once it has filled the pipe with sums. */
static double usage_peak_mib(const struct bench *bench, const char *path)
{
	static const char command[] = "exec \"$0/ballast-history\" read \"$1.db\" <<END\n"
				      "{\"op\":\"usage\",\"by\":\"name\",\"days\":true}\nEND\n";
	AUTO_FCLOSE FILE *input = NULL, *output = NULL;
	AUTO_FREE char *directory = NULL;
	uint64_t kib;
	int ends[2];
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC) < 0 || !(input = fdopen(ends[0], "r")) ||
	    !(output = fdopen(ends[1], "w")))
		die("cannot make a pipe");
	pid = start_program_into(output,
				 (char *[]){ "sh", "-c", (char *)command,
					     (char *)bench->build_directory, (char *)path, NULL });
	fclose(TAKE_PTR(output));
	directory = xasprintf("/proc/%d", pid);
	if (fgetc(input) == EOF || attribute_read_field(directory, "status", "VmHWM", &kib) < 0)
		die("ballast-history could not sum %s", path);
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	return (double)kib / 1024;
}

/* The peer is the query that does the same over the records themselves. */
static void time_usage(struct bench *bench, const char *path)
{
	static const char *const queries[] = {
		"usage --by name --csv",
		"usage --by day",
		"usage --since 30d --sort cpu-idle",
		"usage --html /dev/null",
	};
	struct samples ratios = time_query(bench, "usage", path, USAGE_TARGET_SECONDS);

	for (size_t i = 0; i < ratios.count; i++)
		ratios.values[i] /= run_shell(
			bench,
			"sqlite3 -readonly \"$1.db\" \"SELECT user, total(json_extract(json, "
			"'\\$.cpu_ns')) FROM jobs JOIN records USING (record) GROUP BY user\"",
			path);
	report(bench, "that, as a share of sqlite3 on records", &ratios, NO_TARGET);
	for (size_t i = 0; i < ARRAY_SIZE(queries); i++)
		time_query(bench, queries[i], path, USAGE_TARGET_SECONDS);
}

static void compare_usage(struct bench *bench, const char *path)
{
	AUTO_FREE char *tenth = run_path("tenth"), *nodes = run_path("node");
	AUTO_FREE char *copy =
		xasprintf("for n in $(seq 2 %d); do cp \"$1.db\" \"$1$n.db\" && sqlite3 "
			  "\"$1$n.db\" \"UPDATE about SET node = $n\" || exit; done",
			  NODES);
	struct samples mib = {}, growth = {};

	make_history(tenth, JOBS / 10);
	for (size_t i = 0; i < FEWEST_SAMPLES; i++) {
		samples_add(&mib, usage_peak_mib(bench, path));
		samples_add(&growth, mib.values[i] / usage_peak_mib(bench, tenth));
	}
	report(bench, "usage: peak memory, MiB", &mib, NO_TARGET);
	report(bench, "that, over its memory for a tenth", &growth, TARGET_GROWTH);
	run_shell(bench, "rm \"$1\".db*", tenth);
	run_shell(bench, "rm \"$1\".*", path);
	make_history(nodes, JOBS / NODES);
	run_shell(bench, copy, nodes);
	heading(bench, "The same number of jobs in %d nodes' files", NODES);
	time_query(bench, "usage --by node", nodes, USAGE_TARGET_SECONDS);
	time_query(bench, "usage --html /dev/null", nodes, USAGE_TARGET_SECONDS);
	run_shell(bench, "rm \"$1\"*.db*", nodes);
}

void bench_history(struct bench *bench)
{
	static const char *const queries[] = {
		"history",
		"history --user user7 --since 30d",
		"history --user user8 --state oom", /* there is none, so it looks at every job */
		"history --name '*-77' --csv",
		"history --user user7 --csv",
		"history --state failed --json",
		"report 500000",
		"report solver-77",
	};
	AUTO_FREE char *path = run_path("history");
	uint64_t bytes = make_history(path, JOBS);
	struct samples ratios;

	heading(bench, "History of %d jobs, %" PRIu64 " bytes each, in the page cache; seconds",
		JOBS, bytes / JOBS);
	for (size_t i = 0; i < ARRAY_SIZE(queries); i++)
		time_query(bench, queries[i], path, TARGET_SECONDS);
	time_query(bench, "history --json", path, TARGET_SECONDS);

	ratios = time_query(bench, "history --user user7 --json", path, TARGET_SECONDS);
	run_shell(bench, "\"$0/ballast\" history --json --database \"$1.db\" >\"$1.json\"", path);
	/* Through a pipe: grep stops at the first match if its output is /dev/null. */
	for (size_t i = 0; i < ratios.count; i++)
		ratios.values[i] /= run_shell(
			bench, "test $(grep -F '\"user\":\"user7\"' \"$1.json\" | wc -l) = 5000",
			path);
	report(bench, "that, as a share of grep on the export", &ratios, NO_TARGET);
	time_usage(bench, path);
	compare_usage(bench, path);
}
