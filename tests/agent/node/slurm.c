// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The cgroups and processes that slurmstepd makes for a job, on v2 and on v1. */

#include "agent/node/parts.h"

#define V2_SCOPE CGROUPS "/system.slice/slurmstepd.scope"

/* On v1 the path has the job's user in it, and there every job is alice's. */
static const char *job_path(unsigned job, enum sim_controller controller)
{
	if (sim.machine.v1)
		return sim_text("%s/slurm/uid_%u/job_%u", sim_hierarchy_path(controller), ALICE,
				job);
	return sim_text(V2_SCOPE "/job_%u", job);
}

const char *slurm_cgroup(unsigned job)
{
	return job_path(job, MEMORY);
}

static void place(struct sim_process *process, unsigned job, const char *step, const char *v2_leaf)
{
	static const enum sim_controller hierarchies[] = { MEMORY, FREEZER };

	for (size_t i = 0; i < ARRAY_SIZE(hierarchies); i++) {
		const char *path = sim_text("%s/step_%s%s", job_path(job, hierarchies[i]), step,
					    sim.machine.v1 ? "" : v2_leaf);
		struct sim_cgroup *cgroup = sim_make_directories(path)->object;

		for_each_ancestor(above, sim.machine.v1 ? NULL : cgroup->parent)
			above->subtree_control = sim_controllers_of(sim_root_cgroup(MEMORY));
		sim_join(process, cgroup);
	}
}

struct sim_process *sim_start_slurm_step(unsigned job, const char *step, uid_t uid,
					 struct sim_work work)
{
	struct sim_process *daemon = sim_fork(ROOT, "slurmstepd", (struct sim_work){}), *task;

	sim_trace(">", "Slurm starts step %u.%s, with a load of %g and %" PRIu64 "M", job, step,
		  work.load, work.mib);
	daemon->title = sim_text("slurmstepd: [%u.%s]", job, step);
	place(daemon, job, step, "/slurm");
	work.parent = daemon;
	task = sim_fork(uid, sim_text("task-%u.%s", job, step), work);
	place(task, job, step, "/user/task_0");
	sim_settle();
	return task;
}

static void remove_in_each_hierarchy(unsigned job, const char *inner)
{
	for (enum sim_controller each = 0; each < CONTROLLERS; each++) {
		struct sim_cgroup *cgroup =
			sim_cgroup_at(sim_text("%s%s", job_path(job, each), inner));

		if (cgroup)
			sim_remove_cgroups(cgroup);
	}
	sim_settle();
}

void end_slurm_step(unsigned job, const char *step)
{
	sim_trace(">", "Slurm ends step %u.%s", job, step);
	remove_in_each_hierarchy(job, sim_text("/step_%s", step));
}

void end_slurm_job(unsigned job)
{
	sim_trace(">", "Slurm ends job %u", job);
	remove_in_each_hierarchy(job, "");
}
