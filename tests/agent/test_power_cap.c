// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The cap in the whole agent: when it may be passed on purpose, shared cores, and the backstop. */
#include "agent/meter_checks.h"

static long ceiling_khz(unsigned cpu)
{
	return strtol(read_file(POLICIES "/policy%u/scaling_max_freq", cpu), NULL, 10);
}

/* Under 155 W, both CPUs fit at 2.4 GHz, which is 140 W. One at 3 GHz makes 160 W. */
static int seconds_over_the_cap(const char *settings)
{
	int seconds = 0;

	boot(.acpi_meter = true);
	start_agent(settings);
	run(ALICE, "name=burner", .load = 2);
	pass_seconds(20);
	assert_int_equal(ceiling_khz(0) + ceiling_khz(1), 2 * 2400000);
	for (int i = 0; i < 200; i++) {
		pass_seconds(1);
		seconds += ceiling_khz(0) + ceiling_khz(1) > 2 * 2400000;
	}
	return seconds;
}

SCENARIO(only_power_probe_passes_the_cap)
{
	assert_int_equal(seconds_over_the_cap("PowerCap=155"), 0);
	assert_in_range(seconds_over_the_cap("PowerCap=155 PowerProbe=yes"), 1, 6);
}

SCENARIO(a_member_of_a_cluster_never_probes)
{
	assert_int_equal(seconds_over_the_cap("PowerProbe=yes\n[cluster] SafeShare=155"), 0);
	assert_int_equal(
		seconds_over_the_cap("PowerCap=155 PowerProbe=yes\n[cluster] SafeShare=170"), 0);
}

SCENARIO(threads_of_a_core_get_one_ceiling)
{
	boot(.cpus = 4, .acpi_meter = true);
	for (unsigned cpu = 0; cpu < 4; cpu++) {
		AUTO_FREE char *path = xasprintf(
			"/sys/devices/system/cpu/cpu%u/topology/thread_siblings_list", cpu);

		write_file(path, cpu % 2 ? "1,3\n" : "0,2\n");
	}
	start_agent(NULL);
	run(ALICE, "name=burner", .load = 4);
	for (int watts = 290; watts > 140; watts -= 20) {
		AUTO_FREE char *settings = xasprintf("PowerCap=%d", watts);

		reload_agent(settings);
		pass_seconds(10);
		assert_int_equal(ceiling_khz(0), ceiling_khz(2));
		assert_int_equal(ceiling_khz(1), ceiling_khz(3));
		assert_true(ceiling_khz(0) + ceiling_khz(1) < 2 * 3000000);
	}
}

/* A new model, scaled to an idle node, overrates load. The packages draw all but 50 W. */
SCENARIO(the_first_backstop_leaves_room_for_all_that_fits)
{
	for (int idle_seconds = 0; idle_seconds < 3; idle_seconds++) {
		boot(.acpi_meter = true, .rapl = true);
		start_agent("PowerCap=250");
		pass_seconds(idle_seconds);
		run(ALICE, "name=burner", .load = 2);
		pass_seconds(0.5);
		for (int i = 0; i < 15; i++) {
			pass_seconds(1);
			assert_true(power_number("backstop_watts") >= 250 - 50);
		}
	}
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
