// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Meters and RAPL limits, on made-up sysfs trees. */
#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include "apply/rapl_limit.h"
#include "base/file.h"
#include "measure/meter.h"
#include "support/testing.h"

#define ZONES "sys/class/powercap/"
#define PACKAGE ZONES "intel-rapl:0"
#define LIMIT "/constraint_0_power_limit_uw"
#define RANGE_UJ UINT64_C(262143999938)
#define NOBODY 65534

#define AUTO_METER CLEANUP(meter_close)

static void put_count(const char *zone, uint64_t count_uj)
{
	AUTO_FREE char *path = xasprintf(ZONES "%s/energy_uj", zone);

	put_file(path, "%" PRIu64 "\n", count_uj);
}

static void put_zone(const char *zone, const char *name, uint64_t range_uj)
{
	AUTO_FREE char *name_path = xasprintf(ZONES "%s/name", zone);
	AUTO_FREE char *range_path = xasprintf(ZONES "%s/max_energy_range_uj", zone);

	put_file(name_path, "%s\n", name);
	if (range_uj)
		put_file(range_path, "%" PRIu64 "\n", range_uj);
	put_count(zone, 0);
}

static struct meter open_meter(const char *choice, bool has_layout)
{
	struct meter_options options = { "sys", choice, has_layout };
	struct meter meter;
	struct error error;
	int r = meter_open(&options, &meter, &error);

	assert_int_equal(r, meter.source == METER_NONE ? -ENODEV : 0);
	return meter;
}

static void assert_source(const char *choice, bool has_layout, enum meter_source expected)
{
	AUTO_METER struct meter meter = open_meter(choice, has_layout);

	assert_int_equal(meter.source, expected);
}

/* The watts over that many seconds since the last reading, or -1 if the sample is dropped. */
static double rapl_after(struct meter *meter, uint64_t *now_ns, uint64_t seconds)
{
	struct error error;
	double watts = -1;

	*now_ns += seconds * NS_PER_SEC;
	rapl_read(&meter->rapl, *now_ns, &watts, &error);
	return watts;
}

static void a_wrap_is_bridged(void **state)
{
	AUTO_METER struct meter meter = { 0 };
	uint64_t now_ns;

	put_zone("intel-rapl:0", "package-0", RANGE_UJ);
	put_count("intel-rapl:0", 262143000000);
	meter = open_meter("auto", false);
	now_ns = meter.rapl.zones[0].last_ns;
	put_count("intel-rapl:0", 49000062);
	assert_near(rapl_after(&meter, &now_ns, 1), 50, 1e-6);
	assert_string_equal(meter_scope(meter.source), "cpu");
}

static void doubtful_samples_are_dropped_and_the_next_is_good(void **state)
{
	AUTO_METER struct meter meter = { 0 };
	uint64_t now_ns;

	put_zone("intel-rapl:0", "package-0", RANGE_UJ);
	put_zone("intel-rapl:1", "package-1", 0);
	put_count("intel-rapl:1", 90000000);
	meter = open_meter("rapl", false);
	now_ns = meter.rapl.zones[0].last_ns;
	static const struct {
		uint64_t seconds, first_joules, second_joules;
		double watts;
	} steps[] = {
		{ 1, 10, 5, -1 }, /* back, with no range */
		{ 1, 20, 25, 30 },   { 3600, 120, 125, -1 }, /* long enough to hide a wrap */
		{ 2, 140, 145, 20 }, { 1, 140, 155, -1 }, /* stuck */
		{ 1, 160, 165, 20 }, { 1, 1, 175, -1 }, /* reset, not wrapped */
	};
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		put_count("intel-rapl:0", steps[i].first_joules * 1000000);
		put_count("intel-rapl:1", steps[i].second_joules * 1000000);
		assert_near(rapl_after(&meter, &now_ns, steps[i].seconds), steps[i].watts, 1e-6);
	}
}

/* Each zone draws a power of two, so that the sum says which were counted. */
static double sum_of_zones(size_t count)
{
	static const char *const zones[][2] = {
		{ "intel-rapl-mmio:0", "package-0" }, { "intel-rapl:0", "package-0" },
		{ "intel-rapl:0:0", "core" },	      { "intel-rapl:0:1", "uncore" },
		{ "intel-rapl:0:2", "dram" },	      { "intel-rapl:1", "package-1" },
		{ "intel-rapl:1:0", "dram" },	      { "intel-rapl:2", "psys" },
	};
	AUTO_METER struct meter meter = { 0 };
	uint64_t now_ns;

	for (size_t i = 0; i < count; i++)
		put_zone(zones[i][0], zones[i][1], RANGE_UJ);
	meter = open_meter("auto", false);
	now_ns = meter.rapl.zones[0].last_ns;
	for (size_t i = 0; i < count; i++)
		put_count(zones[i][0], UINT64_C(1000000) << i);
	return rapl_after(&meter, &now_ns, 1);
}

static void nothing_is_counted_twice(void **state)
{
	assert_near(sum_of_zones(1), 1, 1e-6); /* mmio, for want of anything else */
	assert_near(sum_of_zones(7), 2 + 16 + 32 + 64, 1e-6); /* two sockets and their dram */
	assert_near(sum_of_zones(8), 128, 1e-6); /* psys alone */
}

static void put_acpi(const char *dir, const char *name, const char *microwatts)
{
	static const char *const files[] = { "name", "power1_average_interval", "power1_average" };
	const char *values[] = { name, "2000", microwatts };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		AUTO_FREE char *path = xasprintf("sys/class/hwmon/%s/%s", dir, files[i]);

		put_file(path, "%s\n", values[i]);
	}
}

static void the_widest_working_meter_is_chosen(void **state)
{
	assert_source("auto", false, METER_NONE);
	assert_source("auto", true, METER_MODEL);
	assert_source("acpi", true, METER_NONE);
	put_zone("intel-rapl:0", "package-0", RANGE_UJ);
	put_acpi("hwmon0", "amdgpu", "30000000");
	put_acpi("hwmon1", "power_meter", "0");
	assert_source("auto", true, METER_RAPL);
	put_acpi("hwmon1", "power_meter", "250000000");
	assert_source("auto", true, METER_ACPI);
	assert_source("RAPL", true, METER_RAPL);
	assert_source("model", true, METER_MODEL);
	assert_source("none", true, METER_NONE);
	assert_source("/run/watts", true, METER_FILE);
}

static void an_older_kernels_acpi_meter_is_found(void **state)
{
	AUTO_METER struct meter meter = { 0 };
	struct error error;
	double watts = 0;

	put_acpi("hwmon3/device", "power_meter", "250500000");
	meter = open_meter("auto", false);
	assert_int_equal(meter.interval_ns, 2 * NS_PER_SEC);
	assert_string_equal(meter_scope(meter.source), "node");
	assert_int_equal(meter_read_gauge(meter.source, meter.path, 0, &watts, &error), 0);
	assert_near(watts, 250.5, 1e-6);
	put_acpi("hwmon3/device", "power_meter", "4294967295000");
	assert_int_equal(meter_read_gauge(meter.source, meter.path, 0, &watts, &error), -ERANGE);
}

static void assert_file_fails(const char *why)
{
	struct error error;
	double watts = -1;

	assert_true(meter_read_gauge(METER_FILE, "watts", 30 * NS_PER_SEC, &watts, &error) < 0);
	assert_contains(error.text, why);
	assert_true(watts == -1);
}

static void a_file_of_watts_must_be_sound_fresh_and_roots(void **state)
{
	static const char *const good[] = { "312.5", "\xef\xbb\xbf 312.5\r\n\r\n", "312.5 Watts\n",
					    "312.5W" };
	static const char *const bad[][2] = {
		{ "", "one number" },	  { "0\n", "says 0 W" },       { "-5", "not a power" },
		{ "nan", "not a power" }, { "300 400", "one number" },
	};
	const struct timespec long_ago[] = { { 1000, 0 }, { 1000, 0 } };
	struct error error;

	umask(022);
	assert_file_fails("cannot open");
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		put_file("watts", "%s", bad[i][0]);
		assert_file_fails(bad[i][1]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		double watts = 0;

		put_file("watts", "%s", good[i]);
		assert_int_equal(
			meter_read_gauge(METER_FILE, "watts", 30 * NS_PER_SEC, &watts, &error), 0);
		assert_near(watts, 312.5, 1e-6);
	}
	assert_int_equal(utimensat(AT_FDCWD, "watts", long_ago, 0), 0);
	assert_file_fails("stale");
	assert_int_equal(chmod("watts", 0666), 0);
	assert_file_fails("nobody else may write");
}

static struct journal *open_journal(void)
{
	struct journal *journal = NULL;
	struct error error;

	assert_int_equal(journal_open("journal", NULL, &journal, &error), 0);
	return journal;
}

static void assert_limit(const char *dir, uint64_t watts, uint64_t enabled)
{
	uint64_t value = 0;

	assert_int_equal(attribute_read_u64(dir, &LIMIT[1], &value), 0);
	assert_int_equal(value, watts * 1000000);
	assert_int_equal(attribute_read_u64(dir, "enabled", &value), 0);
	assert_int_equal(value, enabled);
}

static void a_disabled_limit_is_set_and_then_as_before(void **state)
{
	AUTO_FREE char *dir = xasprintf("%s/" PACKAGE, (char *)*state);
	struct journal *journal = open_journal();
	struct error error;

	put_file(PACKAGE LIMIT, "125000000\n");
	put_file(PACKAGE "/enabled", "0\n");
	assert_int_equal(rapl_limit_set(journal, dir, 150, &error), 0);
	assert_limit(dir, 150, 1);
	/* An agent that takes over must not take our limit for the original. */
	journal_close(journal);
	journal = open_journal();
	assert_int_equal(rapl_limit_set(journal, dir, 160, &error), 0);
	assert_limit(dir, 160, 1);
	assert_int_equal(rapl_limit_clear(journal, dir, &error), 0);
	assert_limit(dir, 125, 0);
	journal_close(journal);
}

static void a_limit_in_force_is_never_raised(void **state)
{
	AUTO_FREE char *dir = xasprintf("%s/" PACKAGE, (char *)*state);
	struct journal *journal = open_journal();
	struct error error;

	put_file(PACKAGE LIMIT, "125000000\n");
	put_file(PACKAGE "/enabled", "1\n");
	assert_int_equal(rapl_limit_set(journal, dir, 100, &error), 0);
	assert_limit(dir, 100, 1);
	assert_int_equal(rapl_limit_set(journal, dir, 400, &error), 0);
	assert_limit(dir, 125, 1);
	journal_close(journal);
}

static void missing_and_locked_limits_are_normal(void **state)
{
	AUTO_FREE char *dir = xasprintf("%s/" PACKAGE, (char *)*state);
	struct journal *journal;
	struct error error;
	int r;

	/* Root could write a read-only file, so it makes these as another user. */
	assert_int_equal(chmod(".", 0777), 0);
	setfsuid(NOBODY);
	journal = open_journal();
	put_file(PACKAGE "/enabled", "0\n");
	r = rapl_limit_set(journal, dir, 100, &error);
	assert_int_equal(r, -EOPNOTSUPP);
	assert_contains(error.text, "has no power limit");

	put_file(PACKAGE LIMIT, "125000000\n");
	assert_int_equal(chmod(PACKAGE LIMIT, 0444), 0);
	r = rapl_limit_set(journal, dir, 100, &error);
	setfsuid(getuid());
	assert_int_equal(r, -EOPNOTSUPP);
	assert_contains(error.text, "is locked");
	assert_limit(dir, 125, 0);
	assert_null(journal_original(journal, dir, &LIMIT[1]));
	journal_close(journal);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_wrap_is_bridged),
		scratch_test(doubtful_samples_are_dropped_and_the_next_is_good),
		scratch_test(nothing_is_counted_twice),
		scratch_test(the_widest_working_meter_is_chosen),
		scratch_test(an_older_kernels_acpi_meter_is_found),
		scratch_test(a_file_of_watts_must_be_sound_fresh_and_roots),
		scratch_test(a_disabled_limit_is_set_and_then_as_before),
		scratch_test(a_limit_in_force_is_never_raised),
		scratch_test(missing_and_locked_limits_are_normal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
