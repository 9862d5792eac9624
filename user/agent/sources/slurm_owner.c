// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Whose a job of Slurm's is, and its number, from its processes. */

#include "agent/sources/slurm.h"
#include "apply/cgroup_list.h"
#include "base/file.h"
#include "base/process.h"
#include "measure/slurm_path.h"

#define SETUP_NS (2 * NS_PER_SEC)

/* Root's own process, so its title can be trusted. */
static uint64_t read_job_id(const struct group *step)
{
	AUTO_FREE char *cgroup = xasprintf("%s/../slurm", step->cgroup);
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
static bool shows_owner(const struct group *step, uid_t uid, const char *comm)
{
	return uid != 0 || (!streq(comm, "slurmstepd") && !streq(step->name, "extern"));
}

/* The user of the step's oldest process, which slurmstepd started. */
static uint64_t read_live_owner(const struct group *step)
{
	AUTO_FREE pid_t *pids = NULL;
	size_t count = cgroup_list_processes(step->cgroup, &pids);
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
	/* Root may only be setting the task up. */
	return uid == 0 && group_elapsed_ns(step, monotonic_ns()) < SETUP_NS ? NO_VALUE : uid;
}

/* For a step that was over between two ticks: the user of the process that ended last. */
static uint64_t read_past_owner(struct agent *agent, const struct group *step)
{
	uint64_t uid = NO_VALUE, latest_ns = 0;
	struct task_reader *reader = NULL;
	const struct task_row *row;

	if (host.probes->task_reader_open(agent->probes, LIST_EXITED, step->job->id, &reader) < 0)
		return NO_VALUE;
	while (host.probes->task_reader_next(reader, &row) > 0) {
		if ((uint32_t)row->group.step != step->step || row->exit_ns < latest_ns ||
		    !shows_owner(step, row->uid, row->comm))
			continue;
		latest_ns = row->exit_ns;
		uid = row->uid;
	}
	host.probes->task_reader_close(reader);
	return uid;
}

bool slurm_identify(struct agent *agent, const struct group *step, bool has_ended)
{
	struct job *job = step->job;
	uint64_t id = slurm_facts(job)->job_id == NO_VALUE ? read_job_id(step) : NO_VALUE;
	uint64_t uid = NO_VALUE;

	if (job->owner_unknown)
		uid = has_ended ? read_past_owner(agent, step) : read_live_owner(step);
	if (uid != NO_VALUE) {
		job->uid = uid;
		job->owner_unknown = false;
		user_name_fetch(agent, uid);
	}
	if (id != NO_VALUE)
		slurm_facts(job)->job_id = id;
	return uid != NO_VALUE || id != NO_VALUE;
}
