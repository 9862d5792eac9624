// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What /proc and the cgroups say of jobs' processes. */

#include <signal.h>

#include "agent/sample/following.h"
#include "apply/cgroup.h"
#include "apply/cgroup_memory.h"
#include "base/process.h"
#include "measure/cgroup_list.h"

#define LOCKED_READ_INTERVAL_NS NS_PER_SEC
#define AFFINITY_THREADS_LIMIT 256

/* The head of the queue is read before every round, and the rest at this pace between them. */
#define HEAD_OF_QUEUE 16
#define WAITER_READ_NS (20 * NS_PER_MS)

void sample_exits(struct agent *agent, struct job *job)
{
	for_each_step(step, job) {
		struct group *group = &step->group;

		if (!job->source->is_launched || group_is_over(group))
			continue;
		if (!group_is_ending(group)) {
			step->seen.command_exited |=
				!step_lacks_process(step) && process_has_exited(step->leader.pidfd);
			step->seen.client_exited =
				!step_is_detached(step) && process_has_exited(step->client.pidfd);
			continue;
		}
		step->seen.populated = group->cgroup &&
			(cgroup_is_populated(group->cgroup) ||
			 (agent->settings->follow_processes &&
			  sample_outside_populated(agent, group)));
		if (!step->seen.populated && group_is_active(group) &&
		    group->usage.leader_status == NO_VALUE)
			sample_job(agent, job);
	}
}

void sample_commands(struct agent *agent, struct job *job)
{
	for_each_step(step, job) {
		const struct group *group = &step->group;
		bool outside;

		if (!job->source->is_launched || !group_is_live(group))
			continue;
		outside = group->usage.tasks == 0 && !cgroup_is_populated(group->cgroup) &&
			!process_has_exited(step->leader.pidfd);
		step->seen.ticks_outside = outside ? step->seen.ticks_outside + 1 : 0;
		/* On v1 a frozen process cannot die, so one that is killed counts as gone. */
		if (agent->node->cgroup_mode != CGROUP_V2 && (group->holds | job->group.holds) &&
		    process_has_pending((pid_t)step->leader.pid, SIGKILL))
			step->seen.command_exited = true;
		if (outside || step->seen.command_exited)
			job_wake(job);
	}
}

void sample_waiters(struct agent *agent)
{
	uint64_t now = monotonic_ns(), waiters = 0;

	for_each_busy_job(job, agent)
		for_each_step(step, job)
			waiters += step_awaits_admission(step);
	if (waiters == 0)
		return;
	for_each_busy_job(job, agent) {
		for_each_step(step, job) {
			if (!step_awaits_admission(step) || step_is_detached(step) ||
			    (step->schedule.place > HEAD_OF_QUEUE && !step->seen.stopped &&
			     now < step->seen.stopped_read_ns + waiters * WAITER_READ_NS))
				continue;
			step->seen.stopped = process_is_stopped((pid_t)step->leader.pid) ||
				process_is_stopped((pid_t)step->client.pid);
			step->seen.stopped_read_ns = now;
		}
		if (job->group.state == STATE_WAITING && !job->group.cgroup)
			sample_allowed_cpus(agent, job);
	}
}

void sample_locked_memory(struct agent *agent)
{
	uint64_t now = monotonic_ns();

	for_each_job(job, agent) {
		for_each_step(step, job) {
			if (!job_permits(job, CONTROL_SUSPEND) || !group_is_active(&step->group) ||
			    job->source->is_external ||
			    known_bytes(step->group.usage.anon_bytes) < MIB ||
			    now < step->seen.locked_read_ns + LOCKED_READ_INTERVAL_NS)
				continue;
			cgroup_read_locked(step->group.cgroup, &step->seen.locked_bytes);
			step->seen.locked_read_ns = now;
		}
	}
}

void sample_affinity(struct job *job)
{
	struct cpumask cpus = { 0 };
	uint64_t threads = 0;

	free(TAKE_PTR(job->affinity));
	if (job->group.usage.tasks > AFFINITY_THREADS_LIMIT)
		return;
	for_each_step(step, job)
		if (group_is_active(&step->group))
			threads += cgroup_add_affinities(step->group.cgroup, AFFINITY_THREADS_LIMIT,
							 &cpus);
	if (threads < job->group.usage.tasks || cpumask_count(&cpus) == 0)
		return;
	job->affinity = xcalloc(1, sizeof(cpus));
	*job->affinity = cpus;
}
