// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/sampling.h"

#include <math.h>

#include "agent/memory_trouble.h"
#include "agent/source.h"
#include "base/log.h"
#include "protocol.h"

/* A job and its command's step, and on average two more steps. */
#define GROUPS_PER_JOB 4

static const char *pin_directory(const struct agent *agent)
{
	return agent->options.observe ? OBSERVER_PIN_DIRECTORY : PIN_DIRECTORY;
}

static void read_group(struct group *group)
{
	struct usage usage;

	if (group_is_active(group) && group->cgroup &&
	    host.probes->read_group(group->job->agent->probes, group_id(group), &usage) == 0)
		group->usage = usage;
}

/* A job and its step are looked at apart, and the step's look may have come nearer the top. */
static void read_job(struct job *job)
{
	uint64_t *peak_bytes = &job->group.usage.anon_peak_bytes;
	uint64_t highest_bytes = known_bytes(*peak_bytes);

	read_group(&job->group);
	for_each_step(step, job) {
		read_group(&step->group);
		highest_bytes = MAX(highest_bytes, known_bytes(step->group.usage.anon_peak_bytes));
		report_oom(step);
	}
	*peak_bytes = MAX(*peak_bytes, highest_bytes);
}

void sample_job(struct job *job)
{
	host.probes->sample(job->agent->probes, job->id);
	read_job(job);
}

void sample_jobs(struct agent *agent)
{
	host.probes->sample(agent->probes, ALL_JOBS);
	for_each_job(job, agent)
		read_job(job);
}

static void update_rates(struct group *group, uint64_t now)
{
	uint64_t interval_ns = subtract_or_zero(now, group->tick_ns);

	/* Over a moment, the scheduler's tick would swamp the figure. */
	if (!group_is_active(group) ||
	    interval_ns < group->job->agent->settings->sample_interval_ns / 4)
		return;
	group->cpu_load = (double)subtract_or_zero(group->usage.cpu_ns, group->tick_cpu_ns) /
		(double)interval_ns;
	group->tick_cpu_ns = group->usage.cpu_ns;
	group->tick_ns = now;
	if (job_permits(group->job, CONTROL_MEMORY))
		end_long_stall(group, interval_ns, now);
}

static void update_cpu_loads(struct agent *agent, uint64_t now)
{
	unsigned count = host.probes->cpu_count(agent->probes);
	struct cpu_time *times = xcalloc(count, sizeof(*times));
	double interval_ns = (double)(now - agent->tick_ns);

	if (host.probes->read_cpus(agent->probes, times) < 0) {
		free(times);
		return;
	}
	for (unsigned cpu = 0; agent->cpu_times && cpu < count; cpu++) {
		const struct cpu_time *before = &agent->cpu_times[cpu];
		double nice =
			(double)subtract_or_zero(times[cpu].nice_ns, before->nice_ns) / interval_ns;
		double busy =
			(double)subtract_or_zero(times[cpu].busy_ns, before->busy_ns) / interval_ns;

		agent->cpu_loads[cpu] = (struct cpu_load){ fmin(busy + nice, 1), fmin(nice, 1) };
	}
	free(agent->cpu_times);
	agent->cpu_times = times;
	agent->tick_ns = now;
}

static void warn_of_losses(struct agent *agent)
{
	struct probes_health health;

	host.probes->read_health(agent->probes, &health);
	if (health.failed_inserts)
		agent_warn(agent, "maps",
			   "a BPF map has been full, so some tasks went uncounted; raise MaxTasks "
			   "and restart when no job runs");
}

void sample_tick(struct agent *agent, uint64_t now)
{
	sample_jobs(agent);
	update_cpu_loads(agent, now);
	warn_of_losses(agent);
	for_each_job(job, agent) {
		update_rates(&job->group, now);
		for_each_step(step, job)
			update_rates(&step->group, now);
	}
}

void usage_adopt(struct group *group, pid_t leader)
{
	struct probes *probes = group->job->agent->probes;
	struct error error;

	/* A cgroup that is gone cannot be watched anew, but the pinned maps may still have its
	 * figures. */
	if (host.probes->watch(probes, group_id(group), group->cgroup, leader, &error) < 0)
		group->usage.incomplete = true;
	read_group(group);
	group->tick_cpu_ns = group->usage.cpu_ns;
	group->tick_ns = monotonic_ns();
}

void usage_close(struct group *group)
{
	struct usage *usage = &group->usage;

	usage->tasks = usage->memory_bytes = usage->anon_bytes = 0;
	usage->shmem_bytes = usage->cache_bytes = usage->swap_bytes = 0;
	group->cpu_load = NAN;
}

static void on_group_changed(struct group_id id, void *agent)
{
	struct job *job = job_find_id(agent, id.job);

	if (job)
		sample_job(job);
}

static int on_probe_event(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct agent *agent = context;

	host.probes->drain_events(agent->probes, on_group_changed, agent);
	return 0;
}

int sampling_open(struct agent *agent, struct error *error)
{
	const struct probes_options options = {
		.pin_directory = pin_directory(agent),
		.mount_pins = !agent->options.observe,
		.max_tasks = agent->settings->max_tasks,
		.max_groups = agent->settings->max_jobs * GROUPS_PER_JOB,
	};
	unsigned count;
	int r;

	/* Only an observer that was killed leaves pins, and they describe jobs that we do not know.
	 */
	if (agent->options.observe)
		host.probes->unpin(options.pin_directory, error);
	r = host.probes->open(&options, &agent->probes, error);
	if (r < 0)
		return r;
	count = host.probes->cpu_count(agent->probes);
	agent->cpu_loads = xcalloc(count, sizeof(*agent->cpu_loads));
	for (unsigned cpu = 0; cpu < count; cpu++)
		agent->cpu_loads[cpu] = (struct cpu_load){ NAN, NAN };
	update_cpu_loads(agent, monotonic_ns());
	r = sd_event_add_io(agent->loop, NULL, host.probes->event_fd(agent->probes), EPOLLIN,
			    on_probe_event, agent);
	return r < 0 ? error_errno(error, r, "cannot wait for BPF events") : 0;
}

void sampling_close(struct agent *agent, bool keep_pins)
{
	struct error error;

	if (!agent->probes)
		return;
	host.probes->close(agent->probes);
	if (!keep_pins && host.probes->unpin(pin_directory(agent), &error) < 0)
		log_error("%s", error.text);
	free(agent->cpu_times);
	free(agent->cpu_loads);
}
