// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Processes' affinity. It is only kept and shown: where their load runs does not depend on it. */

#include "agent/node/affinity.h"

#include "agent/node/cpus.h"
#include "base/kernel_release.h"

/* As each last asked, while the kernel remembers that. */
static struct pin {
	const struct sim_process *process;
	uint64_t cpus;
} * pins;
static size_t pin_count;

static uint64_t *pin_of(const struct sim_process *process)
{
	for (size_t i = 0; i < pin_count; i++)
		if (pins[i].process == process)
			return &pins[i].cpus;
	ARRAY_APPEND(pins, pin_count, (struct pin){ process, 0 });
	return &pins[pin_count - 1].cpus;
}

uint64_t sim_affinity(const struct sim_process *process)
{
	uint64_t allowed = sim_allowed_cpus(process->cgroups[CPUSET]);

	return (*pin_of(process) & allowed) ?: allowed;
}

void sim_inherit_affinity(const struct sim_process *child, const struct sim_process *parent)
{
	uint64_t cpus = pin_count > 0 && parent ? *pin_of(parent) : 0;

	if (cpus)
		*pin_of(child) = cpus;
}

void sim_cpuset_changed(const struct sim_cgroup *cgroup)
{
	for (size_t i = 0; i < pin_count; i++)
		if (!pins[i].process->exited && sim_is_inside(pins[i].process, cgroup) &&
		    kernel_is_before("6.2"))
			pins[i].cpus = 0;
}

int sim_set_affinity(pid_t tid, const struct cpumask *cpus)
{
	const struct sim_process *process = sim_process_with_pid(tid);
	AUTO_FREE char *list = cpumask_format(cpus);

	if (!process || !(cpus->words[0] & sim_allowed_cpus(process->cgroups[CPUSET])))
		return process ? -EINVAL : -ESRCH;
	if (sim_sure_effect()) {
		sim_trace("pin", "%s to %s", process->name, list);
		*pin_of(process) = cpus->words[0];
	}
	return 0;
}

void sim_affinity_clear(void)
{
	free(TAKE_PTR(pins));
	pin_count = 0;
}

void taskset(const struct sim_process *process, const char *list)
{
	struct cpumask cpus = {};

	sim_trace(">", "%s pins itself to %s", process->name, list);
	cpumask_parse(list, &cpus);
	*pin_of(process) = cpus.words[0];
}

const char *affinity_of(const struct sim_process *process)
{
	return sim_keep(sim_cpu_list(sim_affinity(process)));
}
