// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What a container runtime does with cgroups, on v2 and on v1. */

#include "agent/node/parts.h"

static const enum sim_controller hierarchies[] = { MEMORY, CPU, FREEZER };

struct sim_process *sim_start_container(const char *path, uid_t uid, struct sim_work work)
{
	struct sim_process *process =
		sim_fork(uid, "contained", (struct sim_work){ .on_sigterm = HANDLES_SIGTERM });

	sim_trace(">", "a runtime starts %s, with a load of %g and %" PRIu64 "M", path, work.load,
		  work.mib);
	for (size_t i = 0; i < ARRAY_SIZE(hierarchies); i++) {
		const char *whole = sim_text("%s/%s", sim_hierarchy_path(hierarchies[i]), path);
		struct sim_cgroup *cgroup = sim_make_directories(whole)->object;

		for_each_ancestor(above, sim.machine.v1 ? NULL : cgroup->parent)
			above->subtree_control = sim_controllers_of(sim_root_cgroup(MEMORY));
		sim_join(process, cgroup);
	}
	/* The cap takes a job to want no more CPUs than it has threads. */
	for (int threads = 1; threads < work.load; threads++)
		sim_fork(uid, "thread", (struct sim_work){ .parent = process });
	sim_settle();
	set_load(process, work.load);
	set_memory(process, work.mib);
	return process;
}

void remove_container(const char *path)
{
	sim_trace(">", "a runtime removes %s", path);
	for (size_t i = 0; i < ARRAY_SIZE(hierarchies); i++) {
		struct sim_cgroup *cgroup =
			sim_cgroup_at(sim_text("%s/%s", sim_hierarchy_path(hierarchies[i]), path));

		if (cgroup)
			sim_remove_cgroups(cgroup);
	}
	sim_settle();
}
