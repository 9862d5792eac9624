// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The kernel's scheduler: quotas cut what each process wants, and its threads share the CPUs. */

#include <math.h>

#include "agent/node/parts.h"

#define QUOTA_PERIOD_US 100000.0

static double quota_cpus(const struct sim_cgroup *cgroup)
{
	return cgroup->quota_us == NO_VALUE ? INFINITY : (double)cgroup->quota_us / QUOTA_PERIOD_US;
}

/* From the innermost cgroups outward. Each notes what was wanted of it. */
static void apply_quotas(struct sim_cgroup *cgroup)
{
	cgroup->wanted_cpus = 0;
	if (!cgroup->tasks)
		return;
	for (struct sim_file *child = cgroup->directory->children; child; child = child->next)
		apply_quotas(child->object);
	if (cgroup->quota_us == NO_VALUE)
		return;
	for_each_process(process)
		if (process->cpus > 0 && sim_is_inside(process, cgroup))
			cgroup->wanted_cpus += process->cpus;
	for_each_process(process)
		if (cgroup->wanted_cpus > quota_cpus(cgroup) && sim_is_inside(process, cgroup))
			process->cpus *= quota_cpus(cgroup) / cgroup->wanted_cpus;
}

static struct sim_cpu *least_busy(uint64_t allowed)
{
	struct sim_cpu *best = &sim_cpus[__builtin_ctzll(allowed)];

	for (unsigned i = 0; i < sim.machine.cpus; i++)
		if (allowed >> i & 1 && sim_cpus[i].busy < best->busy)
			best = &sim_cpus[i];
	return best;
}

struct thread {
	struct sim_process *process;
	struct sim_cpu *cpu;
	double wanted;
};

void sim_share_cpus(void)
{
	AUTO_FREE struct thread *threads = NULL;
	size_t count = 0;

	for (unsigned i = 0; i < sim.machine.cpus; i++)
		sim_cpus[i].busy = sim_cpus[i].nice = 0;
	for_each_process(process)
		process->cpus = sim_can_run(process) && !process->stalled ? process->work.load : 0;
	apply_quotas(sim_root_cgroup(CPU));
	for_each_process(process) {
		double thread_count = ceil(process->work.load);

		for (int i = 0; process->cpus > 0 && i < thread_count; i++) {
			struct sim_cpu *cpu =
				least_busy(sim_allowed_cpus(process->cgroups[CPUSET]));

			cpu->busy += process->cpus / thread_count;
			ARRAY_APPEND(threads, count,
				     (struct thread){ process, cpu, process->cpus / thread_count });
		}
		process->cpus = 0;
	}
	for (size_t i = 0; i < count; i++) {
		double given = threads[i].wanted / fmax(threads[i].cpu->busy, 1);

		threads[i].process->cpus += given;
		threads[i].cpu->nice += threads[i].process->work.nice ? given : 0;
	}
	for (unsigned i = 0; i < sim.machine.cpus; i++)
		sim_cpus[i].busy = fmin(sim_cpus[i].busy, 1);
}

static uint64_t part_of(uint64_t ns, double share)
{
	return (uint64_t)llround(share * (double)ns);
}

/* As the kernel has it, a task waits whether a quota, a stranger or its own sibling is in its way.
 */
static void add_cpu_pressure(struct sim_cgroup *cgroup, uint64_t ns)
{
	double wanted = 0, given = 0, spread, full;
	uint64_t allowed = 0;

	for_each_process(process) {
		if (process->cpus > 0 && sim_is_inside(process, cgroup)) {
			wanted += process->work.load;
			given += process->cpus;
			allowed |= sim_allowed_cpus(process->cgroups[CPUSET]);
		}
	}
	if (!allowed)
		return;
	spread = fmin(wanted, __builtin_popcountll(allowed));
	full = fmax(spread - given, 0) / fmax(spread, 1);
	cgroup->cpu_full_ns += part_of(ns, full);
	cgroup->cpu_wait_ns += part_of(ns, wanted > spread ? 1 : full);
	for (struct sim_file *child = cgroup->directory->children; child; child = child->next)
		add_cpu_pressure(child->object, ns);
}

/* CPU time is counted in the memory hierarchy, where the agent watches. */
void sim_cpu_time_passes(uint64_t ns)
{
	sim_share_cpus();
	if (sim.machine.cpu_pressure)
		add_cpu_pressure(sim_root_cgroup(CPU), ns);
	for_each_process(process) {
		uint64_t used_ns = part_of(ns, process->cpus);

		if (!used_ns)
			continue;
		process->cpu_ns += used_ns;
		sim.cpu_ns += used_ns;
		for_each_ancestor(each, process->cgroups[MEMORY])
			each->cpu_ns += used_ns;
		for_each_ancestor(each, process->cgroups[CPU]) {
			each->throttled_ns +=
				part_of(ns, fmax(each->wanted_cpus - quota_cpus(each), 0));
			each->wanted_cpus = 0;
		}
	}
	for (unsigned i = 0; i < sim.machine.cpus; i++) {
		sim_cpus[i].time.busy_ns +=
			part_of(ns, fmax(sim_cpus[i].busy - sim_cpus[i].nice, 0));
		sim_cpus[i].time.nice_ns += part_of(ns, sim_cpus[i].nice);
	}
}

double cpus_used(const struct sim_process *process)
{
	sim_share_cpus();
	return process->cpus;
}
