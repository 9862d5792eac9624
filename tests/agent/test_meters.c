// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Meters that lie, and what the cap then steers by. */
#include "agent/meter_checks.h"

#define LAYOUT "PowerLayout=/etc/ballast/power.conf"

static void put_layout(void)
{
	write_file("/etc/ballast/power.conf",
		   "Entity=node1 Type=Node DownWatts=5 PowerSaveWatts=5 Enclosed=core[0-1] "
		   "NumFreqChoices=4 "
		   "Cpufreq1=1200000 Cpufreq2=1800000 Cpufreq3=2400000 Cpufreq4=3000000\n"
		   "Entity=core[0-1] Type=Core IdleCoreWatts=30 MaxCoreWatts=90 Cpufreq1Watts=46 "
		   "Cpufreq2Watts=56 Cpufreq3Watts=70 Cpufreq4Watts=90\n");
}

SCENARIO(rapl_stands_in_for_a_dead_meter_and_the_cap_covers_as_much)
{
	struct sim_command *job;

	boot(.acpi_meter = true, .rapl = true);
	job = start_and_learn("PowerBackstop=no");
	assert_near(json_get_real(meter_entry(1), "difference_watts"), 50, 1);
	meter_quirks.dead = true;
	ask(ROOT, "power_cap watts=145");
	hold_load(job, 2, 4);
	assert_draws(112, 145);
	pass_seconds(10);
	assert_fault(0, "stuck");
	assert_power("source", "rapl");
	assert_power("scope", "node");
	assert_modelled(true);
	assert_near(power_number("watts"), true_watts(), 1);
	assert_contains(warning(), "is stuck: it stays at 60 W");
	assert_contains(warning(), "RAPL steers, with 50 W added");
	assert_job("work", "energy_modelled", "true");
	assert_true(power_number("modelled_joules") > 0);
	ask(ROOT, "power_cap watts=250");
	pass_seconds(3);
	assert_draws(180, 180);
}

static void hold_frequency(const char *khz, double seconds)
{
	write_file(POLICIES "/policy0/scaling_max_freq", khz);
	write_file(POLICIES "/policy1/scaling_max_freq", khz);
	pass_seconds(seconds);
}

/* From 1.2 GHz to 3 GHz, by one reading at each frequency of the path. */
static void die_on_the_way(const char *const *path, size_t last_reading, bool rapl)
{
	boot(.acpi_meter = true, .rapl = rapl);
	use_governor("performance");
	set_load(start_and_learn("PowerBackstop=no")->process, 2);
	hold_frequency("1200000", 8);
	for (size_t i = 0; path[i]; i++) {
		meter_quirks.dead = i >= last_reading;
		hold_frequency(path[i], 1);
	}
	meter_quirks.dead = true;
	hold_frequency("3000000", 15);
	if (!streq(text_of(meter_entry(0), "fault"), "stuck"))
		fail_msg("dead after reading %zu of a path by %s, it goes unnoticed", last_reading,
			 path[0]);
	assert_power("source", rapl ? "rapl" : "acpi");
}

SCENARIO(a_meter_that_dies_while_the_frequency_changes_is_noticed)
{
	static const char *const paths[][5] = {
		{ "2400000", "1200000" },
		{ "2400000", "1200000", "1800000", "2400000" },
		{ "1800000", "2400000" },
		{ "2400000" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		for (size_t last = 0; last == 0 || paths[i][last - 1]; last++) {
			die_on_the_way(paths[i], last, true);
			die_on_the_way(paths[i], last, false);
		}
}

SCENARIO(a_dead_meter_with_no_difference_learned_only_tightens)
{
	boot(.acpi_meter = true, .rapl = true);
	meter_quirks.dead = true;
	start_agent("PowerCap=145 PowerBackstop=no");
	run(ALICE, "name=work", .load = 2);
	pass_seconds(15);
	assert_fault(0, "stuck");
	assert_contains(warning(), "limits only tighten");
	assert_true(isnan(power_number("watts")));
	assert_draws(92, 145);
	ask(ROOT, "power_cap watts=250");
	pass_seconds(30);
	assert_draws(92, 145);
	ask(ROOT, "power_cap watts=100");
	pass_seconds(5);
	assert_draws(61, 100);
	assert_true(power_number("unmetered_seconds") > 35);
}

SCENARIO(the_model_stands_in_for_a_dead_meter)
{
	struct sim_command *job;

	boot(.acpi_meter = true);
	put_layout();
	meter_quirks.gpu_watts = 30;
	job = start_and_learn("PowerCap=250 " LAYOUT);
	meter_quirks.dead = true;
	hold_load(job, 2, 15);
	assert_power("source", "model");
	assert_near(power_number("watts"), 210, 2);
	ask(ROOT, "power_cap watts=150");
	pass_seconds(5);
	assert_draws(122, 150);
}

SCENARIO(a_meter_that_dies_alone_is_noticed_by_load_or_by_frequency)
{
	struct sim_command *job;

	boot(.acpi_meter = true);
	use_governor("performance");
	job = start_and_learn("");
	meter_quirks.dead = true;
	hold_load(job, 2, 15);
	assert_fault(0, "stuck");
	assert_contains(warning(), "no limit is loosened");
	assert_contains(text_of(look("power"), "trouble"), "is stuck");
	assert_refused(ask(ROOT, "power_calibrate khz=1200000"), "is stuck");

	boot(.acpi_meter = true);
	spawn(ALICE, "work", .load = 2);
	pass_seconds(5);
	meter_quirks.dead = true;
	start_agent("PowerCap=120");
	pass_seconds(60);
	assert_fault(0, "stuck");
	assert_draws(92, 120);
	meter_quirks.dead = false;
	pass_seconds(2);
	assert_fault(0, "none");
	assert_string_equal(warning(), "none");
}

SCENARIO(a_meter_that_comes_and_goes_is_taken_back_ever_later)
{
	struct sim_command *job;

	boot(.acpi_meter = true, .rapl = true);
	job = start_and_learn("");
	set_load(job->process, 1);
	for (int i = 0; i < 60; i++) {
		meter_quirks.refuses = true;
		pass_seconds(5);
		assert_power("source", "rapl");
		meter_quirks.refuses = false;
		pass_seconds(15);
	}
	assert_int_equal(meter_events(), 3);
	assert_true(power_number("unmetered_seconds") == 0);
	pass_seconds(10);
	assert_power("source", "acpi");
	assert_modelled(false);
	assert_string_equal(warning(), "none");
}

SCENARIO(a_meter_that_never_worked_leaves_rapl_as_it_is_until_it_does)
{
	boot(.acpi_meter = true, .rapl = true);
	meter_quirks.refuses = true;
	start_agent("");
	pass_seconds(20);
	assert_power("scope", "cpu");
	assert_modelled(false);
	assert_fault(0, "failed");
	assert_string_equal(warning(), "none");
	assert_int_equal(meter_events(), 0);
	meter_quirks.refuses = false;
	pass_seconds(15);
	assert_power("scope", "node");
	assert_near(power_number("watts"), 60, 0.1);
}

SCENARIO(rapl_stands_in_for_a_meter_that_hangs)
{
	struct sim_command *job;

	/* Frequencies are read by threads too, and would hang with it. */
	boot(.acpi_meter = true, .rapl = true, .no_cpufreq = true);
	job = start_and_learn("PowerCap=145 PowerBackstop=no");
	faults.thread_delay_ns = 100 * NS_PER_SEC;
	spawn(ALICE, "outside", .load = 1);
	hold_load(job, 1, 8);
	assert_draws(121, 145);
	pass_seconds(30);
	assert_fault(0, "failed");
	assert_contains(warning(), "it does not answer");
	faults.thread_delay_ns = 0;
	pass_seconds(80);
	assert_power("source", "acpi");
}

SCENARIO(rapl_steers_beside_a_slow_meter_which_corrects_it)
{
	for (int hold_seconds = 0; hold_seconds <= 300; hold_seconds += 300) {
		boot(.acpi_meter = true, .rapl = true);
		meter_quirks = (struct sim_meter_quirks){ .mean_seconds = 300,
							  .claimed_seconds = 300,
							  .hold_seconds = hold_seconds };
		start_agent("PowerCap=145 PowerBackstop=no");
		pass_seconds(20);
		run(ALICE, "name=work", .load = 2);
		pass_seconds(3);
		assert_draws(112, 145);
		assert_fault(0, "slow");
		assert_power("source", "rapl");
		assert_modelled(true);
		assert_contains(text_of(look("power"), "meter_note"), "it averages over 5m");
		assert_string_equal(warning(), "none");
		for (int i = 0; i < 40; i++) {
			pass_seconds(10);
			assert_near(power_number("watts"), true_watts(), 3);
		}
		meter_quirks.gpu_watts = 25;
		pass_seconds(650);
		assert_near(power_number("added_watts"), 75, 3);
		assert_draws(117, 145);
		assert_int_equal(meter_events(), 1);
	}
}

SCENARIO(a_slow_meter_that_claims_to_be_fast_is_found_out)
{
	static const struct sim_meter_quirks kinds[] = {
		{ .mean_seconds = 300, .noise = 0.002 },
		{ .mean_seconds = 40 },
		{ .hold_seconds = 45, .noise = 0.01 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct sim_command *job;
		size_t events;

		boot(.acpi_meter = true, .rapl = true);
		meter_quirks = kinds[i];
		start_agent("");
		job = run(ALICE, "name=work");
		for (int step = 0; step < 8; step++)
			hold_load(job, step % 2 * 2, 100);
		assert_fault(0, "slow");
		events = meter_events();
		for (int step = 0; step < 30; step++) {
			hold_load(job, step % 2 * 2, 107);
			assert_power("source", "rapl");
		}
		assert_near(power_number("watts"), true_watts(), 15);
		assert_int_equal(meter_events(), events);
	}
}

SCENARIO(a_slow_meter_alone_is_used_and_warned_about)
{
	boot(.acpi_meter = true);
	meter_quirks = (struct sim_meter_quirks){ .mean_seconds = 300, .claimed_seconds = 300 };
	start_agent("");
	pass_seconds(700);
	assert_contains(warning(), "the cap is as slow");
	assert_near(power_number("readings"), 3, 0);
}

SCENARIO(an_implausible_meter_is_replaced)
{
	static const double lies[] = { 1, 40, 65535 };

	for (size_t i = 0; i < ARRAY_SIZE(lies); i++) {
		struct sim_command *job;

		boot(.acpi_meter = true, .rapl = true);
		job = start_and_learn("PowerCap=145 PowerBackstop=no");
		hold_load(job, 2, 10);
		meter_quirks.says_watts = lies[i];
		for (int second = 0; second < 20; second++) {
			pass_seconds(1);
			assert_draws(112, 145);
		}
		assert_fault(0, "implausible");
		assert_near(power_number("watts"), true_watts(), 2);
	}
}

static void visit_three_levels(struct sim_command *job)
{
	hold_load(job, 0, 10);
	hold_load(job, 1, 10);
	hold_load(job, 2, 10);
}

SCENARIO(a_meter_that_begins_to_read_double_is_replaced)
{
	struct sim_command *job;

	boot(.acpi_meter = true, .rapl = true);
	job = start_and_learn("");
	meter_quirks.gain = 2;
	visit_three_levels(job);
	assert_fault(0, "doubled");
	assert_power("source", "rapl");
	assert_near(power_number("watts"), 180, 2);
	meter_quirks.gain = 1;
	pass_seconds(20);
	assert_power("source", "acpi");
}

SCENARIO(a_meter_that_always_read_double_is_marked_unless_the_layout_knows_better)
{
	for (int layout = 0; layout <= 1; layout++) {
		boot(.acpi_meter = true, .rapl = true);
		put_layout();
		meter_quirks.gain = 2;
		start_agent(layout ? LAYOUT : "");
		visit_three_levels(run(ALICE, "name=work"));
		assert_fault(0, "doubled");
		assert_power("source", layout ? "model" : "acpi");
		assert_modelled(true);
		assert_near(power_number("watts"), layout ? 180 : 360, 2);
	}
}

SCENARIO(the_layout_tells_a_doubled_rapl_from_a_low_meter)
{
	boot(.acpi_meter = true, .rapl = true);
	put_layout();
	meter_quirks.rapl_gain = 2;
	start_agent(LAYOUT);
	run(ALICE, "name=work", .load = 2);
	pass_seconds(30);
	assert_fault(0, "none");
	assert_fault(1, "doubled");
	assert_near(power_number("watts"), 180, 0.1);
}

SCENARIO(a_named_meter_is_judged_but_never_replaced)
{
	struct sim_command *job;

	boot(.acpi_meter = true, .rapl = true);
	job = start_and_learn("PowerMeter=acpi");
	hold_load(job, 2, 8);
	meter_quirks.gain = 0.5;
	pass_seconds(15);
	assert_contains(warning(), "is implausible: it says 90 W, less than the 130 W");
	assert_near(power_number("watts"), 90, 0.1);
	assert_modelled(true);
	meter_quirks.dead = true;
	hold_load(job, 0, 20);
	assert_contains(warning(), "is stuck");
	assert_power("source", "acpi");
	assert_true(isnan(power_number("watts")));
}

SCENARIO(honest_meters_raise_no_alarm)
{
	static const struct sim_meter_quirks kinds[] = {
		{},
		{ .noise = 0.03, .step_watts = 1 },
		{ .step_watts = 10 },
		{ .step_watts = 25 },
		{ .hold_seconds = 2 },
		{ .mean_seconds = 2, .claimed_seconds = 2 },
		{ .gain = 1.3 },
		{ .ignores_load = true },
	};

	for (unsigned seed = 0; seed < 6 * ARRAY_SIZE(kinds); seed++) {
		const struct sim_meter_quirks *kind = &kinds[seed % ARRAY_SIZE(kinds)];
		unsigned variant = seed / ARRAY_SIZE(kinds);
		struct random random = { seed };
		struct sim_command *job;

		boot(.acpi_meter = true, .rapl = variant % 2 && !kind->ignores_load);
		put_layout();
		meter_quirks = *kind;
		use_governor(random_next(&random) % 2 ? "performance" : "ondemand");
		start_agent(variant % 3 == 1 ? LAYOUT : "");
		job = run(ALICE, "name=work");
		for (int step = 0; step < 40; step++) {
			int event = (int)random_between(&random, 0, 7);

			if (event == 0)
				ask(ROOT, "power_cap watts=%d",
				    (int)random_between(&random, 0, 1) *
					    (90 + (int)random_between(&random, 0, 199)));
			else if (event == 1 && variant >= 3)
				meter_quirks.gpu_watts = (int)random_between(&random, 0, 199);
			else
				set_load(job->process, (int)random_between(&random, 0, 8) / 4.0);
			pass_seconds(1 + (int)random_between(&random, 0, 59));
		}
		if (meter_events() > 0)
			fail_msg("seed %u raises an alarm", seed);
	}
}

SCENARIO(rapl_is_read_before_it_wraps_however_slow_the_meter)
{
	boot(.acpi_meter = true, .rapl = true);
	write_file(RAPL_ZONE "/max_energy_range_uj", "65532610987");
	meter_quirks = (struct sim_meter_quirks){ .mean_seconds = 300, .claimed_seconds = 300 };
	start_agent("PowerMeter=acpi PowerCap=250");
	pass_seconds(1050);
	spawn(ALICE, "work", .load = 2);
	pass_seconds(200);
	assert_fault(1, "none");
	/* The mean of the whole interval, half of which was idle. */
	assert_near(json_get_real(meter_entry(1), "watts"), 70, 3);
	assert_true(power_number("backstop_watts") > 0);
}

SCENARIO(a_calibration_takes_no_modelled_watts)
{
	struct sim_command *job;

	boot(.acpi_meter = true, .rapl = true);
	meter_quirks = (struct sim_meter_quirks){ .mean_seconds = 300, .claimed_seconds = 300 };
	start_agent("");
	pass_seconds(5);
	assert_refused(ask(ROOT, "power_calibrate khz=1200000"), "name a meter in PowerMeter=");

	/* Before any verdict, RAPL fills a gap. */
	boot(.acpi_meter = true, .rapl = true);
	job = start_and_learn("");
	finish(job, 0);
	pass_seconds(5);
	assert_near(json_get_real(ask(ROOT, "power_calibrate"), "watts"), 60, 1);
	meter_quirks.refuses = true;
	pass_seconds(1);
	assert_modelled(true);
	assert_true(json_is_null(json_object_get(ask(ROOT, "power_calibrate"), "watts")));
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
