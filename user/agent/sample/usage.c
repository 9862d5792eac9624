// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Reads the BPF maps into the jobs. */

#include <math.h>

#include "agent/sample/following.h"
#include "apply/cgroup_cpu.h"
#include "apply/cgroup_memory.h"
#include "policy/stall.h"

static uint64_t plus_offset(uint64_t count, int64_t offset)
{
	return count == NO_VALUE ? count : (uint64_t)MAX((int64_t)count + offset, 0);
}

static uint64_t higher_peak(uint64_t peak, uint64_t earlier_peak)
{
	return peak == NO_VALUE ? peak : MAX(peak, known_bytes(earlier_peak));
}

/* A total never falls, though a reading may be a little ahead of the next. */
static void continue_io(struct group *group, const struct io_usage *before)
{
	struct io_usage *io = &group->usage.io;

	for (int i = 0; i < IO_FIGURES; i++)
		io->of[i] = io->of[i] == NO_VALUE ?
			before->of[i] :
			higher_peak(plus_offset(io->of[i], group->rates.io_offsets[i]),
				    before->of[i]);
	io->incomplete |= before->incomplete || group->usage.incomplete;
	/* Waits in several cgroups overlap, so the longest is all that is certain. */
	for_each_followed(followed, group->job)
		for (int i = CPU_WAIT_NS; i < IO_FIGURES && followed_is_of(followed, group); i++)
			io->of[i] = higher_peak(io->of[i], followed->usage.io.of[i]);
}

static void read_group(struct agent *agent, struct group *group)
{
	const struct usage before = group->usage;
	struct usage *usage = &group->usage;

	if (!group_is_active(group) ||
	    host.probes->read_group(agent->probes, group_id(group), usage) < 0)
		return;
	usage->cpu_ns = plus_offset(usage->cpu_ns, group->rates.cpu_offset_ns);
	usage->processes = plus_offset(usage->processes, group->rates.processes_offset);
	usage->oom_kills = plus_offset(usage->oom_kills, group->rates.oom_kills_offset);
	usage->memory_peak_bytes = higher_peak(usage->memory_peak_bytes, before.memory_peak_bytes);
	usage->anon_peak_bytes = higher_peak(usage->anon_peak_bytes, before.anon_peak_bytes);
	usage->swap_peak_bytes = higher_peak(usage->swap_peak_bytes, before.swap_peak_bytes);
	usage->hugetlb_peak_bytes =
		higher_peak(usage->hugetlb_peak_bytes, before.hugetlb_peak_bytes);
	if (group_exceeds_bound(group))
		job_wake(group->job);
	usage->loose_peak_bytes = MAX(usage->loose_peak_bytes, before.loose_peak_bytes);
	usage->hugetlb_summed |= before.hugetlb_summed;
	continue_io(group, &before.io);
	if (usage->oom_pid == NO_VALUE) {
		usage->oom_pid = before.oom_pid;
		memcpy(usage->oom_comm, before.oom_comm, COMM_SIZE);
	}
}

/* A job and its step are looked at apart, and the step's look may have come nearer the top. */
static void read_job(struct agent *agent, struct job *job)
{
	uint64_t *peak_bytes = &job->group.usage.anon_peak_bytes;

	if (job->idle.missed_until_ns)
		agent->notify->job_was_idle(agent, job, job->idle.missed_until_ns);
	job->idle.missed_until_ns = 0;
	sample_followed(agent, job);
	read_group(agent, &job->group);
	for_each_step(step, job) {
		if (step_stands_for_job(step))
			step->group.usage = job->group.usage;
		else
			read_group(agent, &step->group);
		*peak_bytes = higher_peak(*peak_bytes, step->group.usage.anon_peak_bytes);
		if (step->oom_reported || !usage_has_oom(&step->group.usage))
			continue;
		/* For the advice, the node's figures must be of the same moment as the job's. */
		agent->node->memory = meminfo_read();
		job_wake(job);
	}
}

static void on_changed(uint64_t id, void *context)
{
	struct agent *agent = context;
	struct job *job = job_find_id(agent->jobs, id);

	if (!job)
		return;
	job->idle.changed_ns = agent->node->now_ns;
	job_mark_busy(job);
}

/* A job that uses the CPU is read anyway. */
static void find_changed(struct agent *agent)
{
	bool is_needed = agent->jobs->idle_sums.jobs > 0;
	uint64_t now = snapshot(agent)->now_ns;

	for_each_busy_job(job, agent) {
		if (job->group.cpu_load == 0 && job->source->may_idle)
			is_needed = true;
		else
			job->idle.changed_ns = now;
	}
	if (is_needed)
		host.probes->find_changed(agent->probes, on_changed, agent);
}

void sample_jobs(struct agent *agent)
{
	AUTO_FREE uint64_t *ids = NULL;
	size_t count = 0;

	find_changed(agent);
	for_each_busy_job(job, agent)
		if (group_is_active(&job->group))
			ARRAY_APPEND(ids, count, job->id);
	host.probes->sample(agent->probes, ids, count);
	for_each_busy_job(job, agent)
		read_job(agent, job);
	nesting_add_up(agent->jobs);
}

void sample_job_alone(struct agent *agent, struct job *job)
{
	job_mark_busy(job);
	host.probes->sample(agent->probes, &job->id, 1);
	read_job(agent, job);
}

/* A slice's own use is its figure less its jobs', so the two must move together. */
void sample_job(struct agent *agent, struct job *job)
{
	uint64_t before = known_bytes(job->group.usage.anon_bytes), now;

	job_mark_busy(job);
	if (job->source->holds_jobs || job->nesting.inner_cpu_ns) {
		sample_jobs(agent);
		return;
	}
	sample_job_alone(agent, job);
	now = known_bytes(job->group.usage.anon_bytes);
	for_each_busy_job(outer, agent) {
		uint64_t *bytes = &outer->group.usage.anon_bytes;

		if (outer->source->holds_jobs && *bytes != NO_VALUE && job_is_inside(job, outer))
			*bytes = subtract_or_zero(*bytes + now, before);
	}
}

void sample_rates(struct agent *agent, struct group *group)
{
	struct rates *rates = &group->rates;
	uint64_t now = agent->node->tick_ns, interval_ns = subtract_or_zero(now, rates->tick_ns);
	uint64_t waited_before_ns = rates->memory_wait_ns;

	/* Over a moment, the scheduler's tick would swamp the figure. */
	if (!group_is_active(group) || interval_ns < agent->settings->sample_interval_ns / 4)
		return;
	group->cpu_load = (double)subtract_or_zero(group->usage.cpu_ns, rates->tick_cpu_ns) /
		(double)interval_ns;
	rates->tick_cpu_ns = group->usage.cpu_ns;
	rates->tick_ns = now;
	rates->interval_ns = interval_ns;
	if (group->step == WHOLE_JOB)
		sample_followed_loads(group->job);
	if (agent->node->cgroup_mode == CGROUP_V2 && group->state == STATE_RUNNING &&
	    group->step != 0 && may_be_stalled(group->usage.memory_bytes, group->limits.written))
		cgroup_read_memory_wait(group->cgroup, &rates->memory_wait_ns);
	rates->interval_memory_wait_ns = rates->memory_wait_ns - waited_before_ns;
}

int usage_watch(struct agent *agent, struct group *group, pid_t leader, bool on_time,
		struct error *error)
{
	unsigned flags = group->job->source->follows;
	int r = host.probes->watch(agent->probes, group_id(group), group->cgroup, leader, on_time,
				   error);

	if (r == -ENOENT && group->job->source->may_lack_cgroup && group->state == STATE_WAITING)
		r = host.probes->watch(agent->probes, group_id(group), NULL, 0, on_time, error);
	if (r == 0 && flags)
		host.probes->set_following(agent->probes, group_id(group), flags, 0);
	return r;
}

/* A count that has fallen was started afresh. */
static void carry_over(uint64_t *count, uint64_t before, int64_t *offset)
{
	if (before > INT64_MAX / 4 || *count >= before)
		return;
	*offset += (int64_t)(before - *count);
	*count = before;
}

static void carry_over_io(struct group *group, const struct io_usage *before)
{
	struct io_usage *io = &group->usage.io;

	for (int i = 0; i < IO_FIGURES; i++) {
		if (io->of[i] == NO_VALUE)
			io->of[i] = before->of[i];
		carry_over(&io->of[i], before->of[i], &group->rates.io_offsets[i]);
	}
	io->incomplete |= before->incomplete || group->usage.incomplete;
}

void usage_adopt(struct agent *agent, struct group *group, pid_t leader)
{
	const struct usage before = group->usage;
	struct usage *usage = &group->usage;
	struct rates *rates = &group->rates;
	struct error error;

	/* A cgroup that is gone cannot be watched, but the pinned maps may have its figures. */
	if (usage_watch(agent, group, leader, false, &error) < 0)
		usage->incomplete = true;
	host.probes->sample(agent->probes, &group->job->id, 1);
	usage->io = (struct io_usage)NO_IO_USAGE;
	read_group(agent, group);
	carry_over_io(group, &before.io);
	carry_over(&usage->cpu_ns, before.cpu_ns, &rates->cpu_offset_ns);
	carry_over(&usage->processes, before.processes, &rates->processes_offset);
	carry_over(&usage->oom_kills, before.oom_kills, &rates->oom_kills_offset);
	rates->tick_cpu_ns = usage->cpu_ns;
	rates->tick_ns = monotonic_ns();
}

static void leave_out_waits(struct group *group, const struct group *earlier)
{
	for (int i = CPU_WAIT_NS; i < IO_FIGURES; i++) {
		uint64_t counted_ns =
			plus_offset(earlier->usage.io.of[i], -earlier->rates.io_offsets[i]);
		uint64_t *wait_ns = &group->usage.io.of[i];

		if (counted_ns == NO_VALUE || *wait_ns == NO_VALUE)
			continue;
		group->rates.io_offsets[i] = -(int64_t)MIN(counted_ns, *wait_ns);
		*wait_ns = subtract_or_zero(*wait_ns, counted_ns);
	}
}

void usage_continue_from(struct group *group, const struct group *earlier)
{
	uint64_t counted_ns = plus_offset(earlier->usage.cpu_ns, -earlier->rates.cpu_offset_ns);

	leave_out_waits(group, earlier);
	/* Where the kernel keeps no such count, the maps have begun at 0. */
	if (group->usage.cpu_ns == NO_VALUE || group->usage.cpu_ns < counted_ns / 2)
		return;
	/* A count that was taken up from a busy cgroup may be a moment behind the earlier one. */
	counted_ns = MIN(counted_ns, group->usage.cpu_ns);
	group->rates.cpu_offset_ns = -(int64_t)counted_ns;
	group->rates.tick_cpu_ns = group->usage.cpu_ns -= counted_ns;
}

int usage_move_watch(struct agent *agent, struct group *group)
{
	struct error error;
	int r;

	sample_job_alone(agent, group->job);
	r = host.probes->move_watch(agent->probes, group_id(group), group->cgroup, &error);
	for (int i = CPU_WAIT_NS; r == 0 && i < IO_FIGURES; i++)
		group->rates.io_offsets[i] = (int64_t)known_bytes(group->usage.io.of[i]);
	return r;
}

void usage_close(struct group *group)
{
	struct usage *usage = &group->usage;

	usage->tasks = usage->memory_bytes = usage->anon_bytes = 0;
	usage->shmem_bytes = usage->cache_bytes = usage->swap_bytes = usage->hugetlb_bytes = 0;
	group->cpu_load = NAN;
}

/* A step that repeats its job's quota may be the one that the kernel counts as throttled. */
void sample_throttling(struct group *group)
{
	uint64_t throttled_ns = 0;

	if (group->limits.written.of[LIMIT_QUOTA] == NO_VALUE ||
	    cgroup_read_throttled(group->cgroup, &throttled_ns) < 0)
		return;
	group->throttled_ns = MAX(group->throttled_ns, throttled_ns);
	if (group->job->source->is_launched && group->request.cpus == 0)
		group->job->group.throttled_ns = MAX(group->job->group.throttled_ns, throttled_ns);
}
