// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What may be done to an external job, and when the agent gives way to its owner. */

#include <signal.h>

#include "agent/sources/external.h"
#include "apply/cgroup_shared.h"
#include "base/file.h"
#include "base/units.h"
#include "measure/cgroup_list.h"

/* What is read of a frozen job at each tick. A user can make and suspend many of their own. */
#define CGROUPS_LIMIT 1000
#define TASKS_LIMIT 4096
#define USERS_CGROUPS_LIMIT 32
#define USERS_TASKS_LIMIT 64

#define PENDING_KEY "\nShdPnd:" /* the signals that kill() has sent */

const char *external_objection(struct agent *agent, const struct job *job, enum control control)
{
	const struct external *external = external_of(job);
	const struct external_terms *terms = &external->terms;
	bool is_quota = control == CONTROL_POWER;
	const char *fixed = is_quota ? terms->no_quota : terms->no_freeze;

	if (!terms->section || (!is_quota && control != CONTROL_SUSPEND))
		return "was not started by ballast run, so it cannot be changed here";
	if (fixed)
		return fixed;
	if (agent->options.observe)
		return "is only observed";
	if (!(terms->enforce & control))
		return "is only measured: its Enforce= in ballast.conf does not allow that";
	if (monotonic_ns() <
	    (is_quota ? external->no_quota_until_ns : external->no_freeze_until_ns))
		return "is left to its owner for now; ballast show says why";
	if (is_quota && !shared_quota_is_possible(job->group.cgroup))
		return "has no cpu controller; give its unit CPUWeight=100";
	if (!is_quota && !shared_freeze_is_possible(job->group.cgroup))
		return "is not in the freezer's hierarchy of cgroup v1";
	return NULL;
}

/* A round knows only steps, so step 0 stands for the whole job while that may be preempted. */
static void enter_queue(struct agent *agent, struct job *job)
{
	struct step *step = step_new(job, 0);
	uint64_t now = monotonic_ns();

	TAILQ_REMOVE(&job->steps, step, link);
	TAILQ_INSERT_HEAD(&job->steps, step, link);
	step->group.name = xstrdup(job->group.name);
	step->group.cgroup = xstrdup(job->group.cgroup);
	group_set_state(&step->group, STATE_RUNNING, now);
	step->group.usage = job->group.usage;
	step->group.rates = job->group.rates;
	step->oom_reported = true;
	step->schedule.since_ns = now;
	step->schedule.smooth_cpus = fmax(job->group.cpu_load, 0);
	REPLACE_PTR(job->queue, xstrdup(DEFAULT_QUEUE));
	agent->notify->capacity_changed(agent);
}

static void leave_queue(struct agent *agent, struct job *job, const char *why)
{
	for_each_group(group, job)
		group_release(agent, group, group->holds, why);
	step_free(job_main_step(job));
	free(TAKE_PTR(job->queue));
	job_mark_unsaved(job);
	agent->notify->capacity_changed(agent);
}

static void yield(struct agent *agent, struct job *job, enum control control, const char *why)
{
	struct external *external = external_of(job);
	bool is_quota = control == CONTROL_POWER;

	*(is_quota ? &external->no_quota_until_ns : &external->no_freeze_until_ns) =
		monotonic_ns() + YIELD_NS;
	job_mark_unsaved(job);
	event_record(agent, (struct event){ .type = "yield", .group = &job->group },
		     "%s is not %s for the next %s: %s", group_label(&job->group).text,
		     is_quota ? "throttled" : "suspended", format_duration(YIELD_NS).text, why);
}

static void note_overwrite(struct agent *agent, struct job *job)
{
	if (overwrites_add(&external_of(job)->overwrites, monotonic_ns()))
		yield(agent, job, CONTROL_POWER, "something else keeps setting its CPU quota");
	else
		event_record(agent, (struct event){ .type = "allocation", .group = &job->group },
			     "something else has set the CPU quota of %s, which stands as its most",
			     group_label(&job->group).text);
}

void external_write_limits(struct agent *agent, struct job *job)
{
	struct limits *limits = &job->group.limits;
	const char *cgroup = job->group.cgroup;
	struct error error;

	if (!agent->journal || !external_is_live(job))
		return;
	if (shared_quota_check(agent->journal, cgroup))
		note_overwrite(agent, job);
	if (limits->power_quota_cpus > 0 && external_objection(agent, job, CONTROL_POWER)) {
		limits->power_quota_cpus = job->power.announced_quota_cpus = 0;
		job_mark_unsaved(job);
		event_record(agent, (struct event){ .type = "power_quota", .group = &job->group },
			     "%s is no longer held back for power", group_label(&job->group).text);
	}
	limits->written.of[LIMIT_QUOTA] = quota_for(limits->power_quota_cpus);
	if (shared_quota_set(agent->journal, cgroup, limits->written.of[LIMIT_QUOTA], &error) < 0 &&
	    limits->power_quota_cpus > 0)
		yield(agent, job, CONTROL_POWER, error.text);
}

static void apply_permissions(struct agent *agent, struct job *job, const char *why)
{
	job_update_permissions(agent, job);
	if (!job_permits(job, CONTROL_POWER))
		group_release(agent, &job->group, HOLD_POWER, why);
	if (job_permits(job, CONTROL_SUSPEND) && !job_main_step(job))
		enter_queue(agent, job);
	else if (!job_permits(job, CONTROL_SUSPEND) && job_main_step(job))
		leave_queue(agent, job, why);
}

/* One and the same reason keeps the agent from everything. */
static bool is_exempt(const struct external_terms *terms)
{
	return terms->no_quota && terms->no_quota == terms->no_freeze;
}

void external_set_terms(struct agent *agent, struct job *job, struct external_terms terms)
{
	const char *cgroup = job->group.cgroup;

	job_mark_busy(job);
	if (terms.enforce && (cgroup_holds(cgroup, 1) || cgroup_holds(cgroup, getpid())))
		terms.no_quota = terms.no_freeze = "has PID 1 or the agent in it";
	external_of(job)->terms = terms;
	/* A cap slows the CPUs of low priorities first, which is more than measuring. */
	if (terms.section)
		job->priority = terms.enforce ? terms.priority : 0;
	if (is_exempt(&terms))
		job->priority = MAX(job->priority, 0);
	apply_permissions(agent, job,
			  external_of(job)->gone_ns ? NULL : "the settings no longer allow that");
	external_write_limits(agent, job);
}

/* An image can have a stop signal of its own: PostgreSQL's is SIGINT, nginx's SIGQUIT. */
static bool has_stop_signal(pid_t pid)
{
	const int numbers[] = { SIGTERM, SIGKILL, SIGINT, SIGQUIT, SIGRTMIN + 3 /* systemd's */ };
	AUTO_FREE char *dir = xasprintf("/proc/%d", pid), *status = NULL;
	const char *line =
		attribute_read(dir, "status", &status) < 0 ? NULL : strstr(status, PENDING_KEY);
	uint64_t pending = line ? strtoull(line + strlen(PENDING_KEY), NULL, 16) : 0;

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (pending >> (numbers[i] - 1) & 1)
			return true;
	return false;
}

/* A frozen process cannot handle a signal, and on cgroup v1 cannot even die of one. */
static bool is_told_to_end(const struct group *group)
{
	bool is_users = owner_of_tree(group->cgroup) != NO_VALUE;
	AUTO_FREE pid_t *pids = NULL;
	uint64_t inside = 0;
	size_t count;

	attribute_read_field(group->cgroup, "cgroup.stat", "nr_descendants", &inside);
	if (inside > (is_users ? USERS_CGROUPS_LIMIT : CGROUPS_LIMIT))
		return false;
	count = cgroup_list_processes(group->cgroup, &pids);
	for (size_t i = 0; i < MIN(count, is_users ? USERS_TASKS_LIMIT : TASKS_LIMIT); i++)
		if (has_stop_signal(pids[i]))
			return true;
	return false;
}

static const char *why_to_thaw(struct agent *agent, struct job *job)
{
	for_each_group(group, job) {
		if (!group->holds || !group_is_live(group))
			continue;
		if (shared_freeze_was_undone(agent->journal, group->cgroup))
			return "something else has thawed it";
		if (is_told_to_end(group))
			return "it has been told to end";
	}
	return NULL;
}

/* A job that is only measured costs nothing here. */
void external_follow_owner(struct agent *agent, struct job *job)
{
	const char *why;

	if (!external_of(job)->terms.enforce || !agent->journal)
		return;
	why = why_to_thaw(agent, job);
	if (why)
		yield(agent, job, CONTROL_SUSPEND, why);
	if (job->group.limits.written.of[LIMIT_QUOTA] != NO_VALUE) {
		sample_throttling(&job->group);
		external_write_limits(agent, job);
	}
	apply_permissions(agent, job, why ?: "it is left to its owner");
}

bool external_may_idle(const struct job *job)
{
	const struct external *external = external_of(job);

	/* One of --watch has no labels, and each tick looks for its end. */
	return job->labels && !external->gone_ns && !external->lookup && !external->told &&
		!(external->terms.enforce & ~job->permitted);
}
