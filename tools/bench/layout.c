// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* How long `plan power` takes to read a large layout and answer, and in how much memory. */
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "bench.h"

#define NODES 100000
#define CORES_PER_NODE 64
#define NODES_PER_RACK 50
#define ROUNDS_LIMIT 9
#define TARGET_SECONDS 1
#define TARGET_MIB 200
#define TARGET_GROWTH 15 /* for ten times the nodes */

/* The costliest way to write one: two lines for each node, as joined calibrations give. */
static void write_layout(FILE *out, unsigned nodes)
{
	fprintf(out, "Root=site\nEntity=site Type=Center Enclosed=rack[0-%u]\n",
		nodes / NODES_PER_RACK - 1);
	fprintf(out, "Entity=rack[0-%u] Type=Center Enclosed=n[0-%u]\n", nodes / NODES_PER_RACK - 1,
		nodes - 1);
	for (unsigned node = 0; node < nodes; node++) {
		fprintf(out, "Entity=n%u Type=Node DownWatts=2 PowerSaveWatts=6 NumFreqChoices=8",
			node);
		for (unsigned step = 1; step <= 8; step++)
			fprintf(out, " Cpufreq%u=%u", step, 1000000 + 200000 * step);
		fprintf(out, " Enclosed=n%u-core[0-%u]\n", node, CORES_PER_NODE - 1);
		fprintf(out, "Entity=n%u-core[0-%u] Type=Core IdleCoreWatts=2 MaxCoreWatts=12",
			node, CORES_PER_NODE - 1);
		for (unsigned step = 1; step <= 8; step++)
			fprintf(out, " Cpufreq%uWatts=%u.%u", step, 3 + step, node % 10);
		fputc('\n', out);
	}
}

static FILE *make_layout(unsigned nodes)
{
	FILE *file = fdopen(memfd_create("layout", 0), "w");

	if (!file)
		die("cannot make a layout: %s", strerror(errno));
	write_layout(file, nodes);
	fflush(file);
	return file;
}

/* Half the nodes ask for any frequency, under a cap that only a slow one fits. */
static double plan(const struct bench *bench, FILE *layout, unsigned nodes,
		   struct rusage *ret_usage)
{
	AUTO_FREE char *program = xasprintf("%s/ballast", bench->build_directory);
	AUTO_FREE char *path = xasprintf("--layout=/dev/fd/%d", fileno(layout));
	AUTO_FREE char *cap = xasprintf("--cap=%u", nodes * 5 * CORES_PER_NODE);
	AUTO_FREE char *job = xasprintf("--nodes=n[1-%u]", nodes / 2);
	char *const command[] = { program, "plan", "power", path, cap, job, "--cpu-freq=low-high",
				  NULL };
	uint64_t start_ns = monotonic_ns();
	int status;

	if (wait4(start_program(command), &status, 0, ret_usage) < 0 || status != 0)
		die("plan power failed");
	return (double)(monotonic_ns() - start_ns) / NS_PER_SEC;
}

void bench_layout(struct bench *bench)
{
	AUTO_FCLOSE FILE *large = make_layout(NODES), *small = make_layout(NODES / 10);
	struct samples seconds = { 0 }, cpu_seconds = { 0 }, mib = { 0 }, growth = { 0 };

	heading(bench, "plan power on %d nodes of %d cores, two lines each", NODES, CORES_PER_NODE);
	for (unsigned round = 0; round < MIN(bench->rounds, ROUNDS_LIMIT); round++) {
		struct rusage usage;
		double small_seconds = plan(bench, small, NODES / 10, &usage);
		double large_seconds = plan(bench, large, NODES, &usage);
		struct timeval cpu;

		timeradd(&usage.ru_utime, &usage.ru_stime, &cpu);
		samples_add(&cpu_seconds, (double)cpu.tv_sec + (double)cpu.tv_usec / 1e6);
		samples_add(&seconds, large_seconds);
		samples_add(&mib, (double)usage.ru_maxrss / KIB);
		samples_add(&growth, large_seconds / small_seconds);
	}
	report(bench, "seconds", &seconds, TARGET_SECONDS);
	report(bench, "of which on a CPU", &cpu_seconds, NO_TARGET);
	report(bench, "peak MiB", &mib, TARGET_MIB);
	report(bench, "time, over that of a tenth as many", &growth, TARGET_GROWTH);
}
