// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/scheduler.h"

#include "agent/events.h"
#include "agent/frequency_jobs.h"
#include "agent/launch.h"
#include "agent/limits.h"
#include "agent/power_admission.h"
#include "agent/source.h"
#include "base/units.h"

struct scheduler {
	sd_event_source *timer;
};

static uint64_t claimed_bytes(const struct agent *agent, const struct request *request)
{
	uint64_t ceiling = limits_for_request(agent, request->mem_bytes).memory_max;

	return request->mem_bytes && ceiling != NO_VALUE ? ceiling : 0;
}

/* Under systemd, jobs have no common parent to bound them, so admission does it. */
static uint64_t unclaimed_bytes(struct agent *agent, const struct job *except)
{
	uint64_t room = ceilings_ram_cap(&agent->settings->memory, agent->settings->real_mib);

	if (!agent->under_systemd)
		return NO_VALUE;
	for_each_job(job, agent)
		if (job != except && source_of(job)->is_launched && job->group.cgroup)
			room = subtract_or_zero(room, claimed_bytes(agent, &job->group.request) ?:
							      job->group.usage.anon_bytes);
	return room;
}

int scheduler_check_request(struct job *job, const struct request *request, struct error *error)
{
	uint64_t room = unclaimed_bytes(job->agent, job);

	if (job->group.cgroup && request->mem_bytes > job->group.request.mem_bytes &&
	    claimed_bytes(job->agent, request) > room)
		return error_set(error, -EBUSY, "other jobs leave only %s for it",
				 format_size(room).text);
	return 0;
}

static bool has_watts(struct job *job, struct error *ret_reason)
{
	struct power_fit fit = power_check_job(job);

	if (!fit.fits)
		*ret_reason = fit.reason;
	return fit.fits;
}

static bool may_start(struct job *job)
{
	uint64_t claim = claimed_bytes(job->agent, &job->group.request);
	uint64_t room = claim ? unclaimed_bytes(job->agent, job) : 0;
	bool told = job->group.reason;
	struct error reason;

	if (claim > room)
		error_format(&reason, "waits for %s of memory; %s is free", format_size(claim).text,
			     format_size(room).text);
	else if (frequency_has_room(job, &reason) && has_watts(job, &reason))
		return true;
	group_set_reason(&job->group, "%s", reason.text);
	if (!told && !job_main_step(job)->no_wait)
		event_record(job->agent, (struct event){ "wait", &job->group, .tell = true },
			     "%s %s", group_label(&job->group).text, job->group.reason);
	return false;
}

void scheduler_run(struct agent *agent)
{
	for_each_job(job, agent) {
		for_each_step(step, job) {
			struct group *group = &step->group;

			if (group->state != STATE_WAITING || group->cgroup ||
			    group_is_ending(group))
				continue;
			if (group->step == 0 ? may_start(job) : job->group.state == STATE_RUNNING)
				launch_step(step);
			else if (group->step != 0)
				group_set_reason(group, "waits for its job to run");
		}
	}
}

static int on_round(sd_event_source *timer, uint64_t usec, void *agent)
{
	scheduler_run(agent);
	return 0;
}

void scheduler_wake(struct agent *agent)
{
	if (agent->scheduler)
		timer_set(agent->scheduler->timer, 0);
}

void scheduler_open(struct agent *agent)
{
	agent->scheduler = xcalloc(1, sizeof(*agent->scheduler));
	agent->scheduler->timer = timer_new(agent, on_round, agent);
}

void scheduler_close(struct scheduler *scheduler)
{
	if (scheduler)
		sd_event_source_disable_unref(scheduler->timer);
	free(scheduler);
}
