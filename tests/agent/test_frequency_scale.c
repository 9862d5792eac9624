// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Frequencies that are slow to read or to set, or cannot be read. */

#include "agent/node/cpus.h"
#include "agent/scenario.h"
#include "base/clock.h"

#define SWITCH_NS (20 * NS_PER_MS)

/* 0 if it is unknown. */
static uint64_t shown_khz(unsigned cpu)
{
	return json_get_int(json_array_get(json_object_get(look("status"), "cpus"), cpu), "khz");
}

/* Any scenario fails if the loop reads scaling_cur_freq on such a kernel. */
SCENARIO(cap_steers_by_frequencies_that_are_slow_to_read)
{
	boot(.acpi_meter = true);
	use_driver(.release = "5.15.0-91-generic");
	start_agent("PowerCap=120");
	run(ALICE, "name=burner", .load = 2);
	faults.thread_delay_ns = 300 * NS_PER_MS;
	pass_seconds(3);
	assert_int_equal(true_khz(0), 1800000);
	assert_int_equal(true_khz(1), 1800000);
}

SCENARIO(status_waits_for_workers_that_share_the_slow_reads)
{
	boot(.cpus = 64);
	use_driver(.release = "5.15.0-91-generic");
	start_agent("");
	spawn(ALICE, "burner", .load = 40);
	pass_seconds(1);
	faults.thread_delay_ns = 300 * NS_PER_MS;
	for (unsigned cpu = 0; cpu < 64; cpu++)
		assert_int_equal(shown_khz(cpu), cpu < 40 ? 3000000 : 1200000);
	assert_true(most_threads() > 1);
	assert_in_range(frequency_reads(0), 1, 2);
}

SCENARIO(status_shows_a_frequency_that_was_just_set)
{
	boot();
	start_agent("");
	assert_int_equal(shown_khz(1), 1200000);
	run(ALICE, "name=own cpus=1 cpu_freq=highm1");
	assert_int_equal(shown_khz(1), 2400000);
}

SCENARIO(status_shows_a_frequency_that_was_just_set_though_reads_are_slow)
{
	for (int under_way = 0; under_way < 2; under_way++) {
		boot();
		start_agent("");
		faults.thread_delay_ns = 300 * NS_PER_MS;
		assert_int_equal(shown_khz(1), 1200000);
		pass_seconds(0.5);
		/* This one is answered at once, and leaves a sweep running. */
		if (under_way)
			assert_int_equal(shown_khz(1), 1200000);
		faults.thread_delay_ns = 0;
		run(ALICE, "name=own cpus=1 cpu_freq=highm1");
		faults.thread_delay_ns = 300 * NS_PER_MS;
		assert_int_equal(shown_khz(1), 2400000);
	}
}

/* At each moment of an interval, in which the meter's own sweep covers only some policies. */
static void ask_beside_partial_sweeps(uint64_t read_ns, bool has_time)
{
	for (int tenths = 0; tenths < 10; tenths++) {
		uint64_t asked_ns;
		json_t *cpus;

		boot(.cpus = 64, .acpi_meter = true);
		start_agent("");
		faults.thread_delay_ns = read_ns;
		pass_seconds(20);
		spawn(ALICE, "burner", .load = 64);
		pass_seconds(tenths / 10.0);
		asked_ns = monotonic_ns();
		cpus = json_object_get(look("status"), "cpus");
		assert_in_range(monotonic_ns() - asked_ns, 0, NS_PER_SEC);
		for (unsigned cpu = 0; has_time && cpu < 64; cpu++)
			assert_int_equal(json_get_int(json_array_get(cpus, cpu), "khz"), 3000000);
	}
}

SCENARIO(status_waits_for_a_whole_sweep_after_a_partial_one)
{
	ask_beside_partial_sweeps(400 * NS_PER_MS, true);
}

SCENARIO(status_waits_a_second_in_all_for_two_sweeps)
{
	ask_beside_partial_sweeps(800 * NS_PER_MS, false);
}

SCENARIO(status_is_answered_though_no_read_returns)
{
	uint64_t asked_ns;

	boot();
	start_agent("");
	assert_int_equal(shown_khz(1), 1200000);
	pass_seconds(60);
	faults.thread_delay_ns = 3600 * NS_PER_SEC;
	asked_ns = monotonic_ns();
	assert_int_equal(shown_khz(1), 0);
	assert_true(monotonic_ns() - asked_ns <= NS_PER_SEC);
}

SCENARIO(busy_tickless_cpu_is_unknown_unless_it_is_pinned)
{
	boot();
	use_driver(.kind = INTEL_PSTATE, .nohz_full = 2);
	start_agent("");
	spawn(ALICE, "burner", .load = 2);
	pass_seconds(2);
	assert_int_equal(shown_khz(0), 3000000);
	assert_int_equal(shown_khz(1), 0);
	run(ALICE, "name=own cpus=1 cpu_freq=2GHz");
	assert_int_equal(shown_khz(1), 2000000);
}

SCENARIO(tickless_cpu_under_a_kernel_governor_shows_what_that_set)
{
	boot();
	use_driver(.nohz_full = 2);
	start_agent("");
	spawn(ALICE, "burner", .load = 2);
	pass_seconds(2);
	assert_int_equal(shown_khz(1), 3000000);
}

/* Each of the two draws 60 W. */
SCENARIO(job_on_a_tickless_cpu_is_charged_as_on_any_other)
{
	boot(.acpi_meter = true);
	use_driver(.kind = INTEL_PSTATE, .nohz_full = 2);
	start_agent("");
	run(ALICE, "name=own cpus=1 cpu_freq=low-high", .load = 1);
	run(BOB, "name=other", .load = 1);
	pass_seconds(30);
	assert_near(strtod(job_field("own", "energy_joules"), NULL), 30 * 60, 90);
	assert_near(strtod(job_field("other", "energy_joules"), NULL), 30 * 60, 90);
}

SCENARIO(isolated_cpu_is_not_read_where_that_would_interrupt_it)
{
	for (int old = 0; old < 2; old++) {
		boot(.acpi_meter = true);
		use_driver(.isolated = 2, .release = old ? "5.10.0-32-amd64" : "5.19.0");
		start_agent("PowerCap=500");
		spawn(ALICE, "burner", .load = 2);
		pass_seconds(5);
		assert_int_equal(shown_khz(1), old ? 0 : 3000000);
		run(ALICE, "name=own cpus=1 cpu_freq=highm1");
		assert_int_equal(shown_khz(1), 2400000);
		assert_int_equal(frequency_reads(1) == 0, old);
	}
}

static void boot_with_slow_switches(bool systemd)
{
	boot(.cpus = 64, .systemd = systemd);
	use_driver(.switch_ns = SWITCH_NS);
	start_agent("");
}

static unsigned count_taken(void)
{
	unsigned count = 0;

	for (unsigned cpu = 0; cpu < 64; cpu++)
		count += streq(read_file(POLICIES "/policy%u/scaling_governor", cpu), "userspace");
	return count;
}

SCENARIO(requests_are_served_while_governors_are_switched)
{
	unsigned before = 0, answers = 0;

	boot_with_slow_switches(false);
	reload_agent("Governor=load");
	for (unsigned taken; (taken = count_taken()) < 64; before = taken) {
		assert_true(taken - before <= 6);
		assert_non_null(look("jobs"));
		assert_true(++answers < 1000);
		pass_seconds(0.001);
	}
	assert_true(answers > 10);
	pass_seconds(1);
	assert_int_equal(trace_count("from the kernel's choice"), 1);
}

SCENARIO(job_starts_only_when_all_its_cpus_are_set)
{
	for (int systemd = 0; systemd < 2; systemd++) {
		struct sim_command *own;

		boot_with_slow_switches(systemd);
		own = run(ALICE, "name=own cpus=48 cpu_freq=low");
		assert_in_range(count_taken(), 1, 6);
		for (int turns = 0; !own->cgroup; turns++) {
			assert_true(turns < 1000);
			pass_seconds(0.001);
		}
		assert_int_equal(count_taken(), 48);
	}
}

/* All of them, the first few that are written, or the last few. */
SCENARIO(job_fails_if_its_cpus_are_slow_to_refuse)
{
	static const uint64_t broken[] = { UINT64_MAX, 0xffULL << 16, 0xffULL << 56 };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(broken); i++) {
		struct sim_command *own;

		boot(.cpus = 64, .systemd = i % 2);
		use_driver(.switch_ns = 2 * SWITCH_NS, .broken = broken[i / 2]);
		start_agent("");
		own = run(ALICE, "name=own cpus=48 cpu_freq=low");
		pass_seconds(5);
		assert_null(own->cgroup);
		assert_job("own", "state", "failed");
		assert_contains(job_field("own", "reason"), "scaling_governor");
		assert_int_equal(count_taken(), 0);
	}
}

SCENARIO(job_does_not_fail_for_a_write_that_failed_before_it_came)
{
	struct sim_command *own;

	boot_with_slow_switches(false);
	fail_writes("*/scaling_governor", EIO);
	reload_agent("Governor=load");
	fail_writes(NULL, 0);
	own = run(ALICE, "name=own cpus=48 cpu_freq=low");
	pass_seconds(5);
	assert_non_null(own->cgroup);
}

/* As before Linux 5.19, while any CPU is going offline or coming back. */
SCENARIO(write_that_finds_the_kernel_busy_is_made_again_without_a_warning)
{
	static const char *const settings[] = { "", "Governor=load", "PowerCap=120" };
	static const uint64_t expected_khz[] = { 2400000, 1200000, 1800000 };

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		struct sim_command *job;

		boot(.acpi_meter = true);
		start_agent("");
		fail_writes(POLICIES "/*", EBUSY);
		reload_agent(settings[i]);
		job = run(ALICE, i == 0 ? "name=own cpus=1 cpu_freq=highm1" : "name=shared",
			  .load = i == 2 ? 2 : 0);
		pass_seconds(3.5);
		assert_true(trace_count("fails with EBUSY") > 0);
		assert_int_equal(job->cgroup == NULL, i == 0);
		fail_writes(NULL, 0);
		pass_seconds(i == 0 ? 0.05 : 5);
		assert_non_null(job->cgroup);
		assert_int_equal(true_khz(1), expected_khz[i]);
		assert_int_equal(trace_count("cannot write"), 0);
	}
}

SCENARIO(kernel_that_stays_busy_fails_the_job)
{
	boot();
	start_agent("");
	fail_writes(POLICIES "/*", EBUSY);
	run(ALICE, "name=own cpus=1 cpu_freq=highm1");
	pass_seconds(7);
	assert_job("own", "state", "failed");
	assert_contains(job_field("own", "reason"), "busy");
}

SCENARIO(job_can_be_cancelled_or_adopted_while_its_cpus_are_being_set)
{
	struct sim_command *own;

	boot_with_slow_switches(false);
	own = run(ALICE, "name=own cpus=48 cpu_freq=low");
	ask(ALICE, "cancel job=own");
	pass_seconds(3);
	assert_null(own->cgroup);
	assert_int_equal(count_taken(), 0);

	own = run(ALICE, "name=again cpus=48 cpu_freq=low");
	kill_agent();
	start_agent(NULL);
	pass_seconds(3);
	assert_non_null(own->cgroup);
	assert_int_equal(count_taken(), 48);
}

SCENARIO(slurm_hears_back_only_when_every_cpu_is_handed_back)
{
	boot_with_slow_switches(false);
	reload_agent("Governor=load\n[slurm] Enforce=frequency");
	pass_seconds(3);
	assert_int_equal(count_taken(), 64);
	ask(ROOT, "slurm_frequency");
	assert_int_equal(count_taken(), 0);
}

SCENARIO(stop_on_a_big_node_is_told_in_a_few_events)
{
	boot(.cpus = 64);
	use_driver(.kind = INTEL_PSTATE);
	start_agent("Governor=load");
	pass_seconds(10);
	assert_true(stop_agent());
	assert_in_range(trace_count("put back"), 1, 20);
	assert_file(POLICIES "/policy63/scaling_max_freq", "3000000");
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
