// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The hooks' estimate of a job's peak, on a simulated kernel with 512 CPUs and a rank on each. It
 * counts per CPU, ticks at 250 Hz, and every two seconds flushes one CPU after another.
 */

#include "base/units.h"
#include "estimate.h"
#include "support/testing.h"

#define CPUS 512
#define TICK_MS 4
#define FLUSH_EVERY_MS 2000
#define FAULTED_PAGES_PER_MS 500 /* 2 GB/s, in pages of 4 KiB */
#define RANK_PAGES 500000 /* 2 GB */
#define START_MS 10000

#define TICK_PERCENT (100.0 * TICK_MS * FAULTED_PAGES_PER_MS / RANK_PAGES)

struct kernel {
	unsigned flush_ms; /* that it takes to pass every CPU */
	struct memory_stats counted[CPUS], flushed[CPUS], totals, truth;
	struct memory_stats pending; /* flushed, but not as far as the totals */
	struct memcg_tally tallies[CPUS];
	bool changed[CPUS];
	struct memory_record memory;
	int64_t true_peak, seen_peak;
	unsigned now_ms;
};

static struct kernel *boot(unsigned flush_ms)
{
	struct kernel *kernel = xcalloc(1, sizeof(*kernel));

	kernel->flush_ms = flush_ms;
	return kernel;
}

static void change(struct kernel *kernel, unsigned cpu, enum memory_stat stat, int64_t pages)
{
	kernel->counted[cpu].of[stat] += pages;
	kernel->truth.of[stat] += pages;
	kernel->changed[cpu] |= pages != 0;
}

static void tick(struct kernel *kernel, unsigned cpu)
{
	uint64_t now_ns = (START_MS + kernel->now_ms) * NS_PER_MS;
	int64_t charged = kernel->truth.of[STAT_ANON] + kernel->truth.of[STAT_FILE];
	struct memcg_tally *tally = &kernel->tallies[cpu];
	struct memory_estimate estimate;

	if (!kernel->changed[cpu])
		return;
	kernel->changed[cpu] = false;
	tally->before = tally->now;
	tally->now = (struct tally_look){ kernel->counted[cpu], kernel->flushed[cpu], now_ns };
	advance_estimate(&kernel->memory, &kernel->totals, tally, now_ns, &estimate);
	kernel->seen_peak = MAX(kernel->seen_peak, heap_pages(&estimate, charged, 0));
}

static void flush_ranks(struct kernel *kernel, unsigned first, unsigned end)
{
	for (unsigned cpu = first; cpu < end; cpu++) {
		for_each_stat(stat)
			kernel->pending.of[stat] +=
				kernel->counted[cpu].of[stat] - kernel->flushed[cpu].of[stat];
		kernel->flushed[cpu] = kernel->counted[cpu];
	}
}

static void pass_a_millisecond(struct kernel *kernel)
{
	unsigned into_flush_ms = kernel->now_ms % FLUSH_EVERY_MS;

	kernel->true_peak =
		MAX(kernel->true_peak, kernel->truth.of[STAT_ANON] + kernel->truth.of[STAT_SHMEM]);
	if (into_flush_ms < kernel->flush_ms) {
		flush_ranks(kernel, into_flush_ms * CPUS / kernel->flush_ms,
			    (into_flush_ms + 1) * CPUS / kernel->flush_ms);
		for_each_stat(stat)
			kernel->totals.of[stat] += kernel->pending.of[stat];
		kernel->pending = (struct memory_stats){};
	}
	for (unsigned cpu = kernel->now_ms % TICK_MS; cpu < CPUS; cpu += TICK_MS)
		tick(kernel, cpu);
	kernel->now_ms++;
}

/* Each CPU changes that many pages a millisecond; the upper half of them `upper_anon`. */
static void run(struct kernel *kernel, unsigned ms, int64_t anon, int64_t upper_anon, int64_t cache)
{
	for (; ms > 0; ms--) {
		for (unsigned cpu = 0; cpu < CPUS; cpu++) {
			change(kernel, cpu, STAT_ANON, cpu < CPUS / 2 ? anon : upper_anon);
			change(kernel, cpu, STAT_FILE, cache);
		}
		pass_a_millisecond(kernel);
	}
}

static double error_percent(const struct kernel *kernel)
{
	return 100.0 * (double)llabs(kernel->seen_peak - kernel->true_peak) /
		(double)kernel->true_peak;
}

#define RATE ((int64_t)FAULTED_PAGES_PER_MS)
#define GROWTH_MS (RANK_PAGES / FAULTED_PAGES_PER_MS)

/* With a flush in every part of it. The job reads files meanwhile, so its charge is no guide. */
static double worst_error_of_a_spike(unsigned held_ms, unsigned flush_ms)
{
	double worst = 0;

	for (unsigned idle_ms = 950; idle_ms < 2050; idle_ms += idle_ms < 1010 ? 7 : 173) {
		AUTO_FREE struct kernel *kernel = boot(flush_ms);

		run(kernel, idle_ms, 0, 0, RATE);
		run(kernel, GROWTH_MS, RATE, RATE, RATE);
		run(kernel, held_ms, 0, 0, RATE);
		run(kernel, GROWTH_MS / 10, -10 * RATE, -10 * RATE, RATE);
		worst = MAX(worst, error_percent(kernel));
	}
	print_message("held for %u ms, flushes of %u ms: off by at most %.2f%%\n", held_ms,
		      flush_ms, worst);
	return worst;
}

static void a_spike_is_off_by_no_more_than_a_tick_of_growth(void **state)
{
	assert_true(worst_error_of_a_spike(40, 16) <= TICK_PERCENT);
	assert_true(worst_error_of_a_spike(40, 1500) <= TICK_PERCENT);
	assert_true(worst_error_of_a_spike(0, 16) <= TICK_PERCENT);
}

static void half_a_flush_makes_no_peak(void **state)
{
	AUTO_FREE struct kernel *kernel = boot(500);

	run(kernel, GROWTH_MS, RATE, RATE, 4 * RATE);
	run(kernel, 3 * FLUSH_EVERY_MS, RATE, -RATE, 0);
	assert_true(error_percent(kernel) <= TICK_PERCENT);
}

static void a_flush_of_the_ranks_alone_makes_no_peak(void **state)
{
	AUTO_FREE struct kernel *kernel = boot(16);

	run(kernel, FLUSH_EVERY_MS, RATE, RATE, 4 * RATE);
	run(kernel, 200, 0, 0, RATE);
	run(kernel, 100, -10 * RATE, -10 * RATE, 0);
	flush_ranks(kernel, 0, CPUS);
	run(kernel, 1000, RATE, RATE, 0);
	assert_true(error_percent(kernel) <= TICK_PERCENT);
}

/* On a CPU where no task of the job runs. */
static void free_unseen(struct kernel *kernel, enum memory_stat stat, int64_t pages)
{
	kernel->truth.of[stat] -= pages;
	kernel->pending.of[stat] -= pages;
}

static void what_no_hook_saw_is_corrected_after_a_flush(void **state)
{
	AUTO_FREE struct kernel *kernel = boot(16);

	run(kernel, GROWTH_MS, RATE, RATE, 4 * RATE);
	free_unseen(kernel, STAT_ANON, kernel->truth.of[STAT_ANON] / 2);
	run(kernel, FLUSH_EVERY_MS, 0, 0, 1);
	run(kernel, GROWTH_MS, RATE, RATE, 0);
	assert_true(error_percent(kernel) <= TICK_PERCENT);
}

static void it_is_corrected_too_for_ranks_that_never_run_again(void **state)
{
	AUTO_FREE struct kernel *kernel = boot(16);

	run(kernel, GROWTH_MS, 0, RATE, 4 * RATE);
	run(kernel, TICK_MS, 0, 0, 0);
	free_unseen(kernel, STAT_ANON, kernel->truth.of[STAT_ANON] / 2);
	for (int ms = 0; ms < 10 * FLUSH_EVERY_MS; ms++) {
		change(kernel, 0, STAT_FILE, 1);
		pass_a_millisecond(kernel);
	}
	run(kernel, GROWTH_MS, RATE, 0, 0);
	run(kernel, TICK_MS, 0, 0, 0);
	assert_true(error_percent(kernel) <= TICK_PERCENT);
}

static void pages_that_are_gone_unseen_count_as_heap_if_they_can(void **state)
{
	struct memory_estimate estimate = {
		{ { [STAT_ANON] = 700, [STAT_FILE] = 1600, [STAT_SHMEM] = 600 } }, 0
	};

	assert_int_equal(heap_pages(&estimate, 2350, 0), 1300); /* with kernel memory */
	assert_int_equal(heap_pages(&estimate, 1700, 0), 700);
	assert_int_equal(heap_pages(&estimate, 1400, 0), 700);
	assert_int_equal(heap_pages(&estimate, 1400, 200), 500);
	assert_int_equal(heap_pages(&estimate, 300, 0), 300);
	estimate.least_heap = 1200;
	assert_int_equal(heap_pages(&estimate, 1700, 0), 1200);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_spike_is_off_by_no_more_than_a_tick_of_growth),
		cmocka_unit_test(half_a_flush_makes_no_peak),
		cmocka_unit_test(a_flush_of_the_ranks_alone_makes_no_peak),
		cmocka_unit_test(what_no_hook_saw_is_corrected_after_a_flush),
		cmocka_unit_test(it_is_corrected_too_for_ranks_that_never_run_again),
		cmocka_unit_test(pages_that_are_gone_unseen_count_as_heap_if_they_can),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
