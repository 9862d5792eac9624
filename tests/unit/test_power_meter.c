// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Finding and reading meters, on made-up sysfs trees. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "measure/meter.h"
#include "support/testing.h"

#define ZONES "sys/class/powercap/"
#define RANGE_UJ UINT64_C(262143999938)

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
	assert_string_equal(meter_scope(&meter), "node");
	assert_int_equal(meter_read(&meter, 0, &watts, &error), 0);
	assert_near(watts, 250.5, 1e-6);
	put_acpi("hwmon3/device", "power_meter", "4294967295000");
	assert_int_equal(meter_read(&meter, 0, &watts, &error), -ERANGE);
}

struct labelled {
	const char *label, *measures;
	unsigned watts;
};

/* Each meter that the devices make, as "WATTS SCOPE". */
static void assert_sums(const char *expected, const struct labelled *devices)
{
	static unsigned trees;
	AUTO_FREE char *root = xasprintf("tree%u", trees++), *found = xstrdup("");
	CLEANUP(meter_list_free) struct meter_list list = {};
	struct error error;

	for (size_t i = 0; devices[i].label; i++) {
		AUTO_FREE char *dir = xasprintf("%s/class/hwmon/hwmon%zu/device", root, i);
		AUTO_FREE char *name = xasprintf("%s/name", dir);
		AUTO_FREE char *label = xasprintf("%s/power1_oem_info", dir);
		AUTO_FREE char *average = xasprintf("%s/power1_average", dir);
		AUTO_FREE char *link =
			xasprintf("%s/measures/%s", dir, devices[i].measures ?: "LNXSYBUS:00");

		put_file(name, "power_meter\n");
		put_file(label, "%s\n", devices[i].label);
		put_file(average, "%u000000\n", devices[i].watts);
		put_file(link, "\n");
	}
	list = meter_list(&(struct meter_options){ root, "auto", false }, &error);
	for (size_t i = 0; i < list.count; i++) {
		double watts = 0;

		meter_read(&list.meters[i], 0, &watts, &error);
		REPLACE_PTR(found,
			    xasprintf("%s%s%g %s", found, i ? ", " : "", watts,
				      meter_scope(&list.meters[i])));
	}
	assert_string_equal(found, expected);
}

#define SUMS(expected, ...) assert_sums(expected, (const struct labelled[]){ __VA_ARGS__, {} })
#define SOCKET(kind, number, watts)                        \
	{                                                  \
		kind " Power Socket " #number, NULL, watts \
	}

static void sockets_are_summed_at_their_widest_meter(void **state)
{
	SUMS("768 cpu, 192 cpu", SOCKET("CPU", 0, 1), SOCKET("SysIO", 0, 2), SOCKET("Grace", 0, 64),
	     SOCKET("Module", 0, 256), SOCKET("Module", 1, 512), SOCKET("Grace", 1, 128),
	     SOCKET("CPU", 1, 4), SOCKET("SysIO", 1, 8));
	SUMS("192 cpu", SOCKET("CPU", 0, 1), SOCKET("Grace", 0, 64), SOCKET("Grace", 1, 128));
	SUMS("0 cpu, 192 cpu", SOCKET("Module", 0, 0), SOCKET("Grace", 0, 64),
	     SOCKET("Grace", 1, 128));
	SUMS("0 cpu, 1 cpu", SOCKET("Grace", 0, 0), SOCKET("CPU", 0, 1), SOCKET("SysIO", 0, 0));
	SUMS("384 cpu, 192 cpu", SOCKET("Module", 0, 256), SOCKET("Grace", 0, 64),
	     SOCKET("Grace", 1, 128));
	SUMS("7 cpu", SOCKET("CPU", 0, 1), SOCKET("SysIO", 0, 2), SOCKET("CPU", 1, 4));
	SUMS("64 cpu", SOCKET("Grace", 0, 64), SOCKET("Grace", 0, 64));
	SUMS("96 cpu", { "Total Power socket 0 in uW", NULL, 32 },
	     { "DRAM Power socket 0", NULL, 2 }, { "Total Power socket 1 in uW", NULL, 64 });
	SUMS("500 node, 64 cpu", SOCKET("Grace", 0, 64), { "", NULL, 500 });
}

static void other_meters_are_summed_only_if_they_measure_different_things(void **state)
{
	SUMS("300 node", { "PSU 1", NULL, 100 }, { "PSU 2", NULL, 200 });
	SUMS("200 node", { "PSU 1", NULL, 0 }, { "PSU 2", NULL, 200 });
	SUMS("300 node, 301 node", { "", NULL, 300 }, { "", NULL, 301 });
	SUMS("300 node", { "fans", NULL, 30 }, { "system", NULL, 300 });
	SUMS("0 node", { "fans", NULL, 30 }, { "system", NULL, 0 });
	SUMS("300 node", { "riser", NULL, 30 }, { "system", NULL, 300 });
	SUMS("65535 node, 300 node", { "", NULL, 300 }, { "", NULL, 65535 });
	SUMS("300 node, 96 cpu", { "", "LNXCPU:00", 32 }, { "", "LNXCPU:01", 64 },
	     { "", NULL, 300 });
}

static void a_part_that_is_down_at_the_start_counts_when_it_returns(void **state)
{
	static const struct {
		const char *labels[3], *at_start;
	} cases[] = {
		{ { "PSU 1", "PSU 2" }, "0" },
		{ { "PSU 1", "PSU 2" }, "no answer" },
		{ { "Module Power Socket 0", "Module Power Socket 1", "Grace Power Socket 0" },
		  "0" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(meter_list_free) struct meter_list list = {};
		struct error error;
		double watts = 0;

		for (size_t k = 0; k < 3 && cases[i].labels[k]; k++) {
			AUTO_FREE char *dir = xasprintf("hwmon%zu", k);
			AUTO_FREE char *path = xasprintf("sys/class/hwmon/%s/power1_oem_info", dir);

			put_acpi(dir, "power_meter", k ? "100000000" : cases[i].at_start);
			put_file(path, "%s\n", cases[i].labels[k]);
		}
		list = meter_list(&(struct meter_options){ "sys", "acpi", false }, &error);
		put_acpi("hwmon0", "power_meter", "200000000");
		assert_int_equal(meter_read(&list.meters[0], 0, &watts, &error), 0);
		assert_near(watts, 300, 1e-6);
		put_acpi("hwmon0", "power_meter", "0");
		put_acpi("hwmon1", "power_meter", "0");
		assert_int_equal(meter_read(&list.meters[0], 0, &watts, &error), -ERANGE);
	}
}

static void crays_file_is_found_and_its_time_must_move(void **state)
{
	AUTO_METER struct meter meter = {};
	struct error error;
	double watts = 0;

	umask(022);
	put_zone("intel-rapl:0", "package-0", RANGE_UJ);
	put_file("sys/cray/pm_counters/power", "100 W 1734094386462336 us\n");
	meter = open_meter("auto", false);
	assert_string_equal(meter_scope(&meter), "node");
	assert_int_equal(meter_read(&meter, 30 * NS_PER_SEC, &watts, &error), 0);
	assert_near(watts, 100, 1e-6);
	meter.stamp_ns -= 31 * NS_PER_SEC;
	assert_int_equal(meter_read(&meter, 30 * NS_PER_SEC, &watts, &error), -ESTALE);
	put_file("sys/cray/pm_counters/power", "100 W 1734094386562336 us\n");
	assert_int_equal(meter_read(&meter, 30 * NS_PER_SEC, &watts, &error), 0);
}

/* Like Cray's, this file has the date of its first use. */
static void a_file_that_the_kernel_makes_is_never_stale(void **state)
{
	AUTO_METER struct meter meter = open_meter("/proc/sys/kernel/ngroups_max", false);
	struct error error;
	double watts = 0;

	assert_int_equal(meter_read(&meter, 1, &watts, &error), 0);
	assert_near(watts, 65536, 1e-6);
}

static void assert_file_fails(const char *why)
{
	AUTO_METER struct meter meter = open_meter("/proc/self/cwd/watts", false);
	struct error error;
	double watts = -1;

	assert_true(meter_read(&meter, 30 * NS_PER_SEC, &watts, &error) < 0);
	assert_contains(error.text, why);
	assert_true(watts == -1);
}

static void a_file_of_watts_must_be_sound_fresh_and_roots(void **state)
{
	static const char *const good[] = { "312.5", "\xef\xbb\xbf 312.5\r\n\r\n", "312.5 Watts\n",
					    "312.5W", "312.5 W 1734094386462336 us\n" };
	static const char *const bad[][2] = {
		{ "", "one number" },
		{ "0\n", "says 0 W" },
		{ "-5", "not a power" },
		{ "nan", "not a power" },
		{ "300 400", "one number" },
		{ "300 J 1734094386462336 us", "one number" },
		{ "300 W soon us", "one number" },
		{ "300 W 17 us 5", "one number" },
	};
	AUTO_METER struct meter meter = open_meter("/proc/self/cwd/watts", false);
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
		assert_int_equal(meter_read(&meter, 30 * NS_PER_SEC, &watts, &error), 0);
		assert_near(watts, 312.5, 1e-6);
	}
	assert_int_equal(utimensat(AT_FDCWD, "watts", long_ago, 0), 0);
	assert_file_fails("stale");
	assert_int_equal(chmod("watts", 0666), 0);
	assert_file_fails("nobody else may write");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_widest_working_meter_is_chosen),
		scratch_test(an_older_kernels_acpi_meter_is_found),
		scratch_test(sockets_are_summed_at_their_widest_meter),
		scratch_test(other_meters_are_summed_only_if_they_measure_different_things),
		scratch_test(a_part_that_is_down_at_the_start_counts_when_it_returns),
		scratch_test(crays_file_is_found_and_its_time_must_move),
		scratch_test(a_file_that_the_kernel_makes_is_never_stale),
		scratch_test(a_file_of_watts_must_be_sound_fresh_and_roots),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
