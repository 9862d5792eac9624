// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The agent's CPU time against other monitors' than top, and `ballast tasks` against ps. */

#include <ctype.h>
#include <fcntl.h>

#include "base/file.h"
#include "bench.h"

#define WINDOWS 7
#define WINDOW_SECONDS 3

/* The least that any reader of /proc must do: one file of each process, not even parsed. */
static _Noreturn void scan_proc_every_second(void)
{
	for (;; sleep(1)) {
		AUTO_CLOSEDIR DIR *dir = opendir("/proc");
		char text[1024];

		for (const struct dirent *entry; dir && (entry = readdir(dir));) {
			AUTO_CLOSE int fd = -1;

			if (!isdigit((unsigned char)entry->d_name[0]))
				continue;
			snprintf(text, sizeof(text), "%s/stat", entry->d_name);
			fd = openat(dirfd(dir), text, O_RDONLY | O_CLOEXEC);
			if (fd >= 0 && read(fd, text, sizeof(text)) < 0)
				continue;
		}
	}
}

static const struct peer {
	const char *name;
	char *command[6]; /* none: the scan above */
} peers[] = {
	/* Otherwise it would turn on the kernel's process accounting. */
	{ "atop", { "env", "ATOPACCT=", "atop", "1" } },
	{ "pidstat", { "pidstat", "-u", "-r", "1" } },
	{ "a bare /proc scan", { NULL } },
};

/* The two run side by side, so whatever disturbs one disturbs the other. */
static void compare_with(struct bench *bench, const struct peer *peer, pid_t agent,
			 struct samples *agent_ms)
{
	AUTO_FREE char *cost = xasprintf("%s, ms of CPU a second", peer->name);
	AUTO_FREE char *ratio = xasprintf("the agent / %s", peer->name);
	pid_t pid = peer->command[0] ? start_program(peer->command) : fork_child();
	struct samples peer_ms = {}, ratios = {};

	if (pid == 0)
		scan_proc_every_second();
	sleep(WINDOW_SECONDS); /* past both programs' start */
	for (int i = 0; i < WINDOWS; i++) {
		double agent_ns = process_cpu_ns(agent), peer_ns = process_cpu_ns(pid);

		sleep(WINDOW_SECONDS);
		agent_ns = process_cpu_ns(agent) - agent_ns;
		peer_ns = process_cpu_ns(pid) - peer_ns;
		samples_add(agent_ms, agent_ns / 1e6 / WINDOW_SECONDS);
		samples_add(&peer_ms, peer_ns / 1e6 / WINDOW_SECONDS);
		samples_add(&ratios, agent_ns / peer_ns);
	}
	stop_program(pid);
	report(bench, cost, &peer_ms, NO_TARGET);
	report(bench, ratio, &ratios, NO_TARGET);
}

void bench_sampling(struct bench *bench)
{
	pid_t agent = start_observer(bench);
	struct samples agent_ms = {};

	heading(bench, "One sample a second, with nothing recorded");
	for (size_t i = 0; i < ARRAY_SIZE(peers); i++)
		compare_with(bench, &peers[i], agent, &agent_ms);
	report(bench, "the agent, ms of CPU a second", &agent_ms, NO_TARGET);
	report_one(bench, "its maps, MiB in the kernel",
		   bpf_objects_sum(agent, "map_type", "memlock") / MIB, NO_TARGET);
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
	heading(bench, "Listing every process");
	report(bench, "ps -eo pid,rss,cputime,cgroup, ms", &ps_ms, NO_TARGET);
	report(bench, "ballast tasks, ms", &table_ms, NO_TARGET);
	report(bench, "ballast tasks / ps", &table_ratios, 0.2);
	report(bench, "ballast tasks --json / ps", &json_ratios, 0.2);
	report_one(bench, "the agent's growth, MiB", resident_mib(agent) - before_mib, NO_TARGET);
	stop_program(agent);
}
