// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What an agent knows of the meters from the one before it. */
#include "agent/meter_checks.h"

SCENARIO(a_restart_forgets_neither_the_difference_nor_the_verdict)
{
	for (int refuses = 0; refuses <= 1; refuses++) {
		struct sim_command *job;

		boot(.acpi_meter = true, .rapl = true);
		job = start_and_learn("PowerCap=145 PowerBackstop=no");
		meter_quirks = (struct sim_meter_quirks){ .dead = true, .refuses = refuses };
		hold_load(job, 2, 15);
		kill_agent();
		start_agent(NULL);
		for (int i = 0; i < 20; i++) {
			pass_seconds(1);
			assert_draws(92, 145);
		}
		assert_power("source", "rapl");
		assert_power("scope", "node");
		assert_near(power_number("watts"), true_watts(), 2);
	}
}

SCENARIO(rapl_stands_in_for_a_meter_that_is_gone_after_a_restart)
{
	boot(.acpi_meter = true, .rapl = true);
	start_and_learn("");
	stop_agent();
	write_file(ACPI_METER "/name", NULL);
	start_agent(NULL);
	assert_near(power_number("watts"), 60, 1);
	assert_modelled(true);
	pass_seconds(5);
	assert_contains(warning(), "it is gone");
	write_file(ACPI_METER "/name", "power_meter");
	reload_agent("");
	pass_seconds(2);
	assert_power("source", "acpi");
	assert_string_equal(warning(), "none");
}

SCENARIO(a_damaged_store_of_differences_is_ignored)
{
	static const char *const texts[] = {
		"{",
		"[]",
		"{\"version\":2,\"primary\":\"x\",\"differences_watts\":{\"RAPL\":9}}",
		"{\"version\":1,\"primary\":7,\"differences_watts\":3}",
		("{\"version\":1,\"primary\":\"the ACPI power "
		 "meter\",\"differences_watts\":{\"RAPL\":1e99}}"),
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		boot(.acpi_meter = true, .rapl = true);
		write_file("/var/lib/ballast/power-meters.json", texts[i]);
		start_agent("");
		assert_power("source", "acpi");
		assert_true(isnan(json_get_real(meter_entry(1), "difference_watts")));
	}
}

SCENARIO(a_parts_meter_does_not_take_over_after_a_restart)
{
	boot(.acpi_meter = true, .rapl = true);
	write_file(ACPI_METER "/name", NULL);
	for (int i = 1; i <= 2; i++) {
		static const char *const files[] = { "name", "power1_oem_info", "power1_average" };
		const char *values[] = { "power_meter", i == 1 ? "riser" : "system",
					 i == 1 ? "30000000" : "300000000" };

		for (size_t k = 0; k < ARRAY_SIZE(files); k++) {
			AUTO_FREE char *path =
				xasprintf("/sys/class/hwmon/hwmon%d/%s", i, files[k]);

			write_file(path, values[k]);
		}
	}
	start_agent("");
	pass_seconds(5);
	stop_agent();
	write_file("/sys/class/hwmon/hwmon2/power1_average", "0");
	start_agent(NULL);
	pass_seconds(5);
	assert_true(isnan(power_number("watts")));
	assert_contains(warning(), "limits only tighten");
	write_file("/sys/class/hwmon/hwmon2/power1_average", "300000000");
	pass_seconds(5);
	assert_near(power_number("watts"), 300, 0.1);
}

SCENARIO(a_meter_that_is_gone_with_no_difference_learned_is_not_forgotten)
{
	boot(.acpi_meter = true, .rapl = true);
	start_agent("PowerCap=100 PowerBackstop=no");
	stop_agent();
	write_file(ACPI_METER "/name", NULL);
	start_agent(NULL);
	run(ALICE, "name=work", .load = 2);
	pass_seconds(15);
	assert_power("scope", "node");
	assert_contains(warning(), "limits only tighten");
	assert_contains(warning(), "accept the change");
	ask(ROOT, "power_cap watts=250");
	pass_seconds(10);
	assert_draws(61, 150);
	reload_agent("PowerMeter=rapl");
	pass_seconds(10);
	assert_power("scope", "cpu");
	assert_string_equal(warning(), "none");
	assert_draws(180, 180);
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
