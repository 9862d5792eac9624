// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The agent's side of the recording. tests/unit/test_recording.c has the helper's. */

#include "agent/node/recording.h"

#include "agent/node/gpus.h"
#include "agent/node/slurmctld.h"
#include "agent/scenario.h"

static size_t frame_count(void)
{
	return json_array_size(sim_recording()->frames);
}

static const json_t *last_frame(void)
{
	return json_array_get(sim_recording()->frames, frame_count() - 1);
}

static double figure(const json_t *value, const char *path)
{
	assert_true(json_is_number(json_at(value, path)));
	return json_number_value(json_at(value, path));
}

static const json_t *recorded_job(const char *name)
{
	const json_t *job;
	size_t i;

	json_array_foreach(json_object_get(last_frame(), "jobs"), i, job)
		if (streq(json_get_text(job, "name"), name))
			return job;
	return NULL;
}

static size_t events_of_type(const char *type)
{
	const json_t *event;
	size_t i, count = 0;

	json_array_foreach(sim_recording()->events, i, event)
		count += streq(json_get_text(event, "type"), type);
	return count;
}

static void pass_frame(void)
{
	size_t before = frame_count();

	for (int i = 0; i < 300 && frame_count() == before; i++)
		pass_seconds(0.25);
	assert_int_equal(frame_count(), before + 1);
}

static bool is_working(void)
{
	return json_is_true(json_at(look("status"), "recording.working"));
}

SCENARIO(default_agent_records_each_minute_with_no_gap)
{
	double end;

	boot();
	start_agent("");
	pass_frame();
	pass_frame();
	end = figure(last_frame(), "end_time");
	pass_frame();
	assert_near(figure(last_frame(), "start_time"), end, 0);
	assert_near(figure(last_frame(), "end_time") - end, 60, 1.3);
	assert_near(fmod(end, 60), 0.7, 0.7);
	assert_null(blocking_call());
}

SCENARIO(frame_has_the_means_of_its_interval_and_the_jobs_that_ended_in_it)
{
	struct sim_command *brief;

	boot(.cpus = 4, .acpi_meter = true);
	start_agent("PowerCap=900");
	run(ALICE, "name=steady mem=300M", .load = 1, .mib = 100);
	pass_frame();
	pass_frame();
	brief = run(BOB, "name=brief", .load = 2);
	pass_seconds(15);
	finish(brief, 3);
	pass_frame();
	assert_near(figure(recorded_job("steady"), "cpu_load"), 1, 0.02);
	assert_near(figure(recorded_job("steady"), "anon_bytes"), 100 * MIB, 0);
	assert_near(figure(recorded_job("steady"), "limits.memory_max"), 300 * MIB, 0);
	assert_near(figure(recorded_job("brief"), "cpu_load"), 0.5, 0.02);
	assert_near(figure(recorded_job("brief"), "exit_code"), 3, 0);
	assert_near(figure(last_frame(), "status.load"), 1.5 / 4, 0.01);
	assert_near(figure(last_frame(), "status.power.watts"), 60 + 1.5 * 60, 3);
	assert_near(figure(last_frame(), "status.power.peak_watts"), 60 + 3 * 60, 1);
	assert_near(figure(last_frame(), "status.power.cap_watts"), 900, 0);
	assert_near(figure(json_array_get(json_at(last_frame(), "status.cpus"), 0), "khz"), 3e6, 0);
	pass_frame();
	assert_null(recorded_job("brief"));
}

/* Each field that is no mean over the interval is as `show` has it. */
static void assert_as_shown(const json_t *job, const char *needed)
{
	const json_t *shown = look("show job=%" PRIu64, json_get_u64(job, "id"));
	const char *key;
	json_t *value;

	assert_non_null(json_object_get(job, needed));
	json_object_foreach((json_t *)job, key, value)
		if (json_object_get(shown, key) && !json_is_real(value) && !streq(key, "limits") &&
		    !streq(key, "cpu_ns") && !json_equal(value, json_object_get(shown, key)))
			fail_msg("%s differs", key);
}

SCENARIO(frame_has_gpus_and_slurms_jobs_as_the_live_views_do)
{
	const json_t *gpu;
	struct sim_command *train;

	boot();
	add_gpus(2);
	start_agent("RecordingInterval=20s");
	train = run(ALICE, "name=train gpus=1 mem=200M", .mib = 50);
	start_slurm_step(4242, "0", BOB, .load = 1, .mib = 30);
	pass_frame();
	pass_frame();
	use_gpu(train->process, 0, 1000, 0.8);
	pass_seconds(10);
	use_gpu(train->process, 0, 1000, 0);
	pass_frame();
	gpu = json_array_get(json_at(last_frame(), "status.gpus"), 0);
	assert_near(figure(gpu, "utilization"), 0.4, 0.06);
	assert_near(figure(gpu, "uid"), ALICE, 0);
	assert_near(figure(recorded_job("train"), "gpu_load"), 0.4, 0.06);
	assert_as_shown(recorded_job("train"), "gpu_memory_bytes");
	assert_as_shown(json_array_get(json_object_get(last_frame(), "jobs"), 0), "slurm_job_id");
}

SCENARIO(job_whose_final_state_comes_late_is_in_no_later_frame)
{
	boot();
	start_agent("[slurm] AskController=yes");
	tell_slurmctld(7, "'name': 'train'");
	start_slurm_step(7, "batch", ALICE, .load = 1);
	pass_frame();
	tell_slurmctld(7, "'state': 'COMPLETING'");
	end_slurm_job(7);
	pass_frame();
	assert_non_null(recorded_job("slurm-7"));
	assert_job("slurm-7", "slurm_state", "null");
	tell_slurmctld(7, "'state': 'TIMEOUT'");
	for (int i = 0; i < 10; i++) {
		finish(run(BOB, "name=brief"), 0);
		pass_frame();
		assert_null(recorded_job("slurm-7"));
		assert_non_null(recorded_job("brief"));
	}
	assert_job("slurm-7", "slurm_state", "TIMEOUT");
}

SCENARIO(frame_has_the_peak_and_the_warning_that_tops_table_shows)
{
	boot(.cpus = 2);
	start_agent("RecordingInterval=10s\n[queue default] MaxUserPriority=1 Grace=1m");
	run(ALICE, "name=late cpus=2", .mib = 50);
	run(ALICE, "name=urgent cpus=2 priority=1");
	pass_frame();
	assert_job("late", "warned", "true");
	assert_as_shown(recorded_job("late"), "anon_peak_bytes");
	assert_as_shown(recorded_job("late"), "warned");
}

SCENARIO(pressure_is_the_share_of_the_interval)
{
	boot();
	write_file("/proc/pressure/io", "some avg10=9.00 total=1000000\nfull avg10=9.00 total=0\n");
	start_agent("RecordingInterval=10s");
	pass_frame();
	pass_frame();
	write_file("/proc/pressure/io",
		   "some avg10=9.00 total=5000000\nfull avg10=9.00 total=1000000\n");
	pass_frame();
	assert_near(figure(last_frame(), "status.pressure.io"), 0.4, 0.01);
	assert_near(figure(last_frame(), "status.pressure.io_full"), 0.1, 0.01);
	assert_true(json_is_null(json_at(last_frame(), "status.pressure.cpu")));
}

SCENARIO(frame_has_every_job_and_none_of_their_commands)
{
	AUTO_FREE char *text = NULL;

	boot();
	start_agent("RecordingInterval=1s");
	for (int i = 0; i < 100; i++)
		run(ALICE, "name=one directory=/home/secret");
	assert_contains(job_field("1", "directory"), "secret");
	pass_frame();
	assert_int_equal(json_array_size(json_object_get(last_frame(), "jobs")), 100);
	text = json_line(last_frame());
	assert_null(strstr(text, "secret"));
}

SCENARIO(jobs_that_the_agent_no_longer_has_are_counted)
{
	boot();
	start_agent("");
	pass_seconds(1);
	for (int i = 0; i < 1100; i++) {
		finish(run(ALICE, "name=true"), 0);
		pass_seconds(0.03);
	}
	finish(run(ALICE, "name=last"), 0);
	pass_frame();
	assert_non_null(recorded_job("last"));
	assert_true(figure(last_frame(), "jobs_left_out") > 0);
	assert_int_equal(json_array_size(json_object_get(last_frame(), "jobs")) +
				 json_get_u64(last_frame(), "jobs_left_out"),
			 1101);
}

SCENARIO(stepped_clock_changes_neither_a_frames_length_nor_its_figures)
{
	boot();
	start_agent("");
	run(ALICE, "name=steady", .load = 1);
	pass_frame();
	pass_frame();
	pass_seconds(20);
	step_clock(-7200);
	pass_frame();
	assert_near(figure(last_frame(), "clock_step_seconds"), -7200, 0.01);
	assert_near(figure(last_frame(), "end_time") - figure(last_frame(), "start_time"), 60, 1.3);
	assert_near(figure(recorded_job("steady"), "cpu_load"), 1, 0.02);
}

SCENARIO(each_event_is_recorded_once_through_crashes_and_restarts)
{
	boot();
	start_agent("Recording=no");
	finish(run(ALICE, "name=before"), 0);
	reload_agent("");
	pass_seconds(2);
	finish(run(ALICE, "name=unsent"), 0);
	kill_agent();
	assert_int_equal(events_of_type("end"), 1);
	start_agent(NULL);
	pass_seconds(2);
	assert_int_equal(events_of_type("end"), 2);

	/* The helper dies with events that it has yet to write. */
	finish(run(ALICE, "name=unwritten"), 0);
	pass_seconds(2);
	json_array_remove(sim_recording()->events, json_array_size(sim_recording()->events) - 1);
	send_signal(helper_process("ballast-recording"), SIGKILL);
	pass_seconds(5);
	assert_int_equal(events_of_type("end"), 3);
	stop_agent();
	assert_int_equal(events_of_type("start"), 3);
	assert_int_equal(events_of_type("agent"), 3);
}

SCENARIO(log_that_lost_its_end_to_a_power_cut_doubles_nothing)
{
	AUTO_FREE char *log = NULL;

	boot();
	start_agent("");
	finish(run(ALICE, "name=kept"), 0);
	pass_seconds(2);
	log = xasprintf("%s\n", read_file("/var/lib/ballast/events.jsonl"));
	finish(run(ALICE, "name=cut"), 0);
	pass_seconds(2);
	kill_agent();
	write_file("/var/lib/ballast/events.jsonl", log);
	step_clock(-3600);
	start_agent(NULL);
	pass_seconds(2);
	assert_int_equal(events_of_type("end"), 2);
	assert_int_equal(events_of_type("agent"), 2);
}

SCENARIO(stop_records_the_interval_so_far)
{
	boot();
	start_agent("");
	pass_seconds(20);
	stop_agent_for_handover();
	assert_int_equal(frame_count(), 1);
	assert_near(figure(last_frame(), "end_time") - figure(last_frame(), "start_time"), 20, 0.5);
}

SCENARIO(full_disk_shows_and_stops_nothing_else)
{
	boot();
	start_agent("RecordingInterval=5s");
	pass_frame();
	assert_true(is_working());
	sim_recording()->disk_full = true;
	pass_seconds(15);
	assert_false(is_working());
	assert_true(figure(look("status"), "recording.frames_lost") >= 3);
	assert_non_null(run(ALICE, "cpus=1")->cgroup);
	assert_non_null(ask(ALICE, "recorded_frame"));
	sim_recording()->disk_full = false;
	pass_frame();
	assert_true(is_working());
	assert_int_equal(json_array_size(json_at(look("status"), "warnings")), 0);
}

SCENARIO(stuck_disk_makes_one_long_frame_and_no_backlog)
{
	boot();
	start_agent("RecordingInterval=5s");
	pass_frame();
	sim_recording()->hangs = true;
	pass_seconds(100);
	assert_false(is_working());
	assert_null(ask(ALICE, "recorded_frame"));
	assert_contains(last_refusal(), "does not keep up");
	assert_non_null(run(ALICE, "cpus=1")->cgroup);
	sim_recording()->hangs = false;
	pass_seconds(0); /* in which it catches up */
	pass_seconds(1.4);
	assert_int_equal(frame_count(), 3);
	assert_near(figure(last_frame(), "end_time") - figure(last_frame(), "start_time"), 97, 5);
	assert_int_equal(json_array_size(json_at(look("status"), "warnings")), 0);
}

SCENARIO(helper_is_told_who_asks_and_not_by_the_client)
{
	const json_t *message;

	boot();
	start_agent("PrivateData=yes");
	message = json_object_get(ask(ALICE, "recorded_events uid=0 sees_all=true"), "handed_over");
	assert_int_equal(json_get_u64(message, "uid"), ALICE);
	assert_true(json_is_false(json_object_get(message, "sees_all")));
}

SCENARIO(observer_and_recording_no_record_nothing)
{
	boot();
	start_observer("");
	pass_seconds(70);
	assert_null(helper_process("ballast-recording"));
	assert_null(ask(ROOT, "recorded_frame"));
	assert_contains(last_refusal(), "only observes");
	stop_agent();
	start_agent("");
	pass_seconds(1);
	reload_agent("Recording=no");
	pass_seconds(70);
	assert_null(helper_process("ballast-recording"));
	assert_null(ask(ROOT, "recorded_frame"));
	assert_contains(last_refusal(), "Recording=yes");
	assert_int_equal(frame_count(), 0);
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
