// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * What the agent costs a compute-bound job and a parallel build. That is less than the clock can
 * tell from noise, so it is added up: the kernel's own timing of our programs, and the CPU time of
 * the agent and its helpers.
 */

#include <bpf/bpf.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "bench.h"

#define ROUNDS 11
#define ROUND_NS (3 * NS_PER_SEC)

static void compute_until(uint64_t end_ns)
{
	long cpus = sysconf(_SC_NPROCESSORS_ONLN);

	for (long i = 0; i < cpus; i++) {
		if (fork_child() != 0)
			continue;
		while (monotonic_ns() < end_ns)
			continue;
		_exit(EXIT_SUCCESS);
	}
	while (wait(NULL) > 0)
		continue;
}

/* Small files, whose compilers start and end more often than most. */
static void build_until(uint64_t end_ns)
{
	AUTO_FREE char *jobs = xasprintf("-j%ld", sysconf(_SC_NPROCESSORS_ONLN));

	unsetenv("MAKEFLAGS");
	while (monotonic_ns() < end_ns)
		run_program((char *[]){ "make", jobs, "-f", "tools/bench/sample-build.mk", NULL });
}

static const struct load {
	const char *name;
	void (*run_until)(uint64_t end_ns);
	double target;
} loads[] = {
	{ "A compute-bound job on every CPU", compute_until, 1.002 },
	{ "A parallel build", build_until, 1.005 },
};

static double load_cpu_ns(const struct load *load)
{
	pid_t pid = fork_child();

	if (pid == 0) {
		load->run_until(monotonic_ns() + ROUND_NS);
		_exit(EXIT_SUCCESS);
	}
	return wait_for_cpu_ns(pid, load->name);
}

/* The programs' time is that of the whole node, and the job is taken to bear all of it. So
 * the ratio is too high unless the job had the node to itself, which the last line shows. */
static void measure(struct bench *bench, const struct load *load, pid_t agent)
{
	struct samples runs = {}, program_us = {}, agent_us = {}, ratios = {}, others = {};
	struct family family = family_of(agent);

	for (unsigned round = 0; round < MIN(bench->rounds, ROUNDS); round++) {
		double count = bpf_objects_sum(agent, "prog_type", "run_cnt");
		double program_ns = bpf_objects_sum(agent, "prog_type", "run_time_ns");
		double busy = busy_seconds(), agent_ns = family_cpu_ns(&family),
		       seconds = load_cpu_ns(load) / 1e9;

		samples_add(&others, MAX(busy_seconds() - busy - seconds, 0) * 1e3 / seconds);
		agent_ns = family_cpu_ns(&family) - agent_ns;
		program_ns = bpf_objects_sum(agent, "prog_type", "run_time_ns") - program_ns;
		count = bpf_objects_sum(agent, "prog_type", "run_cnt") - count;
		if (count == 0)
			die("the kernel has not timed our programs");
		samples_add(&runs, count / seconds);
		samples_add(&program_us, program_ns / 1e3 / seconds);
		samples_add(&agent_us, agent_ns / 1e3 / seconds);
		/* The programs run in the job's own time. */
		samples_add(&ratios, (seconds * 1e9 + agent_ns) / (seconds * 1e9 - program_ns));
	}
	heading(bench, "%s, for each second of its CPU time", load->name);
	report(bench, "runs of our programs", &runs, NO_TARGET);
	report(bench, "microseconds in them", &program_us, NO_TARGET);
	report(bench, "microseconds in the agent and its helpers", &agent_us, NO_TARGET);
	report(bench, "CPU time with those / without", &ratios, load->target);
	report(bench, "ms of other work, which raises that", &others, NO_TARGET);
}

void bench_overhead(struct bench *bench)
{
	pid_t agent = start_recording_observer(bench);
	/* The kernel times programs only while this descriptor is open. */
	AUTO_CLOSE int statistics = bpf_enable_stats(BPF_STATS_RUN_TIME);

	if (statistics < 0)
		die("the kernel will not time BPF programs: %s", strerror(errno));
	wait_until_idle();
	for (size_t i = 0; i < ARRAY_SIZE(loads); i++)
		measure(bench, &loads[i], agent);
	stop_program(agent);
}
