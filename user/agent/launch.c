// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/launch.h"

#include <fcntl.h>
#include <libgen.h>

#include "agent/events.h"
#include "agent/frequency_jobs.h"
#include "agent/lifecycle.h"
#include "agent/limits.h"
#include "agent/node_limits.h"
#include "agent/power_admission.h"
#include "agent/store.h"
#include "agent/user_names.h"
#include "agent/work.h"
#include "apply/scope.h"
#include "apply/systemd.h"
#include "base/units.h"

struct placement {
	char *cgroup;
	char *description; /* of a scope */
	int pidfd;
};

static void free_placement(void *data)
{
	struct placement *placement = data;

	free(placement->cgroup);
	free(placement->description);
	close_and_reset(&placement->pidfd);
	free(placement);
}

static struct placement *placement_new(const struct step *step, const char *cgroup)
{
	struct placement *placement = xcalloc(1, sizeof(*placement));

	placement->cgroup = xstrdup(cgroup);
	placement->pidfd = fcntl(step->leader.pidfd, F_DUPFD_CLOEXEC, 0);
	return placement;
}

static void fail(struct step *step, const struct error *error)
{
	group_end(&step->group, STATE_FAILED, 0, "could not be started: %s", error->text);
}

void launch_announce(struct step *step)
{
	if (step->connection)
		connection_send(step->connection, "started", json_text(step->group.cgroup));
}

static int move_in(void *data, struct error *error)
{
	const struct placement *placement = data;

	return cgroup_move(placement->cgroup, placement->pidfd, error);
}

static void on_moved_in(void *owner, void *data, int r, const struct error *error)
{
	struct step *step = owner;
	struct job *job = step->group.job;
	struct group *started = step->group.step == 0 ? &job->group : &step->group;
	struct ceilings ceilings = started->limits.ceilings;
	uint64_t now = monotonic_ns();

	job_wake(job);
	if (r < 0)
		fail(step, error);
	if (group_is_ending(&step->group))
		return;
	group_clear_reason(started);
	group_clear_reason(&step->group);
	group_set_state(started, STATE_RUNNING, now);
	group_set_state(&step->group, job->group.state, now);
	/* Saved first: a command that runs must be known to the next agent. */
	store_save(job);
	launch_announce(step);
	event_record(job->agent, (struct event){ .type = "start", .group = started },
		     "%s of %s starts with memory.max %s, memory.high %s, memory.swap.max %s",
		     group_label(started).text, user_name(job->agent->user_names, job->uid),
		     format_size(ceilings.memory_max).text, format_size(ceilings.memory_high).text,
		     format_size(ceilings.swap_max).text);
}

static int set_up_group(struct group *group, pid_t leader, struct error *error)
{
	struct probes *probes = group->job->agent->probes;
	int r = cgroup_create(group->cgroup, error);

	if (r == 0 && group->step == WHOLE_JOB)
		r = cgroup_share_controllers(group->cgroup, error) ?:
			frequency_place_job(group->job, error);
	limits_compute(group);
	return r			     ?:
		limits_install(group, error) ?:
		host.probes->watch(probes, group_id(group), group->cgroup, leader, error);
}

static void set_up_and_move(struct step *step)
{
	static const struct work_steps steps = { move_in, on_moved_in, free_placement };
	struct job *job = step->group.job;
	struct error error;
	int r = 0;

	if (step->group.step == 0)
		r = node_limits_prepare(job->agent, &error) ?: set_up_group(&job->group, 0, &error);
	if (r < 0 || set_up_group(&step->group, (pid_t)step->leader.pid, &error) < 0)
		fail(step, &error);
	else
		work_start(job->agent, &step->launch, &steps, step,
			   placement_new(step, step->group.cgroup));
}

/* The scope's own files are systemd's, and it may not hold a process once it shares controllers. */
static int create_scope(void *data, struct error *error)
{
	const struct placement *placement = data;
	AUTO_FREE char *lobby = xasprintf("%s/launch", placement->cgroup);

	return host.systemd->start_scope(placement->cgroup, placement->description, placement->pidfd, error) ?:
		cgroup_create(lobby, error)		    ?:
		cgroup_move(lobby, placement->pidfd, error) ?:
		cgroup_share_controllers(placement->cgroup, error);
}

static void on_scope_created(void *owner, void *data, int r, const struct error *error)
{
	struct step *step = owner;

	job_wake(step->group.job);
	if (r < 0)
		fail(step, error);
	else if (!group_is_ending(&step->group))
		set_up_and_move(step);
}

static void launch_in_scope(struct step *step)
{
	static const struct work_steps steps = { create_scope, on_scope_created, free_placement };
	struct job *job = step->group.job;
	AUTO_FREE char *copy = xstrdup(job->group.cgroup);
	struct placement *placement = placement_new(step, dirname(copy));

	placement->description = xasprintf("ballast job %" PRIu64, job->id);
	work_start(job->agent, &step->launch, &steps, step, placement);
}

static char *job_cgroup(const struct job *job)
{
	return xasprintf(job->agent->under_systemd ? "%s/ballast-%" PRIu64 ".scope/job" :
						     "%s/%" PRIu64,
			 job->parent_cgroup, job->id);
}

void launch_step(struct step *step)
{
	struct job *job = step->group.job;

	/* An agent that died in the middle of this has left the names, and each part can be redone.
	 */
	if (!job->group.cgroup)
		job->group.cgroup = job_cgroup(job);
	if (!step->group.cgroup)
		step->group.cgroup = xasprintf("%s/step_%u", job->group.cgroup, step->group.step);
	frequency_reserve(job);
	if (step->group.step == 0)
		power_admit_job(job);
	store_save(job);
	if (step->group.step == 0 && job->agent->under_systemd)
		launch_in_scope(step);
	else
		set_up_and_move(step);
}

void launch_undo(const struct group *group)
{
	const struct agent *agent = group->job->agent;
	AUTO_FREE char *copy = xstrdup(group->cgroup);

	cgroup_remove(agent->journal, group->cgroup);
	if (group->step == WHOLE_JOB && agent->under_systemd)
		cgroup_remove_our_twins(dirname(copy));
}
