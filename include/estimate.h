/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * The arithmetic of bpf/memory.h. It reads nothing, so that a simulation can run it too.
 *
 * A statistic is followed by adding up the changes that hooks see. That misses what other cgroups'
 * tasks do to the group's pages, so the kernel's total corrects it. The total lacks what is not yet
 * flushed, and a tally's unflushed part may have been flushed since its hook looked. So the truth
 * lies in a range around the total, and the estimate is moved only if it is outside that. The range
 * holds half way through a flush too, and narrows as the hooks look again.
 */

#include <stdbool.h>

#include "maps.h"

/* For this long after a total has moved, a flush may be carrying a count from a tally up to it. */
#define FLUSH_STEP_NS 100000000ULL

/* By this long after a flush is first seen, it has passed every CPU. */
#define FLUSH_NS 8000000000ULL

#define NO_PERIOD (-1)

#define for_each_stat(stat) for (int stat = 0; stat < MEMORY_STATS; stat++)

struct memory_estimate {
	struct memory_stats stats;
	__s64 least_heap; /* of anonymous and shared pages, unless others have just freed them */
};

static __always_inline bool stats_differ(const struct memory_stats *a, const struct memory_stats *b)
{
	return (a->of[0] ^ b->of[0]) | (a->of[1] ^ b->of[1]) | (a->of[2] ^ b->of[2]);
}

/* With no branch, each of which would double the verifier's work. */
static __always_inline __s64 positive_part(__s64 pages)
{
	__s64 sign = pages >> 63;

	asm("" : "+r"(sign));
	return pages & ~sign;
}

static __always_inline void add_shared(__s64 *sum, __s64 change)
{
	if (change)
		(void)__sync_fetch_and_add(sum, change);
}

/* The period in which a look at that time was counted. */
static __always_inline int period_of(const struct memory_record *memory, __u64 at_ns)
{
	__u64 first = memory->periods[0].opened_ns, second = memory->periods[1].opened_ns;

	if (second && at_ns >= second && (second > first || at_ns < first))
		return 1;
	return first && at_ns >= first ? 0 : NO_PERIOD;
}

/*
 * A period closes when a flush is first seen, and is forgotten when that flush must be over.
 * Returns whether the range can be believed now. Reclaim may flush without a pause, so now and then
 * it must.
 */
static __always_inline bool follow_flushes(struct memory_record *memory,
					   const struct memory_stats *totals, __u64 now_ns)
{
	bool second_is_open = memory->periods[1].opened_ns > memory->periods[0].opened_ns;
	struct unflushed_sums *open = &memory->periods[second_is_open];
	struct unflushed_sums *closed = &memory->periods[!second_is_open];

	if (!open->opened_ns) {
		open->opened_ns = now_ns;
		memory->totals = *totals;
		return true;
	}
	if (stats_differ(totals, &memory->totals)) {
		memory->moved_ns = now_ns;
		memory->totals = *totals;
		if (!closed->opened_ns) {
			closed->opened_ns = now_ns;
			return false;
		}
	}
	if (closed->opened_ns && now_ns > open->opened_ns + FLUSH_NS) {
		*closed = (struct unflushed_sums){};
		return true;
	}
	return now_ns > memory->moved_ns + FLUSH_STEP_NS;
}

/* Counts a change in a period, with a `sign` of 1, or takes it out again, with -1. */
static __always_inline void count_unflushed(struct memory_record *memory, int period,
					    const struct memory_stats *from,
					    const struct memory_stats *to, __s64 sign)
{
	if (period == NO_PERIOD)
		return;
	for_each_stat(stat) {
		struct unflushed_sums *sums = &memory->periods[period & 1];
		__s64 pages = to->of[stat] - from->of[stat];

		add_shared(&sums->rises.of[stat], sign * positive_part(pages));
		add_shared(&sums->falls.of[stat], sign * positive_part(-pages));
	}
}

static __always_inline void follow_tally(struct memory_record *memory,
					 const struct memcg_tally *tally)
{
	const struct tally_look *before = &tally->before, *now = &tally->now;
	int earlier = period_of(memory, before->at_ns), period = period_of(memory, now->at_ns);
	/* After a long time, corrections have brought in all that was flushed. */
	const struct memory_stats *known = earlier == NO_PERIOD ? &now->flushed : &before->counted;

	count_unflushed(memory, period, &now->flushed, &now->counted, 1);
	/* A flush of an inner cgroup alone does not reach the totals. */
	if (earlier != NO_PERIOD && memory->moved_ns <= before->at_ns)
		count_unflushed(memory, period, &before->flushed, &now->flushed, 1);
	for_each_stat(stat)
		add_shared(&memory->followed.of[stat], now->counted.of[stat] - known->of[stat]);
	count_unflushed(memory, earlier, &before->flushed, &before->counted, -1);
}

/* Takes the kernel's totals for the group, and a tally that has just been looked at, or NULL. */
static __always_inline void advance_estimate(struct memory_record *memory,
					     const struct memory_stats *totals,
					     const struct memcg_tally *tally, __u64 now_ns,
					     struct memory_estimate *ret)
{
	const struct unflushed_sums *periods = memory->periods;
	bool believed = follow_flushes(memory, totals, now_ns);

	if (tally)
		follow_tally(memory, tally);
	ret->least_heap = 0;
	for_each_stat(stat) {
		__s64 pages = memory->followed.of[stat], correction = memory->correction.of[stat];
		__s64 least =
			totals->of[stat] - periods[0].falls.of[stat] - periods[1].falls.of[stat];
		__s64 most =
			totals->of[stat] + periods[0].rises.of[stat] + periods[1].rises.of[stat];
		__s64 error = positive_part(pages + correction - most) -
			positive_part(least - pages - correction);

		/* Stored, not added, since other CPUs may be making the same correction. */
		if (believed && error) {
			correction -= error;
			memory->correction.of[stat] = correction;
		}
		ret->stats.of[stat] = pages + correction;
		if (stat != STAT_FILE)
			ret->least_heap += least;
	}
}

/*
 * The charge is always current, so statistics that exceed it hold pages that another cgroup's task
 * has freed or swapped out. Those are taken to be no cache if they can be anything else: a peak
 * that is too high would stay.
 */
static __always_inline __s64 heap_pages(const struct memory_estimate *estimate, __s64 charged,
					__s64 swapped)
{
	const __s64 *pages = estimate->stats.of;
	__s64 heap = pages[STAT_ANON] + pages[STAT_SHMEM];
	__s64 gone = pages[STAT_ANON] + pages[STAT_FILE] - charged;

	gone -= positive_part(gone - pages[STAT_SHMEM] - swapped);
	gone -= positive_part(gone - (heap - estimate->least_heap));
	heap -= positive_part(gone);
	return heap - positive_part(heap - charged);
}
