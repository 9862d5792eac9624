// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * GPUs inside the power cap. The node has four, which draw 50 W each at rest and 400 W flat out,
 * and take limits from 100 W. With two on each of two jobs, it draws about 1,720 W.
 */
#include "agent/meter_checks.h"
#include "agent/node/gpus.h"

#define WITH_GPUS "\n[gpus] Power=yes"
#define RAPL_MISSES_WATTS 50

static struct sim_command *low, *high;

static long limit_of(unsigned gpu)
{
	return lround((double)sim_gpus[gpu].limit_mw / 1000);
}

static size_t events_of(const char *type)
{
	return (size_t)json_get_int(json_object_get(look("totals"), "events"), type);
}

static double job_number(const char *job, const char *field)
{
	return json_get_real(look("show job=%s", job), field);
}

static void set_cap(double watts)
{
	assert_non_null(ask(ROOT, "power_cap watts=%g", watts));
}

static struct sim_command *run_on_gpus(uid_t uid, const char *options, double load)
{
	struct sim_command *job = run(uid, options, .load = load);
	json_t *uuid;
	size_t i;

	assert_non_null(job->cgroup);
	json_array_foreach(json_object_get(look("show job=%" PRIu64, job->job), "gpus"), i, uuid)
		use_gpu(job->process, json_string_value(uuid)[4] - 'a', 1000, 1);
	return job;
}

static void start_with_gpus(bool node_meter, const char *settings)
{
	boot(.acpi_meter = node_meter, .rapl = true);
	add_gpus(4);
	start_agent(settings);
	pass_seconds(3);
}

/* The job `low` has GPUs 0 and 1, and `high` has 2 and 3. */
static void start_two_jobs(bool node_meter, const char *settings)
{
	start_with_gpus(node_meter, settings);
	low = run_on_gpus(ROOT, "name=low gpus=2 priority=0", 0.5);
	high = run_on_gpus(ROOT, "name=high gpus=2 priority=5", 0.5);
	assert_string_equal(job_field("low", "gpus"), "[\"GPU-a\",\"GPU-b\"]");
	pass_seconds(8);
}

static void assert_all_put_back(void)
{
	for (unsigned gpu = 0; gpu < 4; gpu++)
		assert_int_equal(limit_of(gpu), 400);
}

static void assert_low_pays(void)
{
	assert_in_range(limit_of(0), 200, 260);
	assert_in_range(limit_of(1), 200, 260);
	assert_int_equal(limit_of(2), 400);
	assert_int_equal(limit_of(3), 400);
	assert_draws(1330, 1400);
}

static const char *other_watts(bool node_meter)
{
	return node_meter ? WITH_GPUS : "OtherWatts=50" WITH_GPUS;
}

SCENARIO(the_lowest_priority_pays_first_by_either_kind_of_meter)
{
	for (int node_meter = 0; node_meter < 2; node_meter++) {
		start_two_jobs(node_meter, other_watts(node_meter));
		assert_near(power_number("watts"), true_watts(), 1);
		assert_near(power_number("gpu_watts"), 1600, 1);
		assert_int_equal(json_get_bool(look("power"), "gpus_added"), !node_meter);
		assert_int_equal(trace_count("is limited to"), 0);

		set_cap(1400);
		pass_seconds(10);
		assert_low_pays();
		assert_true(trace_count("GPU 0, of job 1 (low) at priority 0, is limited to"));
		assert_near(json_get_real(json_array_get(json_object_get(look("power"), "gpus"), 0),
					  "limit_watts"),
			    limit_of(0), 0);

		set_cap(900);
		pass_seconds(10);
		assert_int_equal(limit_of(0), 100);
		assert_in_range(limit_of(2), 250, 330);
		assert_near(cpus_used(low->process), 0.1, 0.01);
		assert_near(cpus_used(high->process), 0.5, 0.01);
		assert_draws(860, 900);

		set_cap(0);
		pass_seconds(1);
		assert_all_put_back();
		assert_true(trace_count("GPU 0 has its own power limit back: the cap is off"));
		assert_null(blocking_call());
		assert_string_equal(warning(), "none");
		/* Nothing is left in the journal, so the stop writes nothing. */
		sim_gpus[0].limit_mw = 333000;
		assert_true(stop_agent());
		assert_int_equal(limit_of(0), 333);
	}
}

SCENARIO(watts_move_from_the_gpus_of_a_low_job_to_the_cpus_of_a_high_one)
{
	long before;

	start_with_gpus(true, "PowerCap=800" WITH_GPUS);
	low = run_on_gpus(ROOT, "name=low gpus=2 priority=0", 0);
	pass_seconds(20);
	before = limit_of(0);
	assert_in_range(before, 290, 320);
	set_cap(0);
	high = run(ROOT, "name=high priority=5", .load = 2);
	set_cap(800);
	pass_seconds(20);
	assert_string_equal(read_file(POLICIES "/policy0/scaling_max_freq"), "3000000");
	assert_near(cpus_used(high->process), 2, 0);
	assert_in_range(limit_of(0), before - 75, before - 40);
	assert_draws(770, 800);
}

SCENARIO(idle_gpus_share_the_room_and_get_their_watts_when_they_wake)
{
	start_with_gpus(false, "OtherWatts=50 PowerCap=900" WITH_GPUS);
	pass_seconds(5);
	assert_in_range(limit_of(0) + limit_of(1) + limit_of(2) + limit_of(3), 600, 900 - 60);
	assert_true(trace_count("GPU 3, which is idle, is limited to"));
	low = run_on_gpus(ROOT, "name=all gpus=4", 0);
	assert_draws(600, 900);
	finish(low, 0);
	pass_seconds(10);
	high = run_on_gpus(ROOT, "name=one gpus=1", 0);
	pass_seconds(4);
	assert_near(sim_gpu_watts(), 400 + 3 * 50, 0);
}

SCENARIO(a_gpu_that_no_job_has_goes_first)
{
	start_with_gpus(true, WITH_GPUS);
	low = run_on_gpus(ROOT, "name=low gpus=2", 0.5);
	use_gpu(spawn(BOB, "stray"), 3, 1000, 1);
	pass_seconds(8);
	set_cap(1200);
	pass_seconds(10);
	assert_int_equal(limit_of(0), 400);
	assert_in_range(limit_of(3), 200, 270);
	assert_draws(1150, 1200);
}

SCENARIO(a_gpu_has_the_priority_of_the_highest_job_that_uses_it)
{
	start_two_jobs(true, WITH_GPUS);
	use_gpu(high->process, 1, 1000, 0.1);
	pass_seconds(2);
	set_cap(1550);
	pass_seconds(10);
	assert_in_range(limit_of(0), 150, 260);
	assert_int_equal(limit_of(1), 400);
}

SCENARIO(below_the_least_limits_only_freezing_helps)
{
	start_two_jobs(true, WITH_GPUS);
	set_cap(430);
	pass_seconds(15);
	assert_int_equal(limit_of(3), 100);
	assert_false(is_frozen(low->process));
	assert_false(json_get_bool(look("power"), "reachable"));
	reload_agent("PowerFreeze=yes" WITH_GPUS);
	pass_seconds(15);
	for (int i = 0; i < 30; i++) {
		pass_seconds(1);
		assert_true(is_frozen(low->process));
		assert_false(is_frozen(high->process));
		assert_draws(380, 430);
	}
	set_cap(1400);
	pass_seconds(15);
	assert_low_pays();
}

SCENARIO(the_limit_that_was_there_is_never_passed_and_is_put_back)
{
	start_two_jobs(true, WITH_GPUS);
	sim_gpus[0].limit_mw = sim_gpus[2].limit_mw = 300000;
	pass_seconds(2);
	set_cap(700);
	pass_seconds(10);
	assert_in_range(limit_of(2), 100, 290);
	set_cap(1500);
	pass_seconds(10);
	assert_int_equal(limit_of(2), 300);
	set_cap(700);
	pass_seconds(10);
	assert_true(stop_agent());
	assert_int_equal(limit_of(0), 300);
	assert_int_equal(limit_of(1), 400);
	assert_int_equal(limit_of(2), 300);
}

SCENARIO(a_limit_that_something_else_changes_is_repaired)
{
	start_two_jobs(true, WITH_GPUS);
	set_cap(900);
	pass_seconds(10);
	sim_gpus[0].limit_mw = 400000;
	pass_seconds(1.5);
	assert_int_equal(limit_of(0), 100);
	assert_true(
		trace_count("has set the power limit of GPU 0 to 400 W; the cap sets it again"));
	pass_seconds(5);
	assert_draws(850, 900);
	assert_string_equal(warning(), "none");
}

SCENARIO(a_gpu_whose_limit_cannot_be_set_is_paid_for_by_the_rest)
{
	start_two_jobs(true, WITH_GPUS);
	sim_gpus[0].refuses_limits = true;
	set_cap(1400);
	pass_seconds(4);
	for (int i = 0; i < 100; i++) {
		pass_seconds(1);
		assert_draws(1300, 1400);
	}
	assert_contains(warning(), "the power limit of GPU 0 cannot be set: the driver refuses");
	assert_int_equal(events_of("error"), 1);
	sim_gpus[0].refuses_limits = false;
	pass_seconds(75);
	assert_low_pays();
	assert_string_equal(warning(), "none");
}

SCENARIO(vendors_none_puts_the_limits_back_and_lets_go_of_the_driver)
{
	for (unsigned restarts = 0; restarts < 2; restarts++) {
		start_two_jobs(true, "PowerCap=1400" WITH_GPUS);
		pass_seconds(10);
		assert_low_pays();
		if (restarts)
			stop_agent_for_handover();
		(restarts ? start_agent : reload_agent)("[gpus] Vendors=none");
		pass_seconds(15);
		assert_int_equal(limit_of(0), 400);
		assert_null(helper_process("ballast-gpu"));
	}
}

SCENARIO(a_helper_that_hangs_at_a_write_stalls_nothing)
{
	start_two_jobs(true, "PowerFreeze=yes" WITH_GPUS);
	gpu_faults.hangs_at = "set_limits";
	set_cap(1400);
	pass_seconds(8);
	assert_draws(900, 1400);
	assert_null(blocking_call());
	gpu_faults.hangs_at = NULL;
	pass_seconds(30);
	assert_low_pays();
}

SCENARIO(a_lost_gpu_counts_at_its_limit_where_no_meter_sees_it)
{
	start_two_jobs(false, other_watts(false));
	set_cap(1400);
	pass_seconds(10);
	sim_gpus[3].lost = true;
	pass_seconds(10);
	assert_low_pays();
	assert_near(power_number("watts"), true_watts(), 5);
	assert_modelled(true);
	sim_gpus[3].lost = false;
	pass_seconds(3);
	assert_modelled(false);
}

SCENARIO(no_limit_is_raised_while_the_gpus_cannot_be_read)
{
	for (int node_meter = 0; node_meter < 2; node_meter++) {
		long before;

		start_two_jobs(node_meter, other_watts(node_meter));
		set_cap(1400);
		pass_seconds(10);
		gpu_faults.hangs_at = "read";
		pass_seconds(6);
		before = limit_of(0);
		set_cap(3000);
		pass_seconds(20);
		assert_in_range(limit_of(0), 200, before);
		assert_near(power_number("watts"), true_watts(), 5);
		set_cap(1200);
		pass_seconds(10);
		assert_draws(500, 1200);
		gpu_faults.hangs_at = NULL;
		set_cap(1400);
		pass_seconds(40);
		assert_low_pays();
	}
}

SCENARIO(watts_are_unknown_if_neither_a_meter_nor_a_sensor_has_ever_seen_the_gpus)
{
	boot(.rapl = true);
	add_gpus(4);
	gpu_faults.trouble = "the driver and its library do not match";
	start_agent("OtherWatts=50\n[cluster] SafeShare=900" WITH_GPUS);
	pass_seconds(5);
	assert_true(isnan(power_number("watts")));
	assert_contains(text_of(look("power"), "trouble"), "do not match");
	assert_refused(ask(CLUSTER_USER, "grant watts=1500"), "the GPUs' watts are unknown");
	gpu_faults.trouble = NULL;
	pass_seconds(20);
	assert_near(power_number("watts"), true_watts(), 1);
}

SCENARIO(limits_outlast_a_crash_and_a_handover)
{
	for (int crash = 0; crash < 4; crash++) {
		start_two_jobs(crash / 2, other_watts(crash / 2));
		set_cap(1400);
		pass_seconds(10);
		(crash % 2 ? kill_agent : stop_agent_for_handover)();
		pass_seconds(5);
		assert_low_pays();
		start_agent(NULL);
		for (int i = 0; i < 40; i++) {
			pass_seconds(0.5);
			assert_draws(1200, 1400);
			assert_int_equal(limit_of(2), 400);
		}
		assert_low_pays();
		assert_true(stop_agent());
		assert_all_put_back();
	}
}

SCENARIO(a_crash_at_any_point_loses_no_original_limit)
{
	for (unsigned nth = 1; nth < 25; nth++) {
		start_two_jobs(true, WITH_GPUS);
		crash_after_effect(nth);
		ask(ROOT, "power_cap watts=900");
		pass_seconds(2);
		if (agent_is_running())
			kill_agent();
		crash_after_effect(0);
		start_agent("");
		pass_seconds(3);
		assert_all_put_back();
	}
}

SCENARIO(switching_power_off_puts_the_limits_back)
{
	start_two_jobs(false, WITH_GPUS);
	set_cap(900);
	pass_seconds(10);
	reload_agent("");
	pass_seconds(3);
	assert_all_put_back();
	assert_near(power_number("watts"), true_watts() - sim_gpu_watts() - RAPL_MISSES_WATTS, 1);
}

SCENARIO(gpus_that_are_no_longer_looked_for_get_their_limits_back)
{
	start_two_jobs(true, WITH_GPUS);
	set_cap(900);
	pass_seconds(10);
	reload_agent(WITH_GPUS " Vendors=none");
	pass_seconds(3);
	assert_all_put_back();
}

SCENARIO(no_write_lands_after_a_stop)
{
	for (int steps = 0; steps < 8; steps++) {
		start_two_jobs(true, WITH_GPUS);
		set_cap(1400);
		pass_seconds(0.1 * steps);
		gpu_faults.hangs_at = steps % 2 ? "set_limits" : NULL;
		set_cap(1300);
		gpu_faults.hangs_at = NULL;
		assert_true(stop_agent());
		pass_seconds(30);
		assert_all_put_back();
	}
}

SCENARIO(without_the_setting_nothing_is_written_and_one_event_says_so)
{
	start_two_jobs(true, "");
	set_cap(3000);
	pass_seconds(10);
	assert_int_equal(events_of("power_gpu"), 0);
	set_cap(1690);
	pass_seconds(60);
	assert_int_equal(trace_count("is limited to"), 0);
	assert_int_equal(events_of("power_gpu"), 1);
	assert_true(
		trace_count("the GPUs draw 1600 W of it; with [gpus] Power=yes it would lower"));
	assert_null(json_object_get(look("power"), "gpus"));
	assert_true(job_number("low", "energy_joules") <
		    job_number("low", "gpu_energy_joules") / 2);
}

SCENARIO(an_observer_writes_no_limit)
{
	boot(.acpi_meter = true);
	add_gpus(4);
	use_gpu(spawn(BOB, "stray"), 3, 1000, 1);
	start_observer("PowerCap=400" WITH_GPUS);
	pass_seconds(20);
	assert_true(trace_count("if enforcing: GPU 3, which no job has, is limited to"));
	assert_all_put_back();
}

SCENARIO(energy_includes_the_gpus_and_adds_up)
{
	for (int node_meter = 0; node_meter < 2; node_meter++) {
		double before, gpu_joules, jobs_joules = 0;

		start_two_jobs(node_meter, other_watts(node_meter));
		before = power_number("energy_joules");
		pass_seconds(100);
		assert_near(power_number("energy_joules") - before, 100 * true_watts(), 100);
		assert_near(power_number("idle_watts"), 60, 25);
		assert_near(power_number("jobs_watts"), true_watts() - 60, 25);
		set_cap(1400);
		pass_seconds(20.5);
		finish(low, 0);
		finish(high, 0);
		pass_seconds(5);
		for (int i = 0; i < 2; i++) {
			const char *job = i ? "low" : "high";

			gpu_joules = job_number(job, "gpu_energy_joules");
			assert_in_range(lround(gpu_joules), 90000, 105000);
			assert_in_range(lround(job_number(job, "energy_joules") - gpu_joules), 2500,
					5000);
			jobs_joules += job_number(job, "energy_joules");
		}
		assert_near(power_number("jobs_joules"), jobs_joules, 1);
		assert_near(power_number("idle_joules") + power_number("system_joules") +
				    jobs_joules,
			    power_number("energy_joules"), 1);
	}
}

SCENARIO(a_restart_charges_no_gpu_energy_twice)
{
	start_two_jobs(false, other_watts(false));
	pass_seconds(100);
	stop_agent_for_handover();
	pass_seconds(10);
	start_agent(NULL);
	pass_seconds(10);
	assert_in_range(
		lround(job_number("low", "energy_joules") - job_number("low", "gpu_energy_joules")),
		2500, 5000);
}

/* The node idles at 260 W, and a GPU at its least limit adds 50 W. */
SCENARIO(admission_counts_the_gpus_that_a_job_asks_for)
{
	struct sim_command *big, *small;

	start_with_gpus(false, "OtherWatts=50 PowerCap=400" WITH_GPUS);
	pass_seconds(5);
	big = run(ALICE, "name=big gpus=4");
	pass_seconds(5);
	assert_null(big->cgroup);
	assert_contains(job_field("big", "reason"), "waits for power");
	small = run(ROOT, "name=small gpus=1 priority=1");
	pass_seconds(2);
	assert_non_null(small->cgroup);
	finish(small, 0);
	assert_null(big->cgroup);
	set_cap(600);
	pass_seconds(3);
	assert_non_null(big->cgroup);
}

SCENARIO(the_floor_and_the_demand_include_the_gpus)
{
	const json_t *demand;

	start_two_jobs(false, other_watts(false));
	set_cap(1400);
	pass_seconds(20);
	assert_near(power_number("floor_watts"), 4 * 100 + 65, 25);
	assert_near(power_number("max_watts"), 4 * 400 + 180, 50);
	demand = json_object_get(look("power"), "demand");
	assert_int_equal(json_array_size(demand), 2);
	for (size_t i = 0; i < 2; i++)
		assert_near(json_get_real(json_array_get(demand, i), "watts"), 2 * 300 + 25, 30);
}

SCENARIO(a_member_that_stops_leaves_limits_that_hold_its_safe_share)
{
	struct sim_connection *member;
	struct sim_process *burner;

	start_with_gpus(true, "[cluster] SafeShare=1000" WITH_GPUS);
	member = connect_as(CLUSTER_USER);
	ask_on(member, "grant watts=3000");
	low = run_on_gpus(ROOT, "name=low gpus=2", 1);
	pass_seconds(5);
	assert_all_put_back();
	assert_true(stop_agent());
	burner = spawn(BOB, "burner", .load = 2);
	use_gpu(burner, 2, 1000, 1);
	use_gpu(burner, 3, 1000, 1);
	pass_seconds(5);
	assert_draws(800, 1000);
	start_agent("");
	pass_seconds(3);
	assert_all_put_back();
}

/* Were the GPUs' watts in the difference, it would stand still as they moved. */
SCENARIO(rapl_stands_in_with_the_gpus_added)
{
	start_two_jobs(true, WITH_GPUS);
	for (int i = 0; i < 12; i++) {
		use_gpu(low->process, 0, 1000, i % 2);
		hold_load(high, 0.5 * (i % 3), 8);
	}
	assert_int_equal(meter_events(), 0);
	assert_near(json_get_real(meter_entry(1), "difference_watts"), RAPL_MISSES_WATTS, 10);
	meter_quirks.dead = true;
	set_cap(1400);
	pass_seconds(25);
	assert_fault(0, "stuck");
	assert_power("source", "rapl");
	assert_near(power_number("watts"), true_watts(), 10);
	assert_low_pays();
}

SCENARIO(a_meter_of_the_node_that_misses_the_gpus_is_named)
{
	boot(.acpi_meter = true);
	add_gpus(4);
	start_agent(WITH_GPUS);
	pass_seconds(3);
	run_on_gpus(ROOT, "name=all gpus=4", 1);
	pass_seconds(20);
	assert_string_equal(warning(), "none");
	meter_quirks.gain = 0.1;
	pass_seconds(15);
	assert_contains(warning(), "the ACPI power meter reads less than the GPUs alone");
}

SCENARIO(a_difference_with_the_gpus_in_it_is_not_recalled)
{
	start_two_jobs(true, "");
	for (int i = 0; i < 12; i++)
		hold_load(high, 0.5 * (i % 3), 8);
	assert_near(json_get_real(meter_entry(1), "difference_watts"), 1600 + RAPL_MISSES_WATTS,
		    20);
	stop_agent_for_handover();
	meter_quirks.refuses = true;
	start_agent(WITH_GPUS);
	pass_seconds(10);
	assert_true(isnan(power_number("watts")));
}

SCENARIO(the_backstop_does_not_charge_the_cpus_for_a_burst_of_the_gpus)
{
	start_with_gpus(true, WITH_GPUS);
	high = run(ROOT, "name=high priority=5", .load = 2);
	low = run_on_gpus(ROOT, "name=low gpus=4", 0);
	pass_seconds(20);
	set_cap(1200);
	pass_seconds(3);
	for (int i = 0; i < 40; i++) {
		for (unsigned gpu = 0; gpu < 4; gpu++)
			use_gpu(low->process, gpu, 1000, i / 4 % 2 ? 1 : 0.1);
		pass_seconds(1);
		assert_true(power_number("backstop_watts") >= 180 - RAPL_MISSES_WATTS);
	}
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
