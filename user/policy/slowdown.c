// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/slowdown.h"

#include "policy/stall.h"

#define LEAST_NS NS_PER_SEC
#define WAIT_SHARE 0.1

/* Signs of a wait that was not measured. */
#define MOSTLY_BUSY 0.8
#define HEAVY_IO_BYTES_PER_SECOND MIB

const char *const slow_cause_names[SLOW_CAUSES] = {
	[SLOW_CPU_QUOTA] = "cpu_quota",
	[SLOW_SHARED_QUOTA] = "shared_quota",
	[SLOW_POWER_CAP] = "power_cap",
	[SLOW_SUSPENSION] = "suspension",
	[SLOW_MEMORY] = "memory",
	[SLOW_IO] = "io",
	[SLOW_CROWDED_NODE] = "crowded_node",
};

/* Every job waits a little. What is done to it from outside is worth telling sooner. */
static const struct {
	enum delay first, last;
	double least_share;
	bool is_exact; /* so half of the least time is no noise either */
} causes[SLOW_CAUSES] = {
	[SLOW_CPU_QUOTA] = { DELAY_CPU_QUOTA, DELAY_CPU_QUOTA, WAIT_SHARE, .is_exact = true },
	[SLOW_SHARED_QUOTA] = { DELAY_SHARED_QUOTA, DELAY_SHARED_QUOTA, .least_share = WAIT_SHARE },
	[SLOW_POWER_CAP] = { DELAY_POWER_FREQUENCY, DELAY_POWER_FREEZE, .least_share = 0.05 },
	[SLOW_SUSPENSION] = { DELAY_OWNER, DELAY_GUARD, 0.01, .is_exact = true },
	[SLOW_MEMORY] = { DELAY_MEMORY, DELAY_MEMORY, .least_share = WAIT_SHARE },
	[SLOW_IO] = { DELAY_IO, DELAY_IO, .least_share = WAIT_SHARE },
	[SLOW_CROWDED_NODE] = { DELAY_CROWDING, DELAY_CROWDING, .least_share = WAIT_SHARE },
};

static uint64_t delay_ns(const struct job_course *course, enum delay delay)
{
	return delays_sum_ns(&course->delays, delay, delay);
}

static double share_of_life(const struct job_course *course, uint64_t ns)
{
	return MIN((double)ns / MAX((double)course->ran_ns + (double)course->suspended_ns, 1), 1);
}

static bool matters(const struct job_course *course, uint64_t ns)
{
	return ns >= LEAST_NS && share_of_life(course, ns) >= WAIT_SHARE;
}

/* An older record has the time for which it was suspended, but not by whom. */
static uint64_t time_of(const struct job_course *course, enum slow_cause cause)
{
	uint64_t ns = delays_sum_ns(&course->delays, causes[cause].first, causes[cause].last);

	if (cause != SLOW_SUSPENSION)
		return ns;
	return MAX(ns,
		   subtract_or_zero(course->suspended_ns, delay_ns(course, DELAY_POWER_FREEZE)));
}

/* At a lowered frequency it still got on. */
static double cost_ns(const struct job_course *course, const struct slowdown *slowdown)
{
	double kept_ns = 0;

	if (slowdown->cause == SLOW_POWER_CAP && course->capped_khz <= course->uncapped_khz &&
	    course->uncapped_khz && course->uncapped_khz != NO_VALUE)
		kept_ns = (double)delay_ns(course, DELAY_POWER_FREQUENCY) *
			(double)course->capped_khz / (double)course->uncapped_khz;
	return (double)slowdown->ns - kept_ns;
}

struct slowdowns judge_slowdowns(const struct job_course *course)
{
	struct slowdowns found = {};

	for (enum slow_cause cause = 0; cause < SLOW_CAUSES; cause++) {
		uint64_t ns = time_of(course, cause);
		struct slowdown slowdown = { cause, ns, share_of_life(course, ns) };
		size_t place = found.count;

		if (ns < (causes[cause].is_exact ? LEAST_NS / 2 : LEAST_NS) ||
		    slowdown.share < causes[cause].least_share)
			continue;
		for (;
		     place && cost_ns(course, &found.list[place - 1]) < cost_ns(course, &slowdown);
		     place--)
			found.list[place] = found.list[place - 1];
		found.list[place] = slowdown;
		found.count++;
	}
	return found;
}

bool slowdowns_include(const struct slowdowns *slowdowns, enum slow_cause cause)
{
	for (size_t i = 0; i < slowdowns->count; i++)
		if (slowdowns->list[i].cause == cause)
			return true;
	return false;
}

bool filled_its_memory(const struct job_course *course)
{
	return is_near_ceiling(course->memory_peak_bytes, course->memory_limit_bytes);
}

/* For long enough to matter, it neither ran nor is known to have been held back. */
static bool has_time_to_explain(const struct job_course *course)
{
	double busy_ns = (double)course->cpu_ns / MAX(course->requested_cpus, 1) +
		(double)delays_sum_ns(&course->delays, DELAY_CPU_QUOTA, DELAY_SHARED_QUOTA) +
		(double)delay_ns(course, DELAY_POWER_QUOTA);

	return busy_ns < MOSTLY_BUSY * (double)course->ran_ns &&
		busy_ns + LEAST_NS <= (double)course->ran_ns;
}

unsigned suspected_causes(const struct job_course *course)
{
	const uint64_t *ns = course->delays.ns;
	double seconds = (double)course->ran_ns / NS_PER_SEC;
	unsigned suspected = 0;

	if (matters(course, course->unexplained_throttled_ns))
		return 1U << SLOW_CPU_QUOTA;
	/* Heavy swapping keeps a CPU busy, so it need leave no time unexplained. */
	if (ns[DELAY_MEMORY] == NO_VALUE && course->swap_peak_bytes >= MIB &&
	    (has_time_to_explain(course) ||
	     course->swap_peak_bytes >= course->memory_peak_bytes / 10))
		suspected |= 1U << SLOW_MEMORY;
	if (!has_time_to_explain(course))
		return suspected;
	if (ns[DELAY_IO] == NO_VALUE &&
	    (double)course->io_bytes >= HEAVY_IO_BYTES_PER_SECOND * seconds)
		suspected |= 1U << SLOW_IO;
	if (matters(course, delay_ns(course, DELAY_FULL_NODE)))
		suspected |= 1U << SLOW_CROWDED_NODE;
	return suspected;
}
