// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* In the guest: the kernel's memory for the maps, on a small node with the default settings. */

#include "base/kernel_release.h"
#include "base/meminfo.h"
#include "bench.h"

#define TARGET_MIB 4
#define JOBS 10

static double maps_mib(pid_t agent)
{
	return bpf_objects_sum(agent, "map_type", "memlock") / MIB;
}

void bench_maps(struct bench *bench)
{
	pid_t agent, jobs[JOBS];

	if (kernel_is_before("6.4"))
		die("before Linux 6.4 the kernel only estimates a map's memory; use a newer guest");
	agent = start_enforcer(bench);
	heading(bench, "Kernel memory, with %ld CPUs and %.1f GiB", sysconf(_SC_NPROCESSORS_CONF),
		(double)meminfo_read().total_bytes / GIB);
	report_one(bench, "the maps, with no job, MiB", maps_mib(agent), NO_TARGET);
	for (size_t i = 0; i < JOBS; i++)
		jobs[i] = start_program(
			(char *[]){ "ballast", "run", "--mem", "32M", "sleep", "infinity", NULL });
	wait_for_jobs(bench, agent, JOBS);
	wait_until_idle();
	report_one(bench, "the maps, with 10 jobs, MiB", maps_mib(agent), TARGET_MIB);
	report_one(bench, "the programs, MiB", bpf_objects_sum(agent, "prog_type", "memlock") / MIB,
		   NO_TARGET);
	for (size_t i = 0; i < JOBS; i++)
		stop_program(jobs[i]);
	stop_program(agent);
}
