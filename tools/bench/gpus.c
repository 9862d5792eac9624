// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Measuring eight GPUs, against nvtop on the same stand-in for NVIDIA's library. */

#include <pty.h>
#include <sys/wait.h>

#include "base/file.h"
#include "bench.h"
#include "protocol.h"

#define GPUS 8
#define WINDOW_SECONDS 3
#define STARTS 9 /* of each agent, in turns */
#define CPU_TARGET 0.1
#define MEMORY_TARGET_MIB 0.5

struct costs {
	struct samples agent_ms, agent_mib, helper_ms, helper_mib, nvtop_ms;
};

static char *first_line_of(char *const command[])
{
	AUTO_FCLOSE FILE *output = tmpfile();
	char line[PATH_MAX];
	int status;

	if (!output || waitpid(start_program_into(output, command), &status, 0) < 0 ||
	    status != 0 || fseek(output, 0, SEEK_SET) < 0 || !fgets(line, sizeof(line), output))
		die("%s failed; run it to see why", command[0]);
	return xasprintf("%.*s", (int)strcspn(line, "\n"), line);
}

/* Each has one busy process. */
static void add_gpus(const struct bench *bench, char *directory, pid_t *ret_loads)
{
	AUTO_FREE char *programs = xasprintf("%s/tests/system/programs", bench->build_directory);
	AUTO_FREE char *library = xasprintf("%s/stand-in-nvml.so", programs),
		       *copy = xasprintf("%s/libnvidia-ml.so.1", directory),
		       *maker = xasprintf("%s/fake-gpus", programs),
		       *load = xasprintf("%s/gpu-load", programs), *count = xasprintf("%d", GPUS);

	run_program((char *[]){ "cp", library, copy, NULL });
	run_program((char *[]){ maker, "create", directory, count, NULL });
	setenv("LD_LIBRARY_PATH", directory, true);
	for (int i = 0; i < GPUS; i++) {
		AUTO_FREE char *number = xasprintf("%d", i);

		ret_loads[i] = start_program((char *[]){ load, "--gpus", number, NULL });
	}
}

/* It draws on a terminal, which a child of ours keeps empty. With `once` it ends after one screen.
 */
static pid_t start_nvtop(char *nvtop, bool once, pid_t *ret_reader)
{
	int ours, theirs;
	char text[4096];
	pid_t pid;

	if (openpty(&ours, &theirs, NULL, NULL, &(struct winsize){ .ws_row = 50, .ws_col = 160 }) <
	    0)
		die("cannot open a terminal: %s", strerror(errno));
	if (once)
		write_all(ours, "q\n", 2);
	pid = fork_child();
	if (pid == 0) {
		dup2(theirs, STDIN_FILENO);
		dup2(theirs, STDOUT_FILENO);
		setenv("TERM", "xterm", true);
		execv(nvtop,
		      (char *[]){ nvtop, "--delay", "10", "--config-file", "/dev/null", NULL });
		_exit(EXIT_NOT_FOUND);
	}
	close(theirs);
	*ret_reader = fork_child();
	if (*ret_reader == 0) {
		while (read(ours, text, sizeof(text)) > 0)
			continue;
		_exit(EXIT_SUCCESS);
	}
	close(ours);
	return pid;
}

static double run_nvtop_ms(char *nvtop)
{
	pid_t reader;
	double ns = wait_for_cpu_ns(start_nvtop(nvtop, true, &reader), nvtop);

	waitpid(reader, NULL, 0);
	return ns / 1e6;
}

void check_busy_gpus(size_t expected)
{
	AUTO_JSON json_t *gpus = ask_agent("gpus", "place", NULL);
	size_t busy = 0, i;
	json_t *gpu;

	json_array_foreach(gpus, i, gpu)
		busy += json_get_real(gpu, "utilization") > 0 &&
			json_array_size(json_object_get(gpu, "processes")) == 1;
	if (busy != expected)
		die("the agent sees %zu busy GPUs, and there are %zu", busy, expected);
}

static void add_window(struct samples *samples, pid_t pid, double before_ns)
{
	samples_add(samples, (process_cpu_ns(pid) - before_ns) / 1e6 / WINDOW_SECONDS);
}

/* Without nvtop, it has no GPUs either. */
static void measure_agent(struct bench *bench, char *nvtop, struct costs *costs)
{
	pid_t agent, helper = 0, peer = 0, reader = 0;
	double agent_ns, helper_ns = 0, peer_ns = 0;

	write_settings(bench, "[gpus]\nVendors=%s\n", nvtop ? "nvidia" : "none");
	agent = start_observer(bench);
	if (nvtop)
		peer = start_nvtop(nvtop, false, &reader);
	usleep(1500000); /* past their start, and between two of their samples */
	if (nvtop) {
		struct family family = family_of(agent);

		helper = family_find(&family, "ballast-gpu");
		helper_ns = process_cpu_ns(helper);
		peer_ns = process_cpu_ns(peer);
	}
	agent_ns = process_cpu_ns(agent);
	sleep(WINDOW_SECONDS);
	add_window(&costs->agent_ms, agent, agent_ns);
	if (nvtop) {
		add_window(&costs->helper_ms, helper, helper_ns);
		add_window(&costs->nvtop_ms, peer, peer_ns);
	}
	samples_add(&costs->agent_mib, resident_mib(agent));
	check_busy_gpus(nvtop ? GPUS : 0);
	if (nvtop) {
		samples_add(&costs->helper_mib, resident_mib(helper));
		stop_program(peer);
		waitpid(reader, NULL, 0);
	}
	stop_program(agent);
}

static void report_costs(struct bench *bench, const struct costs *with, const struct costs *without,
			 const struct samples *run_ms)
{
	struct samples to_runs = {}, to_running = {}, added_mib = {};

	for (size_t i = 0; i < STARTS; i++) {
		double added_ms = with->agent_ms.values[i] - without->agent_ms.values[i];
		double ours_ms = with->helper_ms.values[i] + MAX(added_ms, 0);

		samples_add(&to_runs, ours_ms / run_ms->values[i]);
		samples_add(&to_running, ours_ms / with->nvtop_ms.values[i]);
		samples_add(&added_mib, with->agent_mib.values[i] - without->agent_mib.values[i]);
	}
	heading(bench, "%d stand-in GPUs, measured once a second", GPUS);
	report(bench, "the agent without, ms of CPU a second", &without->agent_ms, NO_TARGET);
	report(bench, "the agent with them, ms of CPU a second", &with->agent_ms, NO_TARGET);
	report(bench, "ballast-gpu, ms of CPU a second", &with->helper_ms, NO_TARGET);
	report(bench, "nvtop, ms of CPU for one run", run_ms, NO_TARGET);
	report(bench, "nvtop left running, ms of CPU a second", &with->nvtop_ms, NO_TARGET);
	report(bench, "what GPUs add / nvtop run each second", &to_runs, CPU_TARGET);
	report(bench, "what GPUs add / nvtop left running", &to_running, NO_TARGET);
	report(bench, "what they add to the agent, MiB resident", &added_mib, MEMORY_TARGET_MIB);
	report(bench, "ballast-gpu, MiB resident", &with->helper_mib, NO_TARGET);
}

void bench_gpus(struct bench *bench)
{
	AUTO_FREE char *fetched = first_line_of((char *[]){ "tests/gpu/fetch", "debian", NULL });
	AUTO_FREE char *nvtop = xasprintf("%s/usr/bin/nvtop", fetched),
		       *directory = xasprintf("%s/gpus", getenv(RUN_DIRECTORY_VARIABLE));
	struct costs with = {}, without = {};
	struct samples run_ms = {};
	pid_t loads[GPUS];

	make_directories(directory, 0755);
	add_gpus(bench, directory, loads);
	for (int i = 0; i < STARTS; i++) {
		measure_agent(bench, NULL, &without);
		measure_agent(bench, nvtop, &with);
		run_nvtop_ms(nvtop); /* fills the caches */
		samples_add(&run_ms, run_nvtop_ms(nvtop));
	}
	report_costs(bench, &with, &without, &run_ms);
	for (int i = 0; i < GPUS; i++)
		stop_program(loads[i]);
}
