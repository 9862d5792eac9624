// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A cluster's member keeps to its share, whatever its meter does. */
#include "agent/meter_checks.h"

SCENARIO(a_safe_share_holds_after_a_stop_though_the_meter_repeats_itself)
{
	for (int ticks = 1; ticks < 120; ticks++) {
		boot(.acpi_meter = true);
		use_governor(ticks % 2 ? "performance" : "ondemand");
		meter_quirks = (struct sim_meter_quirks){ .ignores_load = true,
							  .hold_seconds = 2,
							  .claimed_seconds = 0.1 };
		spawn(ALICE, "work", .load = ticks % 3);
		pass_seconds(2);
		start_agent("SampleInterval=150ms\n[cluster] SafeShare=120");
		pass_seconds(0.15 * ticks);
		stop_agent();
		spawn(ALICE, "more", .load = 2);
		pass_seconds(1);
		assert_draws(92, 120);
	}
}

SCENARIO(a_node_that_sees_only_its_cpus_for_now_takes_no_grant)
{
	struct sim_connection *member;

	boot(.acpi_meter = true, .rapl = true);
	start_agent("[cluster] SafeShare=100");
	meter_quirks.refuses = true;
	pass_seconds(5);
	member = connect_as(CLUSTER_USER);
	assert_refused(ask_on(member, "grant watts=150"), "what it misses is unknown");
	assert_near(power_number("cap_watts"), 100, 0);
	meter_quirks.refuses = false;
	pass_seconds(5);
	ask_on(member, "grant watts=150");
	assert_near(power_number("cap_watts"), 150, 0);
}

SCENARIO(a_stop_loosens_no_quota_while_limits_only_tighten)
{
	double watts;

	boot(.acpi_meter = true, .no_cpufreq = true);
	start_agent("PowerCap=100\n[cluster] SafeShare=170");
	run(ALICE, "name=work", .load = 2);
	pass_seconds(20);
	meter_quirks.refuses = true;
	pass_seconds(5);
	ask(ROOT, "power_cap watts=0");
	pass_seconds(5);
	watts = true_watts();
	assert_draws(61, 105);
	stop_agent();
	pass_seconds(1);
	assert_draws(61, lround(watts));
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
