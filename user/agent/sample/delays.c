// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/sample/delays.h"

#include "agent/sample/sample.h"
#include "apply/cgroup_cpu.h"
#include "base/file.h"
#include "policy/delay_split.h"

#define SEARCH_INTERVAL_NS (10 * NS_PER_SEC) /* for quotas that others have set */
#define INNER_CGROUPS_LIMIT 16

uint64_t uncounted_ns(const struct job *job, enum counted_total total, uint64_t now)
{
	const struct usage *usage = &job->group.usage;
	const struct step *command = job->source->is_launched ? TAILQ_FIRST(&job->steps) : NULL;
	/* It may have ended while no agent ran. */
	uint64_t until_ns = command ? MIN(command->group.usage.leader_exit_ns, now) : now;
	const uint64_t totals[COUNTED_TOTALS] = {
		[COUNTED_RAN_NS] = group_elapsed_ns(&job->group, until_ns),
		[COUNTED_CPU_NS] = usage->cpu_ns,
		[COUNTED_CPU_WAIT_NS] = usage->io.of[CPU_WAIT_NS],
		[COUNTED_MEMORY_WAIT_NS] = usage->io.of[MEMORY_WAIT_NS],
		[COUNTED_IO_WAIT_NS] = usage->io.of[IO_WAIT_NS],
	};

	if (totals[total] == NO_VALUE)
		return NO_VALUE;
	return subtract_or_zero(totals[total], job->delays.counted[total]);
}

uint64_t uncounted_throttled_ns(const struct group *group)
{
	return subtract_or_zero(group->throttled_ns, group->rates.counted_throttled_ns);
}

static struct delay_clues *clues_of(struct job *job)
{
	if (!job->delays.clues) {
		job->delays.clues = xmalloc(sizeof(*job->delays.clues));
		*job->delays.clues = (struct delay_clues){ .off_cpu = NAN,
							   .quota_cpus = INFINITY,
							   .shared_quota_cpus = INFINITY,
							   .swap_in = NAN };
	}
	return job->delays.clues;
}

static double read_quota_cpus(const char *cgroup)
{
	uint64_t quota_us = NO_VALUE;

	cgroup_read_quota(cgroup, &quota_us);
	return quota_us == NO_VALUE ? INFINITY : (double)quota_us / QUOTA_PERIOD_US;
}

/* Where a runtime may have put its quotas. */
static struct path_list inner_cgroups(const struct job *job)
{
	struct path_list list = {};

	if (job->source->is_external)
		list_subdirectories(job->group.cgroup, &list);
	for_each_followed(followed, job)
		ARRAY_APPEND(list.paths, list.count, xstrdup(followed->cgroup));
	while (list.count > INNER_CGROUPS_LIMIT)
		free(list.paths[--list.count]);
	return list;
}

static void find_quotas(const struct job *job, struct delay_clues *clues)
{
	AUTO_PATH_LIST struct path_list inner = inner_cgroups(job);
	AUTO_FREE char *outer = xstrdup(job->group.cgroup);
	size_t top = strlen(cgroup_top()), length = 0;

	clues->quota_cpus = read_quota_cpus(job->group.cgroup);
	clues->has_inner_quotas = false;
	for (size_t i = 0; i < inner.count; i++)
		clues->has_inner_quotas |= isfinite(read_quota_cpus(inner.paths[i]));
	clues->shared_quota_cpus = INFINITY;
	for (char *end; !length && (end = strrchr(outer, '/')) && end > outer + top;) {
		*end = '\0';
		clues->shared_quota_cpus = read_quota_cpus(outer);
		length = isfinite(clues->shared_quota_cpus) ? strlen(outer) : 0;
	}
	if (length != clues->shared_length)
		clues->shared_read_ns = 0;
	clues->shared_length = length;
	if (!length)
		clues->shared_throttled = 0;
}

static void read_others_quotas(struct job *job, const struct delay_clues *clues)
{
	AUTO_PATH_LIST struct path_list inner =
		clues->has_inner_quotas ? inner_cgroups(job) : (struct path_list){};
	uint64_t own_ns = 0, inner_ns = 0;

	if (isfinite(clues->quota_cpus) && job->group.limits.written.of[LIMIT_QUOTA] == NO_VALUE)
		cgroup_read_throttled(job->group.cgroup, &own_ns);
	for (size_t i = 0; i < inner.count; i++) {
		uint64_t ns = 0;

		cgroup_read_throttled(inner.paths[i], &ns);
		inner_ns += ns;
	}
	job->group.throttled_ns = MAX(job->group.throttled_ns, MAX(own_ns, inner_ns));
}

static void read_shared_quota(const struct job *job, struct delay_clues *clues, uint64_t now)
{
	AUTO_FREE char *cgroup = xasprintf("%.*s", (int)clues->shared_length, job->group.cgroup);
	uint64_t ns;

	if (!clues->shared_length || now <= clues->shared_read_ns ||
	    cgroup_read_throttled(cgroup, &ns) < 0)
		return;
	if (clues->shared_read_ns)
		clues->shared_throttled = (double)subtract_or_zero(ns, clues->shared_throttled_ns) /
			(double)(now - clues->shared_read_ns);
	else
		clues->shared_throttled = ns > clues->shared_throttled_ns ? NAN : 0;
	clues->shared_throttled_ns = ns;
	clues->shared_read_ns = now;
}

static void forget_shared_quota(struct delay_clues *clues)
{
	clues->shared_read_ns = 0;
	clues->shared_throttled = 0;
}

/* The `full` line came with Linux 5.13. It misses what a job does in other cgroups. */
static bool read_off_cpu(const struct job *job, struct delay_clues *clues)
{
	AUTO_FREE char *pressure = NULL;
	uint64_t some_ns, full_ns;

	if (!LIST_EMPTY(&job->following.cgroups))
		clues->off_cpu = NAN;
	else
		attribute_read(job->group.cgroup, "cpu.pressure", &pressure);
	some_ns = pressure_total_ns(pressure, "some");
	full_ns = pressure_total_ns(pressure, "full");
	if (some_ns != NO_VALUE && full_ns != NO_VALUE) {
		if (some_ns > clues->some_ns)
			clues->off_cpu = (double)subtract_or_zero(full_ns, clues->full_ns) /
				(double)(some_ns - clues->some_ns);
		clues->some_ns = some_ns;
		clues->full_ns = full_ns;
	}
	return !isnan(clues->off_cpu);
}

static bool is_throttled(struct job *job)
{
	for_each_group(group, job)
		if (uncounted_throttled_ns(group))
			return true;
	return false;
}

/* The reconciler reads these too, but not at every tick. */
static void look_at_own_quotas(struct job *job)
{
	for_each_group(group, job)
		if (group_is_active(group))
			sample_throttling(group);
	clues_of(job)->was_throttled = is_throttled(job);
}

static void look_at_cpu_wait(struct job *job, uint64_t now)
{
	struct delay_clues *clues = clues_of(job);
	bool searches = now >= clues->next_search_ns;

	if (searches)
		clues->next_search_ns = now + SEARCH_INTERVAL_NS;
	/* A manager removes the cgroup before the job's last interval is counted. */
	if (searches && path_exists(job->group.cgroup))
		find_quotas(job, clues);
	read_others_quotas(job, clues);
	read_shared_quota(job, clues, now);
	if (job->group.usage.io.of[CPU_WAIT_NS] != NO_VALUE && !read_off_cpu(job, clues) &&
	    searches)
		sample_affinity(job);
}

static void look_at_swap(struct job *job)
{
	const uint64_t *io = job->group.usage.io.of;
	uint64_t io_bytes = known_bytes(io[READ_BYTES]) + known_bytes(io[WRITTEN_BYTES]), pages;
	struct delay_clues *clues = clues_of(job);
	uint64_t bytes;

	if (attribute_read_field(job->group.cgroup, "memory.stat", "workingset_refault_anon",
				 &pages) < 0)
		return;
	bytes = pages * getpagesize();
	if (io_bytes > clues->io_bytes)
		clues->swap_in = (double)subtract_or_zero(bytes, clues->swapped_in_bytes) /
			(double)(io_bytes - clues->io_bytes);
	clues->swapped_in_bytes = bytes;
	clues->io_bytes = io_bytes;
}

static bool is_noticeable(const struct job *job, enum counted_total total, uint64_t now)
{
	uint64_t ns = uncounted_ns(job, total, now);

	return ns != NO_VALUE && ns > 0 &&
		(double)ns >= NOTICEABLE * (double)uncounted_ns(job, COUNTED_RAN_NS, now);
}

/* With no pressure figures, the quota of a login is the only one whose effect is known. */
static bool may_wait_for_login(const struct agent *agent, const struct job *job, uint64_t now)
{
	const struct job *login = job->source->holds_jobs ? job : job_around(agent->jobs, job);

	return login && login->group.limits.given.of[LIMIT_QUOTA] != NO_VALUE &&
		login->group.cpu_load * QUOTA_PERIOD_US >=
		(double)login->group.limits.given.of[LIMIT_QUOTA] / 2 &&
		is_noticeable(job, COUNTED_CPU_NS, now);
}

void sample_delays(struct agent *agent, struct job *job, bool after_absence)
{
	uint64_t now = agent->node->now_ns;
	bool has_waits = job->group.usage.io.of[CPU_WAIT_NS] != NO_VALUE;
	bool waits = has_waits ? is_noticeable(job, COUNTED_CPU_WAIT_NS, now) :
				 may_wait_for_login(agent, job, now);
	struct delay_clues *clues = job->delays.clues;

	for_each_group(group, job)
		if (after_absence && group_is_active(group))
			sample_throttling(group);
	if (waits || (clues && clues->was_throttled) || is_throttled(job))
		look_at_own_quotas(job);
	if (waits)
		look_at_cpu_wait(job, now);
	else if (clues)
		forget_shared_quota(clues);
	if (known_bytes(job->group.usage.swap_peak_bytes) &&
	    is_noticeable(job, COUNTED_IO_WAIT_NS, now))
		look_at_swap(job);
}
