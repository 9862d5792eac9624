// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/guard/trouble.h"

#include <math.h>

#define LARGEST_DEFAULT_RESERVE_BYTES GIB
#define SMOOTHING_HALF_LIFE_NS (200 * NS_PER_MS)
#define RECENT_NS NS_PER_SEC

#define STALL_SHARE 0.1
#define THRASHING_SHARE 0.2
#define THRASHING_FAULTS_PER_SECOND 100
#define THRASHING_NS (3 * NS_PER_SEC)
#define RUNNING_OUT_SECONDS 2

#define FASTEST_LEAK_BYTES_PER_MS (4 * MIB)
#define SHORTEST_LOOK_MS 20
#define USUAL_LOOK_MS 100
#define LONGEST_LOOK_MS 1000
#define LONGEST_REST_MS 10000

uint64_t guard_reserve_bytes(uint64_t setting_bytes, uint64_t total_bytes)
{
	/* With more than a quarter, twice the reserve might never be free. */
	return setting_bytes ? MIN(setting_bytes, total_bytes / 4) :
			       MIN(total_bytes / 10, LARGEST_DEFAULT_RESERVE_BYTES);
}

uint64_t swap_room_bytes(const struct pressure_reading *reading)
{
	return subtract_or_zero(reading->swap_free_bytes, reading->swap_total_bytes / 10);
}

static void smooth(double *rate, double change, uint64_t interval_ns)
{
	double kept = exp2(-(double)interval_ns / SMOOTHING_HALF_LIFE_NS);

	*rate = kept * *rate + (1 - kept) * change * NS_PER_SEC / (double)interval_ns;
}

static double seconds_between(uint64_t before_ns, uint64_t after_ns)
{
	return (double)subtract_or_zero(after_ns, before_ns) / NS_PER_SEC;
}

static void follow_rates(struct trouble *trouble, const struct pressure_reading *now)
{
	const struct pressure_reading *last = &trouble->last;
	uint64_t interval_ns = subtract_or_zero(now->now_ns, last->now_ns);

	if (!last->now_ns || !interval_ns)
		return;
	smooth(&trouble->fall_bytes_per_second,
	       (double)last->available_bytes - (double)now->available_bytes, interval_ns);
	/* After a long gap, the totals tell of the past. */
	if (!last->has_counters || !now->has_counters || interval_ns > 5 * RECENT_NS) {
		trouble->some_share = trouble->full_share = trouble->faults_per_second = 0;
		return;
	}
	smooth(&trouble->some_share, seconds_between(last->some_ns, now->some_ns), interval_ns);
	smooth(&trouble->full_share, seconds_between(last->full_ns, now->full_ns), interval_ns);
	smooth(&trouble->faults_per_second,
	       (double)subtract_or_zero(now->major_faults, last->major_faults), interval_ns);
	if (now->reclaims > last->reclaims)
		trouble->reclaimed_ns = now->now_ns;
	if (now->direct_reclaims > last->direct_reclaims)
		trouble->reclaimed_ns = trouble->directly_reclaimed_ns = now->now_ns;
}

static bool is_recent(const struct trouble *trouble, uint64_t then_ns)
{
	return then_ns && trouble->last.now_ns < then_ns + RECENT_NS;
}

static bool faults_much(const struct trouble *trouble)
{
	return trouble->faults_per_second >= THRASHING_FAULTS_PER_SECOND;
}

/* Direct reclaim is the one sign of a stall that a job at its own ceiling does not give. */
static bool tasks_stall(const struct trouble *trouble)
{
	bool in_direct_reclaim = is_recent(trouble, trouble->directly_reclaimed_ns);

	/* Its stalls stay in the smoothed rates for a moment after it has gone. */
	if (is_recent(trouble, trouble->job_at_ceiling_ns))
		return in_direct_reclaim;
	if (trouble->last.some_ns == NO_VALUE)
		return in_direct_reclaim || faults_much(trouble);
	return trouble->some_share >= STALL_SHARE;
}

/* Reading a large file keeps reclaim busy too, but faults nothing back in. */
static bool is_thrashing(const struct trouble *trouble)
{
	return tasks_stall(trouble) && faults_much(trouble) &&
		(trouble->last.full_ns == NO_VALUE || trouble->full_share >= THRASHING_SHARE);
}

/* By the time that tasks stall, a fast leak has pushed out the programs that people use. */
static bool is_running_out(const struct trouble *trouble, bool reclaiming)
{
	uint64_t available_bytes = trouble->last.available_bytes;
	bool half_gone = available_bytes < trouble->reserve_bytes / 2;

	if (trouble->fall_bytes_per_second * RUNNING_OUT_SECONDS > (double)available_bytes)
		return reclaiming || half_gone;
	return reclaiming && half_gone && !swap_room_bytes(&trouble->last);
}

static void keep_time(uint64_t *since_ns, bool holds, uint64_t now_ns)
{
	*since_ns = holds ? *since_ns ?: now_ns : 0;
}

void trouble_update(struct trouble *trouble, const struct pressure_reading *reading,
		    uint64_t reserve_bytes)
{
	uint64_t now_ns = reading->now_ns, available_bytes = reading->available_bytes;
	bool low = memory_is_low(available_bytes, reserve_bytes);
	bool is_short = available_bytes < reserve_bytes, reclaiming;

	follow_rates(trouble, reading);
	trouble->last = *reading;
	trouble->reserve_bytes = reserve_bytes;
	if (reading->job_at_ceiling)
		trouble->job_at_ceiling_ns = now_ns;
	reclaiming = is_recent(trouble, trouble->reclaimed_ns);
	keep_time(&trouble->thrashing_since_ns, low && reclaiming && is_thrashing(trouble), now_ns);

	trouble->level = MEMORY_TROUBLE;
	if (trouble->thrashing_since_ns && now_ns >= trouble->thrashing_since_ns + THRASHING_NS)
		trouble->sign = SIGN_THRASHING;
	else if (is_short && reclaiming && tasks_stall(trouble))
		trouble->sign = SIGN_STALLS;
	else if (is_short && is_running_out(trouble, reclaiming))
		trouble->sign = SIGN_RUNNING_OUT;
	else
		trouble->level = is_short ? MEMORY_SHORT : low ? MEMORY_LOW : MEMORY_AMPLE;

	keep_time(&trouble->trouble_since_ns, trouble->level == MEMORY_TROUBLE, now_ns);
	keep_time(&trouble->room_since_ns,
		  available_bytes >= 2 * reserve_bytes && trouble->level != MEMORY_TROUBLE, now_ns);
	keep_time(&trouble->no_room_since_ns, !trouble->room_since_ns, now_ns);
}

uint64_t time_to_low_ns(const struct trouble *trouble)
{
	uint64_t spare_bytes = subtract_or_zero(trouble->last.available_bytes,
						LOW_RESERVES * trouble->reserve_bytes);

	return MIN(spare_bytes / FASTEST_LEAK_BYTES_PER_MS, LONGEST_REST_MS) * NS_PER_MS;
}

uint64_t time_to_next_look_ns(const struct trouble *trouble)
{
	uint64_t spare_bytes =
		subtract_or_zero(trouble->last.available_bytes, trouble->reserve_bytes);
	uint64_t ms =
		CLAMP(spare_bytes / FASTEST_LEAK_BYTES_PER_MS, USUAL_LOOK_MS, LONGEST_LOOK_MS);
	double fall_bytes_per_ms = trouble->fall_bytes_per_second / 1000;
	double step_bytes = (double)spare_bytes / 2 + (double)trouble->reserve_bytes / 16;

	if (fall_bytes_per_ms * (double)ms > step_bytes)
		ms = MAX((uint64_t)(step_bytes / fall_bytes_per_ms), SHORTEST_LOOK_MS);
	return ms * NS_PER_MS;
}
