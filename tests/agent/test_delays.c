// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What holds a job back is counted under its cause, and under no other. */

#include "agent/container_checks.h"
#include "agent/node/cpus.h"
#include "agent/node/gpus.h"
#include "agent/node/parts.h"
#include "policy/delay.h"

#define SLACK_SECONDS 1.5 /* a cause begins or ends between two ticks */

/* assert_delays("job", [DELAY_IO] = 20): in seconds, and the rest are 0. */
#define assert_delays(job, ...) \
	check_delays(job, (const double[DELAY_KINDS]){ __VA_ARGS__ }, __LINE__)
#define assert_no_delays(job) assert_delays(job, 0)

static void check_delays(const char *job, const double *seconds, int line)
{
	const json_t *record = look("show job=%s", job),
		     *held_back = json_object_get(record, "held_back");
	double capped = 0;

	assert_true(json_is_object(held_back));
	for (enum delay delay = 0; delay < DELAY_KINDS; delay++) {
		double found = fmax(json_get_real(held_back, delay_keys[delay]), 0);

		if (fabs(found - seconds[delay]) > SLACK_SECONDS)
			fail_msg("line %d: %s of %s is %g, not %g", line, delay_keys[delay], job,
				 found, seconds[delay]);
		capped += delay >= DELAY_POWER_FREQUENCY && delay <= DELAY_POWER_FREEZE ? found : 0;
	}
	assert_near(json_get_real(record, "power_capped_seconds"), capped, 0.01);
}

static void start_capped(const char *settings, double watts)
{
	boot(.acpi_meter = true, .cpu_pressure = true);
	use_governor("performance");
	start_agent(settings);
	pass_seconds(10);
	ask(ROOT, "power_cap watts=%g", watts);
}

static size_t file_reads;
static struct host_files counting_files;

static int count_read(const char *path, size_t limit_bytes, char **ret, size_t *ret_size)
{
	file_reads += strstr(path, "/cpu.") || strstr(path, "/memory.stat");
	return sim_files.read(path, limit_bytes, ret, ret_size);
}

static size_t reads_in(double seconds)
{
	counting_files = sim_files;
	counting_files.read = count_read;
	host.files = &counting_files;
	file_reads = 0;
	pass_seconds(seconds);
	host.files = &sim_files;
	return file_reads;
}

SCENARIO(job_that_nothing_holds_back_has_no_delays_and_costs_no_reads)
{
	boot(.cpus = 4, .cpu_pressure = true, .acpi_meter = true);
	start_agent("");
	run(ALICE, "name=busy", .load = 2);
	run(ALICE, "name=asleep");
	pass_seconds(2);
	assert_int_equal(reads_in(30), 0);
	assert_no_delays("busy");
	assert_no_delays("asleep");
	spawn(BOB, "crowd", .load = 8);
	assert_in_range(reads_in(32), 32, 44);
	assert_no_delays("asleep");
}

SCENARIO(job_has_no_account_until_it_starts_and_a_step_never)
{
	struct sim_command *first;

	boot(.cpu_pressure = true);
	start_agent("");
	first = run(ALICE, "name=first cpus=2", .load = 2);
	run(BOB, "name=waiter cpus=1", .load = 1);
	pass_seconds(20);
	assert_job("waiter", "power_capped_seconds", "null");
	assert_job("waiter", "held_back", "null");
	finish(first, 0);
	pass_seconds(10);
	assert_no_delays("waiter");
	assert_true(json_is_null(json_object_get(
		json_array_get(json_object_get(look("show job=waiter"), "steps"), 0),
		"held_back")));
}

SCENARIO(own_quota_is_counted_in_the_jobs_time_and_is_no_crowding)
{
	static const char *const settings[] = { "", "SampleInterval=200ms", "SampleInterval=5s" };

	for (unsigned kind = 0; kind < 3 * ARRAY_SIZE(settings); kind++) {
		struct sim_command *job;

		boot(.cpus = 8, .cpu_pressure = true, .v1 = kind % 3 == 1,
		     .old_kernel = kind % 3 == 2);
		start_agent(settings[kind / 3]);
		spawn(BOB, "neighbour", .load = 4);
		job = run(ALICE, "name=job cpus=1", .load = 4);
		pass_seconds(40);
		finish(job, 0);
		assert_delays("job", [DELAY_CPU_QUOTA] = 30);
	}
}

SCENARIO(throttling_while_no_agent_runs_is_counted)
{
	for (int v1 = 0; v1 < 2; v1++) {
		boot(.cpu_pressure = true, .v1 = v1);
		start_agent("");
		run(ALICE, "name=job cpus=0.5", .load = 1);
		pass_seconds(10);
		kill_agent();
		pass_seconds(40);
		start_agent(NULL);
		pass_seconds(10);
		assert_delays("job", [DELAY_CPU_QUOTA] = 30);
	}
}

SCENARIO(own_threads_are_no_crowd_but_cpus_of_its_own_are_its_limit)
{
	for (int old = 0; old < 2; old++) {
		boot(.cpus = 4, .cpu_pressure = true, .old_kernel = old);
		start_agent("");
		run(ALICE, "name=pinned cpus=1 pin", .load = 3);
		run(BOB, "name=threads", .load = 12);
		pass_seconds(20);
		assert_near(job_number("threads", "cpu_wait_seconds"), 20, 1);
		assert_no_delays("threads");
		assert_delays("pinned", [DELAY_CPU_QUOTA] = 20);
	}
}

SCENARIO(crowded_node_is_counted_or_without_pressure_figures_suspected)
{
	for (unsigned kind = 0; kind < 3; kind++) {
		boot(.cpu_pressure = true, .v1 = kind == 1, .old_kernel = kind == 2);
		start_agent("");
		run(ALICE, "name=job cpus=1", .load = 1);
		pass_seconds(10);
		spawn(BOB, "crowd", .load = 3);
		pass_seconds(40);
		assert_delays("job", [DELAY_CROWDING] = kind == 1 ? 0 : 20,
			      [DELAY_FULL_NODE] = kind == 1 ? 40 : 0);
		assert_job("job",
			   kind == 1 ? "held_back.crowding_seconds" : "held_back.full_node_seconds",
			   "null");
	}
}

SCENARIO(logins_limit_is_its_own_and_shared_by_the_jobs_inside)
{
	for (int v1 = 0; v1 < 2; v1++) {
		struct sim_process *shell;

		boot(.cpus = 4, .systemd = true, .cpu_pressure = true, .v1 = v1);
		start_agent("[users] Enforce=yes Cpus=1");
		spawn(BOB, "neighbour", .load = 2);
		shell = log_user_in(ALICE);
		pass_seconds(3);
		run(ALICE, "name=job", .load = 2, .parent = shell);
		pass_seconds(40);
		assert_delays("job", [DELAY_SHARED_QUOTA] = 19);
		assert_delays("alice", [DELAY_CPU_QUOTA] = 20);
	}
}

SCENARIO(quota_of_a_job_does_not_make_its_login_look_crowded)
{
	struct sim_process *shell;

	boot(.cpus = 4, .systemd = true, .cpu_pressure = true);
	start_agent("");
	spawn(BOB, "neighbour", .load = 2);
	shell = log_user_in(ALICE);
	pass_seconds(3);
	run(ALICE, "name=job cpus=0.5", .load = 1, .parent = shell);
	pass_seconds(40);
	assert_delays("job", [DELAY_CPU_QUOTA] = 20);
	assert_no_delays("alice");
}

SCENARIO(quota_that_a_runtime_has_set_is_the_containers_own)
{
	boot(.cpus = 4, .cpu_pressure = true);
	name_containers();
	name_pod();
	start_agent("");
	spawn(BOB, "neighbour", .load = 2);
	write_file(CGROUPS "/cgroup.subtree_control", "+cpu");
	start_container(WEB, ROOT, .load = 1);
	start_container(IN_POD(WEB_ID), ROOT, .load = 1);
	sim_cgroup_at(CGROUPS "/" WEB)->quota_us = 25000;
	sim_cgroup_at(CGROUPS "/" IN_POD(WEB_ID))->quota_us = 50000;
	pass_seconds(40);
	assert_delays("web", [DELAY_CPU_QUOTA] = 30);
	assert_delays("2", [DELAY_CPU_QUOTA] = 20);
}

SCENARIO(life_at_a_lowered_frequency_is_the_caps)
{
	struct sim_command *job;

	start_capped("", 0);
	job = run(ALICE, "name=job cpus=1", .load = 1);
	run(ALICE, "name=idle", .load = 0.01);
	ask(ROOT, "power_cap watts=79");
	pass_seconds(60);
	assert_string_equal(read_file(POLICIES "/policy0/scaling_max_freq"), "1200000");
	assert_near(job_number("job", "power_capped_seconds"), 60, 2);
	assert_near(job_number("job", "held_back.capped_khz"), 1200000, 20000);
	assert_job("job", "held_back.uncapped_khz", "3000000");
	assert_no_delays("idle");
	ask(ROOT, "power_cap watts=0");
	pass_seconds(30);
	finish(job, 0);
	assert_near(job_number("job", "power_capped_seconds"), 60, 2);
	assert_job("job", "held_back.cpu_quota_seconds", "0.0");
}

SCENARIO(cap_that_comes_and_goes_between_two_ticks_counts_for_just_that_time)
{
	start_capped("SampleInterval=20s", 0);
	run(ALICE, "name=job", .load = 2);
	pass_seconds(75);
	ask(ROOT, "power_cap watts=100");
	pass_seconds(6);
	ask(ROOT, "power_cap watts=0");
	pass_seconds(40);
	assert_near(job_number("job", "power_capped_seconds"), 6, 0.1);
}

SCENARIO(only_the_job_on_the_slowed_cpu_is_capped)
{
	boot(.acpi_meter = true, .cpu_pressure = true, .cpus = 3);
	use_governor("performance");
	start_agent(EAGER_QUEUE);
	run(ALICE, "name=low cpus=1 pin", .load = 1);
	run(BOB, "name=high cpus=1 pin priority=5", .load = 1);
	pass_seconds(20);
	ask(ROOT, "power_cap watts=165");
	pass_seconds(40);
	assert_delays("low", [DELAY_POWER_FREQUENCY] = 40);
	assert_no_delays("high");
}

SCENARIO(frequency_that_was_asked_for_or_is_the_governors_is_no_delay)
{
	start_capped("", 100);
	run(ALICE, "name=modest cpus=1 cpu_freq=low", .load = 1);
	pass_seconds(30);
	assert_no_delays("modest");

	boot(.acpi_meter = true, .cpu_pressure = true);
	use_governor("powersave");
	start_agent("PowerCap=110");
	run(ALICE, "name=job", .load = 2);
	pass_seconds(30);
	assert_no_delays("job");
}

SCENARIO(lower_limit_of_firmware_or_administrator_is_not_the_caps)
{
	for (int firmware = 0; firmware < 2; firmware++) {
		boot(.acpi_meter = true, .cpu_pressure = true);
		use_governor("performance");
		for (unsigned cpu = 0; cpu < 2; cpu++) {
			if (firmware)
				set_firmware_limit(cpu, 2400000);
			else
				write_file(sim_text(POLICIES "/policy%u/scaling_max_freq", cpu),
					   "2400000");
		}
		start_agent("PowerCap=100");
		run(ALICE, "name=job", .load = 2);
		pass_seconds(30);
		assert_job("job", "held_back.uncapped_khz", "2400000");
	}
}

SCENARIO(job_that_pins_itself_to_the_fast_cpu_or_is_left_it_is_not_capped)
{
	for (int pins_itself = 0; pins_itself < 2; pins_itself++) {
		struct sim_command *low, *high;

		boot(.acpi_meter = true, .cpu_pressure = true);
		use_governor("performance");
		start_agent(EAGER_QUEUE);
		low = run(ALICE, pins_itself ? "name=low" : "name=low cpus=1 pin", .load = 1);
		high = run(BOB, "name=high priority=5", .load = 1);
		if (pins_itself) {
			taskset(low->process, "0");
			taskset(high->process, "1");
		}
		pass_seconds(20);
		ask(ROOT, "power_cap watts=165");
		pass_seconds(40);
		assert_near(job_number("low", "power_capped_seconds"), 40, 2);
		assert_no_delays("high");
	}
}

SCENARIO(suspension_of_a_step_is_its_jobs)
{
	struct sim_command *script;

	boot(.cpu_pressure = true);
	start_agent("");
	script = run(ALICE, "name=script");
	run(ALICE, "name=step", .load = 1, .parent = script->process);
	ask(ALICE, "suspend job=script step=1");
	pass_seconds(10);
	ask(ALICE, "resume job=script step=1");
	pass_seconds(10);
	assert_delays("script", [DELAY_OWNER] = 10);
}

SCENARIO(crash_loses_at_most_a_minute_of_a_lowered_frequency_that_has_ended)
{
	start_capped("", 100);
	run(ALICE, "name=job", .load = 2);
	pass_seconds(30);
	ask(ROOT, "power_cap watts=0");
	pass_seconds(65);
	kill_agent();
	start_agent(NULL);
	assert_delays("job", [DELAY_POWER_FREQUENCY] = 30);
}

SCENARIO(job_that_ends_while_no_agent_runs_is_held_back_only_until_then)
{
	struct sim_command *job;

	start_capped("", 100);
	job = run(ALICE, "name=job", .load = 2);
	pass_seconds(20);
	stop_agent_for_handover();
	pass_seconds(10);
	end_process(job->process, 0);
	pass_seconds(60);
	start_agent(NULL);
	pass_seconds(2);
	assert_true(job_number("job", "power_capped_seconds") <= 30 + SLACK_SECONDS);
}

SCENARIO(observers_cap_holds_nothing_back)
{
	boot(.acpi_meter = true, .cpu_pressure = true);
	use_governor("performance");
	start_observer("PowerCap=80");
	start_slurm_step(7, "batch", ALICE, .load = 2);
	pass_seconds(30);
	assert_true(trace_count("if enforcing") > 0);
	assert_no_delays("slurm-7");
}

SCENARIO(caps_quota_is_not_the_jobs_own_and_no_second_counts_twice)
{
	for (int slurm = 0; slurm < 2; slurm++) {
		const char *name = slurm ? "slurm-7" : "job";
		double quota;

		start_capped("[slurm] Enforce=power", 76);
		if (slurm)
			start_slurm_step(7, "batch", ALICE, .load = 2);
		else
			run(ALICE, "name=job cpus=2", .load = 2);
		pass_seconds(60);
		quota = job_number(name, "held_back.power_quota_seconds");
		assert_true(quota > 25);
		assert_delays(
			name, [DELAY_POWER_QUOTA] = quota, [DELAY_POWER_FREQUENCY] = 59 - quota);
	}
}

SCENARIO(caps_freeze_is_not_a_suspension_by_anyone)
{
	struct sim_command *low;

	start_capped("PowerFreeze=yes PowerFloorCpus=0.9\n" EAGER_QUEUE, 0);
	low = run(ALICE, "name=low", .load = 1);
	run(BOB, "name=high priority=5", .load = 1);
	pass_seconds(10);
	ask(ROOT, "power_cap watts=80");
	pass_seconds(40);
	assert_true(is_frozen(low->process));
	assert_true(job_number("low", "held_back.power_freeze_seconds") > 30);
	assert_near(job_number("low", "power_capped_seconds"), 40, SLACK_SECONDS);
	assert_job("low", "held_back.preemption_seconds", "0.0");
}

SCENARIO(lowered_gpu_limit_counts_for_the_job_that_works_at_it)
{
	struct sim_command *jobs[3];
	unsigned indexes[3];

	boot(.rapl = true);
	add_gpus(3);
	start_agent("[gpus] Power=yes");
	pass_seconds(3);
	jobs[0] = run(ROOT, "name=low gpus=1");
	jobs[1] = run(ROOT, "name=high gpus=1 priority=5");
	jobs[2] = run(ROOT, "name=idle gpus=1");
	for (unsigned i = 0; i < 3; i++) {
		const json_t *gpus = json_object_get(look("show job=%u", i + 1), "gpus");

		indexes[i] = json_string_value(json_array_get(gpus, 0))[strlen("GPU-")] - 'a';
		use_gpu(jobs[i]->process, indexes[i], 1000, i < 2);
	}
	pass_seconds(10);
	ask(ROOT, "power_cap watts=720");
	pass_seconds(40);
	assert_in_range(sim_gpus[indexes[0]].limit_mw, 100000, 350000);
	assert_delays("low", [DELAY_POWER_GPU] = 39);
	assert_no_delays("high");
	assert_no_delays("idle");
}

SCENARIO(gpu_that_works_below_its_lowered_limit_is_not_held_back)
{
	struct sim_command *jobs[2];
	unsigned indexes[2];

	boot(.rapl = true);
	add_gpus(2);
	start_agent("[gpus] Power=yes");
	pass_seconds(3);
	jobs[0] = run(ROOT, "name=light gpus=1");
	jobs[1] = run(ROOT, "name=heavy gpus=1");
	for (unsigned i = 0; i < 2; i++) {
		const json_t *gpus = json_object_get(look("show job=%u", i + 1), "gpus");

		indexes[i] = json_string_value(json_array_get(gpus, 0))[strlen("GPU-")] - 'a';
		use_gpu(jobs[i]->process, indexes[i], 1000, i ? 1 : 0.2);
	}
	pass_seconds(10);
	ask(ROOT, "power_cap watts=450");
	pass_seconds(40);
	assert_in_range(sim_gpus[indexes[0]].limit_mw, 100000, 350000);
	assert_delays("heavy", [DELAY_POWER_GPU] = 39);
	assert_no_delays("light");
}

SCENARIO(cap_counts_while_no_agent_runs_only_if_its_ceilings_stay)
{
	for (int kind = 0; kind < 3; kind++) {
		struct sim_command *job;

		start_capped("", 0);
		job = run(ALICE, "name=job", .load = 2);
		pass_seconds(100);
		ask(ROOT, "power_cap watts=100");
		pass_seconds(20);
		if (kind == 0)
			kill_agent();
		else if (kind == 1)
			stop_agent_for_handover();
		else
			stop_agent();
		pass_seconds(50);
		start_agent(NULL);
		pass_seconds(10);
		finish(job, 0);
		kill_agent();
		start_agent(NULL);
		assert_near(job_number("job", "power_capped_seconds"), kind == 2 ? 30 : 80, 2);
	}
}

SCENARIO(suspensions_go_by_who_held_it_between_ticks_and_through_a_crash)
{
	struct sim_command *job, *urgent;

	boot(.cpu_pressure = true);
	start_agent("SampleInterval=60s\n" EAGER_QUEUE);
	job = run(ALICE, "name=job cpus=2", .load = 2);
	ask(ALICE, "suspend job=job");
	pass_seconds(5);
	ask(ALICE, "resume job=job");
	pass_seconds(5);
	urgent = run(BOB, "name=urgent cpus=2 priority=5", .load = 2);
	pass_seconds(10);
	ask(ROOT, "suspend job=job");
	finish(urgent, 0);
	kill_agent();
	pass_seconds(20);
	start_agent(NULL);
	assert_delays(
		"job", [DELAY_OWNER] = 5, [DELAY_PREEMPTION] = 10, [DELAY_ADMINISTRATOR] = 20);
	pass_seconds(5);
	ask(ROOT, "cancel job=job");
	pass_seconds(5);
	assert_non_null(job->record);
	assert_delays(
		"job", [DELAY_OWNER] = 5, [DELAY_PREEMPTION] = 10, [DELAY_ADMINISTRATOR] = 25);
	assert_no_delays("urgent");
}

SCENARIO(guards_freeze_is_the_guards)
{
	struct sim_command *job;

	boot(.no_swap = true);
	start_agent("[guard] Enforce=yes Reserve=200M KillAfter=1h");
	spawn(BOB, "steady", .mib = 500);
	job = run(ALICE, "name=job", .mib = 1);
	for (unsigned scans = 1; scans < 400 && !is_frozen(job->process); scans++) {
		job->process->work.mib += 20;
		sim_put("/proc/vmstat", sim_text("pgscan_kswapd %u\n", scans));
		pass_seconds(0.05);
	}
	pass_seconds(10);
	assert_delays("job", [DELAY_GUARD] = 10);
}

/* In each of those seconds it reads 4M, and waits for those shares of the time. */
static void read_for(const struct sim_process *process, int seconds, double io, double memory,
		     bool from_swap)
{
	for (int second = 0; second < seconds; second++) {
		for_each_ancestor(cgroup, process->cgroups[MEMORY]) {
			cgroup->read_bytes += 4 * MIB;
			cgroup->swapped_in_pages += from_swap ? 4 * MIB / getpagesize() : 0;
			cgroup->io_wait_ns += (uint64_t)(io * NS_PER_SEC);
			cgroup->memory_wait_ns += (uint64_t)(memory * NS_PER_SEC);
		}
		pass_seconds(1);
	}
}

SCENARIO(wait_for_swap_or_evicted_cache_is_memorys_and_the_rest_is_ios)
{
	struct sim_command *job;

	boot();
	start_agent("AllowedSwapSpace=200");
	job = run(ALICE, "name=job mem=100M", .mib = 150);
	pass_seconds(1.5);
	read_for(job->process, 20, 0.8, 0, false);
	assert_delays("job", [DELAY_IO] = 16);
	read_for(job->process, 20, 0.8, 0.8, false);
	assert_delays("job", [DELAY_IO] = 16, [DELAY_MEMORY] = 16);
	read_for(job->process, 20, 0.8, 0.1, true);
	assert_delays("job", [DELAY_IO] = 16, [DELAY_MEMORY] = 32);
}

static void strip_account(const char *path)
{
	AUTO_JSON json_t *stored = json_loads(read_file("%s", path), 0, NULL);
	AUTO_FREE char *text = NULL;
	const char *key;
	json_t *value;
	void *next;

	json_object_foreach_safe(stored, next, key,
				 value) if (skip_prefix(key, "delay") || strstr(key, "counted_") ||
					    strstr(key, "capped_")) json_object_del(stored, key);
	text = json_line(stored);
	write_file(path, text);
}

SCENARIO(job_of_an_earlier_release_has_no_account_or_one_that_is_marked)
{
	boot(.cpu_pressure = true);
	start_agent("");
	finish(run(ALICE, "name=over", .load = 1), 0);
	run(ALICE, "name=live cpus=0.5", .load = 1);
	pass_seconds(20);
	stop_agent_for_handover();
	strip_account("/var/lib/ballast/jobs/1.json");
	strip_account("/var/lib/ballast/jobs/2.json");
	start_agent(NULL);
	pass_seconds(20);
	assert_job("over", "power_capped_seconds", "null");
	assert_job("live", "held_back.incomplete", "true");
	assert_delays("live", [DELAY_CPU_QUOTA] = 20);
}

SCENARIO(slurms_summary_names_the_main_cause_beside_the_efficiency)
{
	for (int capped = 0; capped < 2; capped++) {
		const char *summary;

		start_capped("", capped ? 79 : 0);
		start_slurm_step(7, "batch", ALICE, .load = 1);
		ask(ROOT,
		    "slurm_start job_id=7 step=batch uid=2001 nodes=1 job_cpus=1 step_cpus=1");
		pass_seconds(30);
		summary = json_get_text(ask(ROOT, "slurm_end job_id=7 step=batch status=0"),
					"summary");
		assert_contains(summary, "efficiency 100% of 1 CPU");
		if (capped)
			assert_contains(summary, "; slowed by the power cap for ");
		else
			assert_null(strstr(summary, "slowed"));
	}
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
