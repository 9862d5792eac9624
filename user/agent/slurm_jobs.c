// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/slurm_jobs.h"

#include <signal.h>

#include "agent/events.h"
#include "agent/freezer.h"
#include "agent/frequency_jobs.h"
#include "agent/lifecycle.h"
#include "agent/limits.h"
#include "agent/repair.h"
#include "agent/source.h"
#include "agent/store.h"
#include "apply/cgroup_list.h"
#include "base/file.h"
#include "base/process.h"
#include "base/units.h"

#define SETUP_NS (2 * NS_PER_SEC)
#define HOLDS_BY_PEOPLE (HOLD_OWNER | HOLD_ADMINISTRATOR)

struct group *slurm_group_at(struct agent *agent, const char *cgroup)
{
	for_each_job(job, agent) {
		if (!slurm_group_is_live(&job->group) ||
		    !cgroup_is_within(cgroup, job->group.cgroup))
			continue;
		if (streq(cgroup, job->group.cgroup))
			return &job->group;
		for_each_step(step, job)
			if (slurm_group_is_live(&step->group) && streq(cgroup, step->group.cgroup))
				return &step->group;
	}
	return NULL;
}

void slurm_job_settle(struct job *job)
{
	const struct slurm_facts *slurm = &job->slurm;

	free(job->group.name);
	if (slurm->job_id == NO_VALUE)
		job->group.name = xasprintf("slurm-%s", strrchr(job->group.cgroup, '/') + 1);
	else
		job->group.name = xasprintf("slurm-%" PRIu64, slurm->job_id);
	job->priority = settings_slurm_priority(job->agent->settings, slurm->partition, slurm->qos);
	job->unsaved = true;
}

/* Slurm narrows the cpuset after it has made the cgroup, if at all. */
static void read_cpus(struct job *job)
{
	AUTO_FREE char *cpus = NULL;

	if (attribute_read(job->group.cgroup, "cpuset.cpus.effective", &cpus) < 0)
		return;
	free(job->slurm.cpus);
	job->slurm.cpus = TAKE_PTR(cpus);
}

static int start_group(struct group *group, const char *cgroup, struct error *error)
{
	int r = host.probes->watch(group->job->agent->probes, group_id(group), cgroup, 0, error);

	if (r < 0)
		return r;
	group->cgroup = xstrdup(cgroup);
	group_set_state(group, STATE_RUNNING, monotonic_ns());
	return 0;
}

static int add_job(struct agent *agent, const char *cgroup, const struct slurm_path *path,
		   struct error *error)
{
	/* The id is taken only if the job stays, since a failure is tried again at each tick. */
	struct job *job = job_new(agent, agent->last_job_id + 1, SOURCE_SLURM);
	int r = start_group(&job->group, cgroup, error);

	if (r < 0) {
		job_free(job);
		return r;
	}
	store_new_job_id(agent);
	job->queue = xstrdup(DEFAULT_QUEUE);
	job->owner_unknown = path->uid == NO_VALUE;
	job->uid = job->owner_unknown ? 0 : path->uid;
	job->next_step = 1;
	job->slurm.job_id = path->job_id;
	job->slurm.is_v1 = path->is_v1;
	slurm_job_settle(job);
	read_cpus(job);
	job_add(job);
	event_record(agent, (struct event){ .type = "start", .group = &job->group },
		     "%s is found in %s", group_label(&job->group).text, cgroup);
	frequency_jobs_changed(agent);
	return 0;
}

static int add_step(struct job *job, const char *cgroup, const char *name, struct error *error)
{
	struct step *step = step_new(job, job->next_step);
	int r = start_group(&step->group, cgroup, error);

	if (r < 0) {
		step_free(step);
		return r;
	}
	job->next_step++;
	step->group.name = xstrdup(name);
	if (job->group.frozen)
		group_set_state(&step->group, STATE_SUSPENDED, monotonic_ns());
	job_wake(job);
	return 0;
}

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
static uint64_t read_past_owner(const struct group *step)
{
	uint64_t uid = NO_VALUE, latest_ns = 0;
	struct task_reader *reader = NULL;
	const struct task_row *row;

	if (host.probes->task_reader_open(step->job->agent->probes, LIST_EXITED, step->job->id,
					  &reader) < 0)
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

/* Learns what neither the path nor the plugin has told. */
static void identify(const struct group *step, uint64_t (*read_owner)(const struct group *step))
{
	struct job *job = step->job;
	uint64_t uid = job->owner_unknown ? read_owner(step) : NO_VALUE;
	uint64_t id = job->slurm.job_id == NO_VALUE ? read_job_id(step) : NO_VALUE;

	if (uid != NO_VALUE) {
		job->uid = uid;
		job->owner_unknown = false;
		job->unsaved = true;
	}
	if (id != NO_VALUE) {
		job->slurm.job_id = id;
		slurm_job_settle(job);
	}
}

int slurm_group_found(struct agent *agent, const char *cgroup, const struct slurm_path *path,
		      struct error *error)
{
	AUTO_FREE char *job_cgroup =
		xasprintf("%.*s", (int)(strlen(CGROUP_ROOT) + path->job_length), cgroup);
	struct group *whole = slurm_group_at(agent, job_cgroup);
	int r;

	if (slurm_group_at(agent, cgroup))
		return 0;
	if (path->place == SLURM_JOB)
		return add_job(agent, cgroup, path, error);
	if (!whole)
		return 0;
	r = add_step(whole->job, cgroup, path->step, error);
	if (r == 0)
		identify(slurm_group_at(agent, cgroup), read_live_owner);
	return r;
}

static void end_steps_within(struct job *job, const char *cgroup)
{
	for_each_step(step, job) {
		if (slurm_group_is_live(&step->group) &&
		    cgroup_is_within(step->group.cgroup, cgroup)) {
			identify(&step->group, read_past_owner);
			step_complete(step);
		}
	}
}

void slurm_group_gone(struct agent *agent, const char *cgroup)
{
	for_each_job(job, agent) {
		if (!slurm_group_is_live(&job->group))
			continue;
		end_steps_within(job, cgroup);
		if (cgroup_is_within(job->group.cgroup, cgroup))
			job_complete(job);
	}
}

void slurm_job_drop_gone(struct job *job)
{
	for_each_step(step, job)
		if (slurm_group_is_live(&step->group) && !path_exists(step->group.cgroup))
			end_steps_within(job, step->group.cgroup);
	if (!path_exists(job->group.cgroup))
		job_complete(job);
}

static bool has_sigterm_pending(pid_t pid)
{
	AUTO_FREE char *dir = xasprintf("/proc/%d", pid), *status = NULL;
	const char *line =
		attribute_read(dir, "status", &status) < 0 ? NULL : strstr(status, "\nShdPnd:");

	return line && strtoull(line + strlen("\nShdPnd:"), NULL, 16) & (1U << (SIGTERM - 1));
}

/* A frozen process dies of a signal, but cannot handle one: that stays pending, which shows. */
static bool is_told_to_end(struct job *job)
{
	for_each_step(step, job) {
		AUTO_FREE pid_t *pids = NULL;
		size_t count = slurm_group_is_live(&step->group) &&
				(job->group.holds | step->group.holds) ?
			cgroup_list_processes(step->group.cgroup, &pids) :
			0;

		for (size_t i = 0; i < count; i++)
			if (has_sigterm_pending(pids[i]))
				return true;
	}
	return false;
}

/*
 * Lets the job handle its SIGTERM. Its owner can send one too, so this happens once, and holds
 * come back if the job outlives it. SIGKILL needs no thaw.
 */
static void spare(struct job *job, uint64_t now)
{
	uint64_t wait_ns = job->agent->settings->slurm.kill_wait_ns;
	AUTO_FREE char *why = xasprintf("it has been told to end, and has %s to do so",
					format_duration(wait_ns).text);

	job->slurm.spared_until_ns = now + wait_ns;
	job->slurm.spared_holds = job->group.holds & HOLDS_BY_PEOPLE;
	group_release(&job->group, job->group.holds, why);
	for_each_step(step, job)
		group_release(&step->group, step->group.holds, why);
}

static void attend_holds(struct job *job, uint64_t now)
{
	struct slurm_facts *slurm = &job->slurm;

	if (!slurm->spared_until_ns && is_told_to_end(job))
		spare(job, now);
	if (slurm->spared_holds && now >= slurm->spared_until_ns) {
		group_hold(&job->group, slurm->spared_holds,
			   "it outlived a SIGTERM; until ballast resume %" PRIu64, job->id);
		slurm->spared_holds = 0;
	}
}

static void follow_unless_watched(struct group *group)
{
	if (!group->limits.watch)
		limits_follow_manager(group);
}

void slurm_job_tick(struct job *job, uint64_t now)
{
	read_cpus(job);
	attend_holds(job, now);
	follow_unless_watched(&job->group);
	for_each_step(step, job) {
		if (slurm_group_is_live(&step->group)) {
			identify(&step->group, read_live_owner);
			follow_unless_watched(&step->group);
		}
	}
}
