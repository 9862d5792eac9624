// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "measure/slurm_owner.h"

#include "base/file.h"
#include "base/process.h"
#include "measure/cgroup_list.h"
#include "measure/slurm_path.h"

/* Root's own process, so its title can be trusted. */
uint64_t slurm_read_job_id(const char *step_cgroup)
{
	AUTO_FREE char *cgroup = xasprintf("%s/../slurm", step_cgroup);
	AUTO_FREE pid_t *pids = NULL;
	size_t count = cgroup_list_processes(cgroup, &pids);
	uint64_t id = NO_VALUE;

	for (size_t i = 0; i < count && id == NO_VALUE; i++) {
		AUTO_FREE char *dir = xasprintf("/proc/%d", pids[i]), *title = NULL;
		struct process_facts facts;

		if (process_read(pids[i], &facts) == 0 && facts.real_uid == 0 &&
		    attribute_read(dir, "cmdline", &title) == 0)
			id = slurm_title_job_id(title);
	}
	return id;
}

/* A task is root's until it runs the user's command, and the extern step's placeholder for good. */
static bool shows_owner(const char *step, uid_t uid, const char *comm)
{
	return uid != 0 || (!streq(comm, "slurmstepd") && !streq(step, "extern"));
}

/* The user of the step's oldest process, which slurmstepd started. */
uint64_t slurm_read_live_owner(const char *step_cgroup, const char *step)
{
	AUTO_FREE pid_t *pids = NULL;
	size_t count = cgroup_list_processes(step_cgroup, &pids);
	uint64_t uid = NO_VALUE, oldest_ticks = NO_VALUE;

	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *dir = xasprintf("/proc/%d", pids[i]), *comm = NULL;
		struct process_facts facts;

		/* In this order, since the name changes after the user. */
		if (attribute_read(dir, "comm", &comm) < 0 || process_read(pids[i], &facts) < 0 ||
		    facts.start_ticks >= oldest_ticks || !shows_owner(step, facts.real_uid, comm))
			continue;
		oldest_ticks = facts.start_ticks;
		uid = facts.real_uid;
	}
	return uid;
}

/* For a step that was over between two ticks: the user of the process that ended last. */
uint64_t slurm_read_past_owner(struct probes *probes, struct group_id id, const char *step)
{
	uint64_t uid = NO_VALUE, latest_ns = 0;
	struct task_reader *reader = NULL;
	const struct task_row *row;

	if (host.probes->task_reader_open(probes, LIST_EXITED, id.job, &reader) < 0)
		return NO_VALUE;
	while (host.probes->task_reader_next(reader, &row) > 0) {
		if ((uint32_t)row->group.step != id.step || row->exit_ns < latest_ns ||
		    !shows_owner(step, row->uid, row->comm))
			continue;
		latest_ns = row->exit_ns;
		uid = row->uid;
	}
	host.probes->task_reader_close(reader);
	return uid;
}
