// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* How much longer work takes under the agent: against no agent, and against empty programs. */

#include <math.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "bench.h"
#include "measure/internal.h"

#define ROUND_TRIPS 5000
#define SPAWNS 30
#define FAULT_BYTES (32 * MIB)
#define HOOKS_LIMIT 16

/* Interference only ever adds time, so each measurement is the quickest of this many. */
#define TRIES 5

static void pipe_ping_pong(void)
{
	int there[2], back[2];
	char byte = 0;

	if (pipe(there) < 0 || pipe(back) < 0)
		die("cannot make a pipe: %s", strerror(errno));
	if (fork_child() == 0) {
		close(there[1]);
		while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
			continue;
		_exit(EXIT_SUCCESS);
	}
	for (int i = 0; i < ROUND_TRIPS; i++)
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			die("the ping-pong broke off");
	close(there[1]);
	wait(NULL);
}

static void fork_and_exec(void)
{
	for (int i = 0; i < SPAWNS; i++) {
		int status;

		if (fork() == 0) {
			execl("/bin/true", "true", NULL);
			_exit(127);
		}
		if (wait(&status) < 0 || status != 0)
			die("cannot run /bin/true");
	}
}

static void page_faults(void)
{
	volatile char *memory =
		mmap(NULL, FAULT_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		die("out of memory");
	madvise((void *)memory, FAULT_BYTES, MADV_NOHUGEPAGE);
	for (size_t offset = 0; offset < FAULT_BYTES; offset += 4 * KIB)
		memory[offset] = 1;
}

static const struct workload {
	const char *name, *unit;
	void (*run)(void);
	double units;
	double target, target_over_empty;
} workloads[] = {
	{ "A pipe ping-pong", "switch", pipe_ping_pong, 2 * ROUND_TRIPS, 1.03, 1.05 },
	{ "A fork-and-exec storm", "process", fork_and_exec, SPAWNS, 1.10, 1.05 },
	{ "A page-fault storm", "fault", page_faults, FAULT_BYTES / (4.0 * KIB), 1.10, 1.05 },
};

#define WORKLOADS ARRAY_SIZE(workloads)

/*
 * Its CPU time, which has the hooks' and leaves out waiting for other programs. On one CPU, where a
 * switch is cheapest and so the hooks' share is largest.
 */
static double time_workload(const struct workload *workload)
{
	pid_t pid = fork_child();

	if (pid == 0) {
		pin_to_this_cpu();
		workload->run();
		_exit(EXIT_SUCCESS);
	}
	return wait_for_cpu_ns(pid, workload->name);
}

static void time_workloads(double ret_ns[WORKLOADS])
{
	for (size_t i = 0; i < WORKLOADS; i++)
		ret_ns[i] = INFINITY;
	for (int attempt = 0; attempt < TRIES; attempt++)
		for (size_t i = 0; i < WORKLOADS; i++)
			ret_ns[i] = fmin(ret_ns[i], time_workload(&workloads[i]));
}

static void time_alone(const struct bench *bench, double ret_ns[WORKLOADS])
{
	time_workloads(ret_ns);
}

static int attach_empty_program(const char *tracepoint)
{
	static const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						       { .code = BPF_JMP | BPF_EXIT } };
	AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "empty", "GPL",
					       return_zero, ARRAY_SIZE(return_zero), NULL);
	int link = program < 0 ? program : bpf_raw_tracepoint_open(tracepoint, program);

	if (link < 0)
		die("cannot attach to %s: %s", tracepoint, strerror(-link));
	return link;
}

/* The agent's own object says which hooks it has. */
static void time_under_empty_programs(const struct bench *bench, double ret_ns[WORKLOADS])
{
	struct ballast_bpf *bpf = ballast_bpf__open();
	struct bpf_program *program;
	int links[HOOKS_LIMIT];
	size_t count = 0;

	if (!bpf)
		die("cannot open the BPF object");
	bpf_object__for_each_program(program, bpf->obj)
		if (program_is_hook(program) && count < HOOKS_LIMIT)
			links[count++] = attach_empty_program(
				strchr(bpf_program__section_name(program), '/') + 1);
	ballast_bpf__destroy(bpf);
	time_workloads(ret_ns);
	while (count)
		close(links[--count]);
}

static void time_under_agent(const struct bench *bench, double ret_ns[WORKLOADS])
{
	pid_t agent = start_observer(bench);

	time_workloads(ret_ns);
	stop_program(agent);
}

enum {
	ALONE,
	EMPTY,
	AGENT,
	CONDITIONS
};

static void (*const conditions[CONDITIONS])(const struct bench *, double[WORKLOADS]) = {
	[ALONE] = time_alone,
	[EMPTY] = time_under_empty_programs,
	[AGENT] = time_under_agent,
};

void bench_slowdown(struct bench *bench)
{
	struct {
		struct samples alone_ns, empty, agent, agent_over_empty;
	} results[WORKLOADS] = {};

	for (unsigned round = 0; round < bench->rounds; round++) {
		double ns[CONDITIONS][WORKLOADS];

		/* Each takes its turn at going first. */
		for (unsigned i = round; i < round + CONDITIONS; i++)
			conditions[i % CONDITIONS](bench, ns[i % CONDITIONS]);
		for (size_t i = 0; i < WORKLOADS; i++) {
			samples_add(&results[i].alone_ns, ns[ALONE][i] / workloads[i].units);
			samples_add(&results[i].empty, ns[EMPTY][i] / ns[ALONE][i]);
			samples_add(&results[i].agent, ns[AGENT][i] / ns[ALONE][i]);
			samples_add(&results[i].agent_over_empty, ns[AGENT][i] / ns[EMPTY][i]);
		}
	}
	for (size_t i = 0; i < WORKLOADS; i++) {
		AUTO_FREE char *alone = xasprintf("no agent, ns a %s", workloads[i].unit);

		heading(bench, "%s", workloads[i].name);
		report(bench, alone, &results[i].alone_ns, NO_TARGET);
		report(bench, "empty programs / no agent", &results[i].empty, NO_TARGET);
		report(bench, "the agent / no agent", &results[i].agent, workloads[i].target);
		report(bench, "the agent / empty programs", &results[i].agent_over_empty,
		       workloads[i].target_over_empty);
	}
}
