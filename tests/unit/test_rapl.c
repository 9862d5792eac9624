// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* RAPL's counters, on made-up sysfs trees. */
#include "base/file.h"
#include "measure/rapl_zones.h"
#include "support/testing.h"

#define ZONES "sys/class/powercap/"
#define RANGE_UJ UINT64_C(262143999938)
#define JOULE UINT64_C(1000000)

#define AUTO_ZONES CLEANUP(rapl_free)

static uint64_t now_ns;

static void put_count(const char *zone, uint64_t count_uj)
{
	AUTO_FREE char *path = xasprintf(ZONES "%s/energy_uj", zone);

	put_file(path, "%" PRIu64 "\n", count_uj);
}

static void put_zone(const char *zone, const char *name, uint64_t range_uj, uint64_t count_uj)
{
	AUTO_FREE char *name_path = xasprintf(ZONES "%s/name", zone);
	AUTO_FREE char *range_path = xasprintf(ZONES "%s/max_energy_range_uj", zone);

	put_file(name_path, "%s\n", name);
	if (range_uj)
		put_file(range_path, "%" PRIu64 "\n", range_uj);
	put_count(zone, count_uj);
}

/* The watts over that many seconds since the last reading, or -1 if the sample is dropped. */
static double watts_after(struct rapl_zones *zones, uint64_t seconds)
{
	struct error error;
	double watts = -1;

	now_ns += seconds * NS_PER_SEC;
	rapl_read(zones, now_ns, &watts, &error);
	return watts;
}

static struct rapl_zones start_counting(void)
{
	struct rapl_zones zones = rapl_find("sys", RAPL_WHOLE);

	assert_near(watts_after(&zones, 1), -1, 0);
	return zones;
}

static void a_wrap_is_bridged(void **state)
{
	AUTO_ZONES struct rapl_zones zones = { 0 };

	put_zone("intel-rapl:0", "package-0", RANGE_UJ, 262143000000);
	zones = start_counting();
	put_count("intel-rapl:0", 49000062);
	assert_near(watts_after(&zones, 1), 50, 1e-6);
}

static void wraps_between_reads_are_counted_by_keeping_up(void **state)
{
	const uint64_t range_uj = 65536 * JOULE;
	AUTO_ZONES struct rapl_zones zones = { 0 };
	uint64_t count_uj = 0;

	put_zone("intel-rapl:0", "package-0", range_uj, 0);
	zones = start_counting();
	for (int step = 0; step < 10; step++) {
		count_uj += (step < 5 ? 200 : 400) * 60 * JOULE;
		now_ns += 60 * NS_PER_SEC;
		put_count("intel-rapl:0", count_uj % range_uj);
		rapl_keep_up(&zones, now_ns);
	}
	/* The counter's next update may come at once. */
	put_count("intel-rapl:0", count_uj % range_uj + JOULE / 2);
	now_ns += 1000;
	assert_near(watts_after(&zones, 0), 300, 0.01);
}

static void doubtful_samples_are_dropped_and_the_next_is_good(void **state)
{
	static const struct {
		uint64_t seconds, first_joules, second_joules;
		double watts;
	} steps[] = {
		{ 1, 10, 5, -1 }, /* back, with no range */
		{ 1, 20, 25, 30 },   { 3600, 120, 125, -1 }, /* long enough to hide a wrap */
		{ 2, 140, 145, 20 }, { 1, 140, 155, -1 }, /* stuck */
		{ 1, 160, 165, 20 }, { 1, 1, 175, -1 }, /* reset, not wrapped */
	};
	AUTO_ZONES struct rapl_zones zones = { 0 };

	put_zone("intel-rapl:0", "package-0", RANGE_UJ, 0);
	put_zone("intel-rapl:1", "package-1", 0, 90 * JOULE);
	zones = start_counting();
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		put_count("intel-rapl:0", steps[i].first_joules * JOULE);
		put_count("intel-rapl:1", steps[i].second_joules * JOULE);
		assert_near(watts_after(&zones, steps[i].seconds), steps[i].watts, 1e-6);
	}
}

struct zone {
	const char *dir, *name;
	uint64_t start_joules, watts;
};

/* `doubled` is what rapl_doubled() must start with, or NULL. */
static void assert_sum(const struct zone *all, size_t count, double watts, const char *doubled)
{
	AUTO_ZONES struct rapl_zones zones = { 0 };

	for (size_t i = 0; i < count; i++)
		put_zone(all[i].dir, all[i].name, RANGE_UJ, all[i].start_joules * JOULE);
	zones = start_counting();
	for (size_t i = 0; i < count; i++)
		put_count(all[i].dir, (all[i].start_joules + all[i].watts) * JOULE);
	assert_near(watts_after(&zones, 1), watts, 1e-6);
	if (doubled)
		assert_non_null(skip_prefix(rapl_doubled(&zones) ?: "", doubled));
	else
		assert_null(rapl_doubled(&zones));
}

static void nothing_is_counted_twice(void **state)
{
	static const struct zone zones[] = {
		{ "intel-rapl-mmio:0", "package-0", 0, 1 }, { "intel-rapl:0", "package-0", 0, 2 },
		{ "intel-rapl:0:0", "core", 0, 4 },	    { "intel-rapl:0:1", "uncore", 0, 8 },
		{ "intel-rapl:0:2", "dram", 0, 16 },	    { "intel-rapl:1", "package-1", 0, 32 },
		{ "intel-rapl:1:0", "dram", 0, 64 },	    { "intel-rapl:2", "psys", 0, 128 },
	};

	assert_sum(zones, 1, 1, NULL); /* mmio, for want of anything else */
	assert_sum(zones, 7, 2 + 16 + 32 + 64, NULL); /* two sockets and their dram */
	assert_sum(zones, 8, 128, NULL); /* psys alone */
}

static void mirrored_dies_count_once_for_each_package(void **state)
{
	static const struct zone zones[] = {
		{ "intel-rapl:0", "package-1-die-0", 0, 68 },
		{ "intel-rapl:1", "package-1-die-1", 0, 68 },
		{ "intel-rapl:0:0", "dram", 300, 8 },
		{ "intel-rapl:1:0", "dram", 300, 8 },
		/* Another package is never a mirror, even with the same count. */
		{ "intel-rapl:2", "package-10-die-0", 0, 68 },
		{ "intel-rapl:3", "package-10-die-1", 0, 68 },
		{ "intel-rapl:4", "package-10-die-2", 900, 30 },
		{ "intel-rapl:5", "package-10-die-3", 900, 30 },
	};
	const char *doubled = "package-1-die-1 mirrors the counter of package-1-die-0";

	assert_sum(zones, 2, 68, doubled);
	assert_sum(zones, 4, 68 + 8, doubled);
	assert_sum(zones, 8, 68 + 8 + 68 + 30, doubled);
}

static void dies_with_their_own_counters_are_added(void **state)
{
	static const struct zone zones[] = {
		{ "intel-rapl:0", "package-0-die-0", 5000, 64 },
		{ "intel-rapl:1", "package-0-die-1", 4990, 64 },
		{ "intel-rapl:0:0", "dram", 300, 8 },
		{ "intel-rapl:1:0", "dram", 300, 8 },
	};

	assert_sum(zones, 2, 128, NULL);
	assert_sum(zones, 4, 128 + 8, "package-0-die-1 mirrors the dram counter");
}

static void dies_that_agree_by_chance_are_added_once_they_part(void **state)
{
	static const uint64_t steps[][3] = { { 160, 150, 110 },
					     { 200, 200, 90 },
					     { 250, 250, 100 } };
	AUTO_ZONES struct rapl_zones zones = { 0 };

	put_zone("intel-rapl:0", "package-0-die-0", RANGE_UJ, 100 * JOULE);
	put_zone("intel-rapl:1", "package-0-die-1", RANGE_UJ, 100 * JOULE);
	zones = start_counting();
	assert_non_null(rapl_doubled(&zones));
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		put_count("intel-rapl:0", steps[i][0] * JOULE);
		put_count("intel-rapl:1", steps[i][1] * JOULE);
		assert_near(watts_after(&zones, 1), steps[i][2], 1e-6);
		assert_null(rapl_doubled(&zones));
	}
}

static uint64_t running_uj;

/* As if the reader lost the CPU for 100 ms before each count. */
static int read_slowly(const char *path, size_t limit_bytes, char **ret, size_t *ret_size)
{
	if (strstr(path, "/energy_uj")) {
		running_uj = (running_uj + 7 * JOULE) % RANGE_UJ;
		put_file(path, "%" PRIu64 "\n", running_uj);
	}
	return linux_files.read(path, limit_bytes, ret, ret_size);
}

static void a_mirror_is_known_though_it_runs_on_and_wraps_between_reads(void **state)
{
	struct host_files files = linux_files;

	files.read = read_slowly;
	put_zone("intel-rapl:0", "package-0-die-0", RANGE_UJ, 0);
	put_zone("intel-rapl:1", "package-0-die-1", RANGE_UJ, 0);
	for (uint64_t left_joules = 3; left_joules < 30; left_joules += 7) {
		AUTO_ZONES struct rapl_zones zones = { 0 };

		running_uj = RANGE_UJ - left_joules * JOULE;
		host.files = &files;
		zones = rapl_find("sys", RAPL_WHOLE);
		host.files = &linux_files;
		assert_non_null(rapl_doubled(&zones));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_wrap_is_bridged),
		scratch_test(wraps_between_reads_are_counted_by_keeping_up),
		scratch_test(doubtful_samples_are_dropped_and_the_next_is_good),
		scratch_test(nothing_is_counted_twice),
		scratch_test(mirrored_dies_count_once_for_each_package),
		scratch_test(dies_with_their_own_counters_are_added),
		scratch_test(dies_that_agree_by_chance_are_added_once_they_part),
		scratch_test(a_mirror_is_known_though_it_runs_on_and_wraps_between_reads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
