// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Limits on frequency that are not the agent's: the firmware's, an administrator's, and turbo. */

#include "agent/node/cpus.h"
#include "agent/scenario.h"

#define MIN_FREQ POLICIES "/policy1/scaling_min_freq"
#define MAX_FREQ POLICIES "/policy1/scaling_max_freq"
#define BLAME "another program"

enum taker {
	GOVERNOR,
	SLOW_JOB,
	FAST_JOB,
	BOUNDED_JOB,
	CAP,
	TAKERS
};

enum ending {
	RELEASE,
	STOP,
	CRASH_AND_RETURN,
	CRASH_AND_RESTORE,
	ENDINGS
};

struct trial {
	enum sim_driver_kind driver;
	enum taker taker;
	enum ending ending;
	bool lifted_first; /* the firmware's limit, while the agent still has the CPU */
	struct sim_command *job;
};

static void take(struct trial *trial)
{
	static const char *const jobs[TAKERS] = {
		[SLOW_JOB] = "name=own cpus=1 cpu_freq=low",
		[FAST_JOB] = "name=own cpus=1 cpu_freq=high",
		[BOUNDED_JOB] = "name=own cpus=1 cpu_freq=low-highm1:performance",
		[CAP] = "name=burner",
	};

	if (trial->taker == GOVERNOR || trial->taker == CAP)
		reload_agent(trial->taker == CAP ? "PowerCap=95" : "Governor=load");
	if (jobs[trial->taker])
		trial->job = run(ALICE, jobs[trial->taker], .load = 2);
	pass_seconds(5);
}

static void give_back(struct trial *trial)
{
	if (trial->ending == STOP)
		assert_true(stop_agent());
	else if (trial->ending != RELEASE)
		kill_agent();
	if (trial->ending == CRASH_AND_RESTORE)
		restore_without_agent();
	if (trial->ending == CRASH_AND_RETURN) {
		start_agent(NULL);
		pass_seconds(3);
	}
	if (agent_is_running()) {
		reload_agent("");
		if (trial->job)
			finish(trial->job, 0);
	}
	pass_seconds(3);
}

static void take_and_give_back(struct trial *trial)
{
	take(trial);
	if (trial->lifted_first) {
		set_firmware_limit(1, 0);
		set_thermal_limit(1, 0);
		pass_seconds(3);
	}
	give_back(trial);
	set_firmware_limit(1, 0);
	set_thermal_limit(1, 0);
	assert_int_equal(trace_count(BLAME), 0);
}

static void in_every_way(void (*try)(struct trial *trial))
{
	for (unsigned i = 0; i < 3 * TAKERS * ENDINGS * 2; i++) {
		struct trial trial = { i % 3, i / 3 % TAKERS, i / 3 / TAKERS % ENDINGS,
				       i / 3 / TAKERS / ENDINGS, NULL };

		boot(.acpi_meter = true);
		use_driver(.kind = trial.driver, .limits_lag = true);
		try(&trial);
	}
}

static void assert_limits(const char *min_khz, const char *max_khz)
{
	assert_file(MIN_FREQ, min_khz);
	assert_file(MAX_FREQ, max_khz);
}

static void administer(const char *path, const char *text)
{
	write_file(path, text);
	pass_seconds(1);
}

static void try_firmware_limit(struct trial *trial)
{
	set_firmware_limit(1, 1800000);
	start_agent("");
	take_and_give_back(trial);
	assert_limits("1200000", "3000000");
}

SCENARIO(firmware_limit_is_not_kept)
{
	in_every_way(try_firmware_limit);
}

static void try_worsening_heat(struct trial *trial)
{
	set_thermal_limit(1, 2400000);
	start_agent("");
	pass_seconds(3);
	set_firmware_limit(1, 1200000);
	take_and_give_back(trial);
	assert_limits("1200000", "3000000");
}

SCENARIO(thermal_limit_that_a_firmware_limit_follows_is_not_kept)
{
	in_every_way(try_worsening_heat);
}

static void try_own_limits(struct trial *trial)
{
	administer(MAX_FREQ, "1800000");
	administer(MIN_FREQ, "1800000");
	set_firmware_limit(1, 2400000);
	start_agent("");
	take_and_give_back(trial);
	assert_limits("1800000", "1800000");
}

SCENARIO(administrators_limits_under_the_firmwares_are_put_back)
{
	in_every_way(try_own_limits);
}

static void try_hidden_minimum(struct trial *trial)
{
	administer(MIN_FREQ, "2400000");
	set_firmware_limit(1, 1800000);
	start_agent("");
	take_and_give_back(trial);
	assert_limits("2400000", "3000000");
}

SCENARIO(administrators_minimum_that_the_firmware_hides_is_kept)
{
	in_every_way(try_hidden_minimum);
}

/* With bios_limit the agent can see whose a limit is. Without, it learns that by taking the CPU. */
static void try_hidden_maximum(struct trial *trial)
{
	administer(MAX_FREQ, "2400000");
	start_agent("");
	if (trial->driver != ACPI_CPUFREQ)
		finish(run(ALICE, "name=earlier cpus=1 cpu_freq=high"), 0);
	pass_seconds(3);
	set_firmware_limit(1, 1800000);
	take_and_give_back(trial);
	assert_limits("1200000", "2400000");
}

SCENARIO(administrators_maximum_is_remembered_while_the_firmware_hides_it)
{
	in_every_way(try_hidden_maximum);
}

SCENARIO(maximum_that_the_administrator_has_lifted_is_forgotten)
{
	boot();
	administer(MAX_FREQ, "2400000");
	start_agent("");
	administer(MAX_FREQ, "3000000");
	pass_seconds(3);
	set_firmware_limit(1, 1800000);
	run(ALICE, "name=own cpus=1 cpu_freq=low-high:performance");
	stop_agent();
	set_firmware_limit(1, 0);
	assert_limits("1200000", "3000000");
}

SCENARIO(maximum_that_was_never_seen_survives_the_userspace_governor)
{
	for (int lifted_first = 0; lifted_first < 2; lifted_first++) {
		boot();
		administer(MAX_FREQ, "2400000");
		set_firmware_limit(1, 1800000);
		start_agent("");
		take_and_give_back(
			&(struct trial){ ACPI_CPUFREQ, FAST_JOB, STOP, lifted_first, NULL });
		assert_limits("1200000", "2400000");
	}
}

static void try_own_speed(struct trial *trial)
{
	if (trial->driver == INTEL_PSTATE)
		return;
	administer(POLICIES "/policy1/scaling_governor", "userspace");
	administer(POLICIES "/policy1/scaling_setspeed", "3000000");
	set_firmware_limit(1, 1800000);
	start_agent("");
	take_and_give_back(trial);
	assert_int_equal(true_khz(1), 3000000);
}

SCENARIO(firmware_limit_is_not_kept_as_an_administrators_speed)
{
	in_every_way(try_own_speed);
}

static void try_limit_that_comes_later(struct trial *trial)
{
	unsigned writes;

	if (trial->ending != RELEASE || (trial->taker != FAST_JOB && trial->taker != BOUNDED_JOB))
		return;
	start_agent("");
	take(trial);
	(trial->lifted_first ? set_thermal_limit : set_firmware_limit)(1, 1800000);
	pass_seconds(2);
	writes = policy_writes(1);
	pass_seconds(60);
	assert_int_equal(policy_writes(1), writes);
	assert_int_equal(trace_count("CPU 1 is held to 1.8GHz by firmware or a thermal limit"), 1);
	(trial->lifted_first ? set_thermal_limit : set_firmware_limit)(1, 0);
	pass_seconds(2);
	assert_true(true_khz(1) >= 2400000);
	assert_int_equal(trace_count("CPU 1 is no longer held to 1.8GHz"), 1);
	assert_int_equal(trace_count(BLAME), 0);
}

SCENARIO(firmware_limit_is_neither_fought_nor_blamed_on_a_program)
{
	in_every_way(try_limit_that_comes_later);
}

SCENARIO(limit_that_flaps_is_seldom_told_but_its_end_always_is)
{
	boot();
	start_agent("SampleInterval=100ms");
	run(ALICE, "name=own cpus=1 cpu_freq=high");
	for (int flips = 1; flips <= 200; flips++) {
		set_firmware_limit(1, flips % 2 ? 1800000 : 0);
		pass_seconds(0.2);
	}
	assert_in_range(trace_count("is held to"), 1, 6);
	assert_int_equal(trace_count("is no longer held to"), trace_count("is held to"));
}

SCENARIO(another_programs_limit_is_undone_even_under_the_firmwares)
{
	for (unsigned i = 0; i < 3 * 2; i++) {
		boot();
		use_driver(.kind = i % 3, .limits_lag = true);
		start_agent("");
		run(ALICE, "name=own cpus=1 cpu_freq=high", .load = 1);
		set_firmware_limit(1, i / 3 ? 2400000 : 0);
		pass_seconds(2);
		write_file(MAX_FREQ, "1800000");
		pass_seconds(2);
		assert_int_equal(true_khz(1), i / 3 ? 2400000 : 3000000);
		assert_int_equal(trace_count(BLAME), 1);
	}
}

/* The kernel then refuses a speed, and the agent may write one before it next looks. */
SCENARIO(another_programs_governor_is_undone_by_the_write_that_meets_it)
{
	struct sim_command *job;

	boot();
	start_agent("Governor=load");
	pass_seconds(5);
	write_file(POLICIES "/policy1/scaling_governor", "powersave");
	job = run(ALICE, "name=own cpus=1 cpu_freq=high", .load = 1);
	assert_int_equal(true_khz(1), 3000000);
	pass_seconds(2);
	assert_int_equal(trace_count(BLAME), 1);
	assert_int_equal(trace_count("cannot write"), 0);
	finish(job, 0);
}

/* Only bios_limit shows that at once. */
SCENARIO(another_programs_limit_is_undone_though_it_replaces_an_equal_one_of_the_firmwares)
{
	for (enum sim_driver_kind kind = 0; kind < 3; kind++) {
		boot();
		use_driver(.kind = kind);
		start_agent("");
		run(ALICE, "name=own cpus=1 cpu_freq=low-high", .load = 1);
		set_firmware_limit(1, 1800000);
		pass_seconds(2);
		write_file(MAX_FREQ, "1800000");
		set_firmware_limit(1, 0);
		pass_seconds(kind == ACPI_CPUFREQ ? 2 : 300);
		assert_int_equal(true_khz(1), 3000000);
		assert_int_equal(trace_count(BLAME), 1);
	}
}

SCENARIO(failed_write_neither_keeps_the_firmwares_limit_nor_loses_the_administrators)
{
	for (int own = 0; own < 2; own++) {
		boot();
		use_driver(.kind = INTEL_PSTATE);
		if (own)
			administer(MAX_FREQ, "1800000");
		else
			set_firmware_limit(1, 1800000);
		fail_writes("*/scaling_max_freq", EIO);
		start_agent("Governor=load");
		pass_seconds(2);
		fail_writes(NULL, 0);
		assert_true(stop_agent());
		set_firmware_limit(1, 0);
		assert_limits("1200000", own ? "1800000" : "3000000");
	}
}

SCENARIO(crash_at_any_point_of_taking_a_cpu_keeps_the_administrators_limits)
{
	for (unsigned nth = 1;; nth++) {
		boot();
		use_driver(.kind = INTEL_PSTATE);
		administer(MAX_FREQ, "2400000");
		administer(MIN_FREQ, "1800000");
		start_agent("");
		crash_before_effect(nth);
		reload_agent("Governor=load");
		if (agent_is_running()) {
			assert_true(nth > 5);
			return;
		}
		restore_without_agent();
		assert_limits("1800000", "2400000");
	}
}

/* Turbo. */

static void try_turbo_afterwards(struct trial *trial)
{
	if (trial->driver != INTEL_PSTATE)
		return;
	set_turbo(false);
	start_agent("");
	take(trial);
	if (trial->lifted_first)
		set_turbo(true);
	give_back(trial);
	set_turbo(true);
	assert_limits("1200000", "3000000");
}

SCENARIO(top_without_turbo_is_not_kept_as_a_limit)
{
	in_every_way(try_turbo_afterwards);
}

SCENARIO(governor_and_jobs_follow_turbo)
{
	for (unsigned i = 0; i < 2 * 2; i++) {
		boot();
		use_driver(.kind = i % 2 ? INTEL_PSTATE : CPPC_CPUFREQ, .limits_lag = true);
		set_turbo(false);
		start_agent("Governor=load");
		run(ROOT, i / 2 ? "name=whole cpu_freq=high" : "name=busy", .load = 2);
		for (int flips = 1; flips <= 3; flips++) {
			pass_seconds(3);
			assert_int_equal(true_khz(1), flips % 2 ? 2400000 : 3000000);
			set_turbo(flips % 2);
		}
		assert_int_equal(trace_count("CPUs 0-1 is now 3GHz"), 1);
		assert_int_equal(trace_count(BLAME) + trace_count("held to"), 0);
	}
}

SCENARIO(job_gets_turbo_that_was_switched_on_a_moment_ago)
{
	boot(.cpus = 64);
	use_driver(.kind = INTEL_PSTATE);
	set_turbo(false);
	start_agent("");
	set_turbo(true);
	run(ALICE, "name=own cpus=1 cpu_freq=high");
	assert_int_equal(true_khz(63), 3000000);
}

SCENARIO(limit_that_a_switch_of_turbo_wipes_is_written_again)
{
	boot();
	use_driver(.kind = CPPC_CPUFREQ);
	start_agent("");
	run(ALICE, "name=own cpus=1 cpu_freq=low-1.5GHz", .load = 1);
	set_turbo(false);
	pass_seconds(1.5);
	assert_int_equal(true_khz(1), 1500000);
	assert_int_equal(trace_count(BLAME), 0);
}

SCENARIO(safe_share_outlasts_a_stop_under_the_load_governor)
{
	boot(.acpi_meter = true);
	start_agent("Governor=load\n[cluster] SafeShare=115");
	run(ALICE, "name=burner", .load = 2);
	pass_seconds(10);
	stop_agent();
	pass_seconds(1);
	assert_true(true_khz(0) + true_khz(1) <= 2 * 1800000);
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
