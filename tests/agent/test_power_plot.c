// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Each point of a job's power plot has the watts of its own span, however late they are charged. */

#include "agent/meter_checks.h"
#include "agent/node/gpus.h"

#define LAYOUT "/etc/ballast/layout.conf"
#define MODELLED "PowerMeter=model PowerLayout=" LAYOUT " " /* which is exact */
#define BUSY_WATTS 60 /* that a CPU adds at 3 GHz */

static const json_t *finished(struct sim_command *job)
{
	finish(job, 0);
	pass_seconds(1);
	return json_array_get(history_records(), 0);
}

/* The last few points may lack their watts. Returns the joules of the rest. */
static double assert_watts_follow_load(const json_t *record, size_t unknown_points)
{
	AUTO_JSON json_t *series = history_series(record);
	size_t count = json_array_size(series);
	double joules = 0, before = 0;

	assert_true(count > unknown_points + 1);
	for (size_t i = 0; i < count; i++) {
		const json_t *point = json_array_get(series, i);
		double watts = json_get_real(point, "watts"),
		       load = json_get_real(point, "cpu_load");

		if (isnan(watts) && i + unknown_points >= count)
			continue;
		assert_near(watts, BUSY_WATTS * load, 0.1 + 0.1 * BUSY_WATTS * load);
		joules += watts * (json_get_real(point, "seconds") - before);
		before = json_get_real(point, "seconds");
	}
	return joules;
}

/* The agent has learned what a busy CPU draws. The ACPI meter answers just after each tick. */
static void start_settled(const char *settings)
{
	struct sim_process *teacher;

	boot(.acpi_meter = true);
	write_file(
		LAYOUT,
		"Entity=node1 Type=Node DownWatts=5 PowerSaveWatts=10 IdleWatts=60 MaxWatts=180");
	use_governor("performance");
	faults.thread_delay_ns = 20 * NS_PER_MS;
	start_agent(settings);
	teacher = spawn(ROOT, "teacher");
	for (int round = 0; round < 30; round++) {
		set_load(teacher, round % 3);
		pass_seconds(6);
	}
	end_process(teacher, 0);
	pass_seconds(10.4);
}

SCENARIO(every_point_is_true_and_they_add_up)
{
	static const char *const settings[] = { "", MODELLED "PowerInterval=3s",
						MODELLED "SampleInterval=200ms PowerInterval=1s" };

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		for (int tail = 0; tail < 4; tail++) {
			struct sim_command *job;
			const json_t *record;

			start_settled(settings[i]);
			job = run(ALICE, "name=job", .load = 1);
			pass_seconds(3);
			hold_load(job, 0, 2);
			hold_load(job, 2, 2.05 + 0.27 * tail);
			record = finished(job);
			assert_near(assert_watts_follow_load(record, 0),
				    json_get_real(record, "energy_joules"), 0.01);
		}
	}
}

SCENARIO(points_stay_true_as_they_widen_and_while_the_agent_is_away)
{
	struct sim_command *job;
	const json_t *record;

	start_settled(MODELLED "PowerInterval=4s");
	job = run(ALICE, "name=job");
	for (int round = 0; round < 40; round++) {
		hold_load(job, round % 3, 17);
		if (round == 20) {
			kill_agent();
			pass_seconds(9);
			start_agent(NULL);
		}
	}
	record = finished(job);
	assert_near(assert_watts_follow_load(record, 0), json_get_real(record, "energy_joules"),
		    0.1);
}

SCENARIO(running_jobs_plot_ends_with_the_last_reading)
{
	start_settled(MODELLED "PowerInterval=3s");
	run(ALICE, "name=job", .load = 1);
	for (int i = 0; i < 4; i++) {
		pass_seconds(i ? 1 : 9);
		assert_non_null(ask(ROOT, "report job=job")); /* which the samples go before */
		assert_watts_follow_load(look("show job=job"), 4);
	}
}

SCENARIO(gpus_watts_are_in_their_own_points)
{
	AUTO_JSON json_t *series = NULL;
	struct sim_command *job;
	const json_t *point;
	size_t i;

	boot(.rapl = true);
	add_gpus(1);
	start_agent("PowerInterval=3s\n[gpus] Power=yes");
	pass_seconds(9.1);
	job = run(ROOT, "name=job gpus=1");
	use_gpu(job->process, 0, 1000, 1);
	pass_seconds(13.3);
	series = history_series(finished(job));
	assert_true(json_array_size(series) > 10);
	json_array_foreach(series, i, point)
		assert_near(json_get_real(point, "watts"), 400, 45);
}

SCENARIO(meter_that_is_read_seldom_and_shows_only_a_moment_teaches_the_true_watts)
{
	static const char *const settings[] = { "PowerInterval=3s", "PowerInterval=10s" };

	for (size_t kind = 0; kind < 2 * ARRAY_SIZE(settings); kind++) {
		struct sim_process *teacher;
		struct sim_command *job;

		boot(.acpi_meter = true);
		use_governor("performance");
		meter_quirks.mean_seconds = (double)(kind % 2);
		start_agent(settings[kind / 2]);
		teacher = spawn(ROOT, "teacher");
		for (int round = 0; round < 12; round++) {
			set_load(teacher, round % 3);
			pass_seconds(37.7);
		}
		end_process(teacher, 0);
		job = run(ALICE, "name=job", .load = 1);
		pass_seconds(100);
		assert_near(json_get_real(finished(job), "energy_joules") / 100, BUSY_WATTS,
			    0.1 * BUSY_WATTS);
	}
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
