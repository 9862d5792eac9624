// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The agent's own CPU time and memory against top's, and `ballast tasks` against ps. */

#include "base/file.h"
#include "bench.h"

#define WINDOWS 7
#define WINDOW_SECONDS 3

/* What the kernel charges for the process's maps and programs. */
static double bpf_mib(pid_t pid)
{
	AUTO_FREE char *directory = xasprintf("/proc/%d/fdinfo", pid);
	AUTO_CLOSEDIR DIR *dir = opendir(directory);
	uint64_t bytes, sum = 0;

	for (const struct dirent *entry; dir && (entry = readdir(dir));)
		if (attribute_read_field(directory, entry->d_name, "memlock", &bytes) == 0)
			sum += bytes;
	return (double)sum / MIB;
}

/* The two run side by side, so whatever disturbs one disturbs the other. */
void bench_sampling(struct bench *bench)
{
	struct samples agent_ms = {}, top_ms = {}, ratios = {};
	pid_t agent = start_observer(bench);
	pid_t top = start_program((char *[]){ "top", "-b", "-d1", NULL });

	sleep(WINDOW_SECONDS); /* past both programs' start */
	for (int i = 0; i < WINDOWS; i++) {
		double agent_ns = process_cpu_ns(agent), top_ns = process_cpu_ns(top);

		sleep(WINDOW_SECONDS);
		agent_ns = process_cpu_ns(agent) - agent_ns;
		top_ns = process_cpu_ns(top) - top_ns;
		samples_add(&agent_ms, agent_ns / 1e6 / WINDOW_SECONDS);
		samples_add(&top_ms, top_ns / 1e6 / WINDOW_SECONDS);
		samples_add(&ratios, agent_ns / top_ns);
	}
	puts("\nOne sample a second");
	report(bench, "top -b -d1, ms of CPU a second", &top_ms, NO_TARGET);
	report(bench, "the agent, ms of CPU a second", &agent_ms, NO_TARGET);
	report(bench, "the agent / top", &ratios, 0.01);
	report_one(bench, "the agent, MiB resident", resident_mib(agent), 8);
	report_one(bench, "its maps and programs, MiB in the kernel", bpf_mib(agent), NO_TARGET);
	stop_program(top);
	stop_program(agent);
}

void bench_listing(struct bench *bench)
{
	AUTO_FREE char *ballast = xasprintf("%s/ballast", bench->build_directory);
	struct samples ps_ms = {}, table_ms = {}, table_ratios = {}, json_ratios = {};
	pid_t agent = start_observer(bench);
	double before_mib = resident_mib(agent);

	for (unsigned i = 0; i < bench->rounds; i++) {
		double ps_ns =
			run_program((char *[]){ "ps", "-eo", "pid,rss,cputime,cgroup", NULL });
		double table_ns = run_program((char *[]){ ballast, "tasks", NULL });
		double json_ns = run_program((char *[]){ ballast, "tasks", "--json", NULL });

		samples_add(&ps_ms, ps_ns / 1e6);
		samples_add(&table_ms, table_ns / 1e6);
		samples_add(&table_ratios, table_ns / ps_ns);
		samples_add(&json_ratios, json_ns / ps_ns);
	}
	puts("\nListing every process");
	report(bench, "ps -eo pid,rss,cputime,cgroup, ms", &ps_ms, NO_TARGET);
	report(bench, "ballast tasks, ms", &table_ms, NO_TARGET);
	report(bench, "ballast tasks / ps", &table_ratios, 0.2);
	report(bench, "ballast tasks --json / ps", &json_ratios, 0.2);
	report_one(bench, "the agent's growth, MiB", resident_mib(agent) - before_mib, NO_TARGET);
	stop_program(agent);
}
