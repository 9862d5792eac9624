// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include <fcntl.h>

#include "agent/core/work.h"
#include "agent/enforce/enforce.h"
#include "agent/enforce/isolation.h"
#include "agent/enforce/unit.h"
#include "agent/jobs/spool.h"
#include "agent/jobs/store.h"
#include "apply/cgroup.h"
#include "apply/gpu_access_v1.h"
#include "apply/scope.h"
#include "base/process.h"
#include "base/units.h"

struct placement {
	char *cgroup;
	int pidfd;
	struct gpu_access access; /* on v1, of its job alone */
};

static void free_placement(void *data)
{
	struct placement *placement = data;

	free(placement->cgroup);
	gpu_access_clear(&placement->access);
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

static void fail(struct agent *agent, struct step *step, const struct error *error)
{
	group_terminate(agent, &step->group, STATE_FAILED, 0, "could not be started: %s",
			error->text);
}

static int move_in(void *data, struct error *error)
{
	const struct placement *placement = data;
	int r = cgroup_move(placement->cgroup, placement->pidfd, error);

	if (r < 0 || !placement->access.job_count)
		return r;
	r = v1_devices_admit(&placement->access, placement->pidfd, error);
	if (r == 0 || !placement->access.isolates)
		return 0;
	error_prefix(error, ISOLATION_FAILURE);
	return r;
}

static void on_moved_in(struct agent *agent, void *owner, void *data, int r,
			const struct error *error)
{
	struct step *step = owner;
	struct job *job = step->group.job;
	struct group *started = step_or_job(step);
	struct ceilings ceilings = started->limits.ceilings;
	uint64_t now = monotonic_ns();

	job_wake(job);
	if (r < 0)
		fail(agent, step, error);
	if (group_is_ending(&step->group))
		return;
	group_clear_reason(started);
	group_clear_reason(&step->group);
	group_set_state(started, STATE_RUNNING, now);
	group_set_state(&step->group, job->group.state, now);
	/* Saved first: a command that runs must be known to the next agent. */
	store_save(agent, job);
	agent->notify->step_started(agent, step);
	event_record(agent, (struct event){ .type = "start", .group = started },
		     "%s of %s starts with memory.max %s, memory.high %s, memory.swap.max %s",
		     group_label(started).text, owner_name(agent->node, job).text,
		     format_size(ceilings.memory_max).text, format_size(ceilings.memory_high).text,
		     format_size(ceilings.swap_max).text);
}

static int set_up_group(struct agent *agent, struct group *group, pid_t leader, struct error *error)
{
	int r = cgroup_create(group->cgroup, error);

	if (r == 0 && group->step == WHOLE_JOB)
		r = cgroup_share_controllers(group->cgroup, error) ?:
			agent->notify->job_created(agent, group->job, error);
	return r					   ?:
		cgroup_limits_install(agent, group, error) ?:
		usage_watch(agent, group, leader, false, error);
}

static void set_up_and_move(struct agent *agent, struct step *step)
{
	static const struct work_steps steps = { LANE_LAUNCH, move_in, on_moved_in,
						 free_placement };
	struct job *job = step->group.job;
	struct placement *placement;
	struct gpu_access access = {};
	struct error error;
	int r = 0;

	if (step->group.step == 0)
		r = all_jobs_prepare(agent, &error) ?: set_up_group(agent, &job->group, 0, &error);
	if (r == -EINPROGRESS)
		return;
	if (r < 0 || set_up_group(agent, &step->group, (pid_t)step->leader.pid, &error) < 0 ||
	    isolation_install(agent, job, &access, &error) < 0) {
		fail(agent, step, &error);
		return;
	}
	placement = placement_new(step, step->group.cgroup);
	placement->access = access;
	work_start(agent, &step->launch, &steps, step, placement);
}

/* The scope's own files are systemd's, and it may not hold a process once it shares controllers. */
static int enter_scope(void *data, struct error *error)
{
	const struct placement *placement = data;
	AUTO_FREE char *lobby = xasprintf("%s/launch", placement->cgroup);
	/* v1 has no such rule, but a cpuset that a crash has left half made takes none. */
	int r = cgroups_are_v1() ? cgroup_share_controllers(placement->cgroup, error) : 0;

	return r					    ?:
		cgroup_create(lobby, error)		    ?:
		cgroup_move(lobby, placement->pidfd, error) ?:
		cgroup_share_controllers(placement->cgroup, error);
}

static void on_scope_entered(struct agent *agent, void *owner, void *data, int r,
			     const struct error *error)
{
	struct step *step = owner;

	job_wake(step->group.job);
	if (r < 0)
		fail(agent, step, error);
	else if (!group_is_ending(&step->group))
		set_up_and_move(agent, step);
}

static void on_scope_started(void *context, void *owner, const struct systemd_request *request,
			     int r, const struct error *error)
{
	static const struct work_steps steps = { LANE_LAUNCH, enter_scope, on_scope_entered,
						 free_placement };
	struct agent *agent = context;
	struct step *step = owner;
	AUTO_FREE char *scope = unit_cgroup_of(step->group.job);

	job_wake(step->group.job);
	/* Whatever systemd says: the last agent may have asked for the same scope. */
	if (cgroup_holds(scope, (pid_t)step->leader.pid))
		work_start(agent, &step->launch, &steps, step, placement_new(step, scope));
	else
		fail(agent, step,
		     r < 0 ? error : &(struct error){ "systemd left it outside its scope" });
}

static void start_scope(struct agent *agent, struct step *step)
{
	const struct job *job = step->group.job;
	AUTO_FREE char *scope = unit_cgroup_of(job);
	struct systemd_request request = { SYSTEMD_START_SCOPE, .pid = (pid_t)step->leader.pid };

	unit_describe(job, &request);
	if (process_has_exited(step->leader.pidfd))
		fail(agent, step, &(struct error){ "the command's process is gone" });
	else if (cgroup_holds(scope, (pid_t)step->leader.pid))
		on_scope_started(agent, step, &request, 0, NULL);
	else
		host.systemd->call(agent->systemd, &step->scope_call, &request, on_scope_started,
				   step);
}

/* An agent that died in the middle of this has left the names, and each part can be redone. */
void launch_step(struct agent *agent, struct step *step)
{
	if (!step_is_detached(step))
		store_save(agent, step->group.job);
	else if (!launcher_is_ready(agent, step))
		return;
	if (step->group.step == 0 && agent->node->under_systemd)
		start_scope(agent, step);
	else
		set_up_and_move(agent, step);
}

void launch_undo(struct agent *agent, const struct group *group)
{
	AUTO_FREE char *scope = unit_cgroup_of(group->job);
	AUTO_FREE char *script = group->step == WHOLE_JOB && group->job->batch.submitted ?
		spool_script_path(agent, group->job->id) :
		NULL;

	cgroup_remove(agent->journal, group->cgroup);
	if (group->step == WHOLE_JOB && agent->node->under_systemd)
		cgroup_remove_our_siblings(scope);
	if (agent->node->under_systemd && group->ran_ns == 0)
		stale_scopes_note(agent, group->job);
	if (group->step == WHOLE_JOB)
		isolation_forget(agent, group->job);
	if (script)
		host.files->unlink(script);
}

char *launch_parent_for(const struct agent *agent, uid_t uid, const char *caller_cgroup)
{
	return agent->node->under_systemd ? scope_slice_for(uid, caller_cgroup) :
					    xstrdup(agent->all_jobs->cgroup);
}

void launch_set_parent(const struct agent *agent, struct job *job, const char *caller_cgroup)
{
	REPLACE_PTR(job->parent_cgroup,
		    agent->node->under_systemd && agent->settings->users.run_outside ?
			    scope_system_slice() :
			    launch_parent_for(agent, job->uid, caller_cgroup));
}
