// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/node/pressure.h"

#include "agent/node/parts.h"

static int open_trigger(uint64_t stall_ns, uint64_t window_ns)
{
	return -ENOENT;
}

static int64_t page_out(int pidfd, uint64_t bytes)
{
	struct sim_process *process = sim_process_of(pidfd);
	int r = sim_effect("process_madvise");

	sim_may_block("process_madvise");
	if (r != 0 || !process || process->exited)
		return r < 0 ? r : -ESRCH;
	bytes = MIN(bytes,
		    subtract_or_zero(process->resident_bytes, process->work.locked_mib * MIB));
	bytes = MIN(bytes, sim.machine.swap_mib * MIB - sim_root_cgroup(MEMORY)->swap_bytes);
	for_each_ancestor(each, sim.machine.v1 ? NULL : process->cgroups[MEMORY])
		bytes = MIN(bytes, subtract_or_zero(each->swap_max, each->swap_bytes));
	sim_charge(process, -(int64_t)bytes, (int64_t)bytes);
	return (int64_t)bytes;
}

static int lock_memory(void)
{
	sim_may_block("mlockall");
	return 0;
}

const struct host_pressure sim_pressure = {
	.open_trigger = open_trigger,
	.page_out = page_out,
	.lock_memory = lock_memory,
};
