// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What the node's recording costs in CPU time and on disk, against atop -w at the same interval. */

#include <sys/stat.h>

#include "base/file.h"
#include "base/random.h"
#include "bench.h"
#include "recording/lines.h"

#define WINDOWS 7
#define JOBS 50
#define FRAMES_A_DAY (86400.0 / FRAME_SECONDS)

static double bytes_in(const char *directory, const char *pattern)
{
	AUTO_PATH_LIST struct path_list files = {};
	struct stat status;
	double bytes = 0;

	list_matching(directory, pattern, &files);
	for (size_t i = 0; i < files.count; i++)
		bytes += stat(files.paths[i], &status) == 0 ? (double)status.st_size : 0;
	return bytes;
}

/* Each window then has one frame inside it. */
static void sleep_until_mid_interval(const struct bench *bench)
{
	sleep_until_phase(bench, 0.75);
}

struct setup {
	const char *recording;
	bool enforces;
	size_t jobs;
};

static pid_t start_agent_with(struct bench *bench, const struct setup *setup, bool records)
{
	write_settings(bench, "Recording=%s RecordingInterval=%u\n", records ? "yes" : "no",
		       bench->interval_seconds);
	return setup->enforces ? start_enforcer(bench) : start_recording_observer(bench);
}

static double agent_ms_without(struct bench *bench, pid_t agent)
{
	struct samples ms = {};

	sleep_until_mid_interval(bench);
	for (int i = 0; i < WINDOWS; i++) {
		double before_ns = process_cpu_ns(agent);

		sleep_until_mid_interval(bench);
		samples_add(&ms, (process_cpu_ns(agent) - before_ns) / 1e6);
	}
	return samples_median(&ms);
}

void check_last_frame(size_t jobs)
{
	AUTO_JSON json_t *frame = ask_agent("recorded_frame", "place", "last");
	AUTO_JSON json_t *status = ask_agent("status", "place", NULL);

	if (json_array_size(json_object_get(frame, "jobs")) < jobs ||
	    json_array_size(json_object_get(frame, "processes")) < 10 ||
	    json_get_bool(frame, "processes_partial") ||
	    json_get_int(json_object_get(status, "recording"), "frames_lost"))
		die("the recording lacks frames, jobs or processes");
}

static void compare_with_atop(struct bench *bench, const struct setup *setup, pid_t agent,
			      double plain_ms)
{
	AUTO_FREE char *log = xasprintf("%s/atop", bench->scratch);
	AUTO_FREE char *interval = xasprintf("%u", bench->interval_seconds);
	struct samples atop_ms = {}, helper_ms = {}, added_ms = {}, own_ms = {}, ratios = {};
	struct samples whole_ratios = {}, day_mb = {}, byte_ratios = {};
	struct family family;
	pid_t atop, helper;

	/* Its samples fall in the windows' middles. Without ATOPACCT= it turns on accounting. */
	sleep_until_mid_interval(bench);
	usleep(bench->interval_seconds * 400000);
	atop = start_program((char *[]){ "env", "ATOPACCT=", "atop", "-w", log, interval, NULL });
	sleep(2 * bench->interval_seconds);
	family = family_of(agent);
	helper = family_find(&family, RECORDING_HELPER);
	sleep_until_mid_interval(bench);
	for (int i = 0; i < WINDOWS; i++) {
		double agent_ns = process_cpu_ns(agent), helper_ns = process_cpu_ns(helper);
		double atop_ns = process_cpu_ns(atop), own_ns;
		double bytes = bytes_in(setup->recording, "*.rec");
		double atop_bytes = bytes_in(bench->scratch, "atop");

		sleep_until_mid_interval(bench);
		agent_ns = process_cpu_ns(agent) - agent_ns;
		helper_ns = process_cpu_ns(helper) - helper_ns;
		atop_ns = process_cpu_ns(atop) - atop_ns;
		own_ns = helper_ns + MAX(agent_ns - plain_ms * 1e6, 0);
		samples_add(&atop_ms, atop_ns / 1e6);
		samples_add(&helper_ms, helper_ns / 1e6);
		samples_add(&added_ms, agent_ns / 1e6 - plain_ms);
		samples_add(&own_ms, own_ns / 1e6 / FRAME_SECONDS);
		samples_add(&ratios, own_ns / atop_ns);
		samples_add(&whole_ratios, (agent_ns + helper_ns) / atop_ns);
		bytes = bytes_in(setup->recording, "*.rec") - bytes;
		samples_add(&day_mb, bytes * FRAMES_A_DAY / 1e6);
		samples_add(&byte_ratios, bytes / (bytes_in(bench->scratch, "atop") - atop_bytes));
	}
	stop_program(atop);
	check_last_frame(setup->jobs);
	report(bench, "atop -w, ms of CPU an interval", &atop_ms, NO_TARGET);
	report(bench, RECORDING_HELPER ", the same", &helper_ms, NO_TARGET);
	report(bench, "what it adds to the agent, the same", &added_ms, NO_TARGET);
	report(bench, "those two / atop -w", &ratios, 0.1);
	report(bench, "the whole agent and helper / atop -w", &whole_ratios, NO_TARGET);
	report(bench, "those two at a frame a minute, ms a second", &own_ms, NO_TARGET);
	report(bench, "MB a day at a frame a minute", &day_mb, setup->enforces ? 20 : NO_TARGET);
	report(bench, "its bytes / atop's", &byte_ratios, NO_TARGET);
	report_one(bench, RECORDING_HELPER ", MiB resident", resident_mib(helper), NO_TARGET);
}

/* No two frames are alike in its load, memory or writes. */
void be_recorded_job(void)
{
	FILE *file = tmpfile();

	for (;;) {
		size_t bytes = 64 * KIB + random_below(512 * KIB);
		AUTO_FREE char *memory = memset(xmalloc(bytes), 1, bytes);

		if (pwrite(fileno(file), memory, random_below(32 * KIB), 0) < 0)
			_exit(EXIT_FAILURE);
		usleep(1000000 + random_below(3000000));
	}
}

/* Each runs this program again, which comes to be_recorded_job(). */
static void start_jobs(const struct bench *bench, pid_t agent, pid_t *clients)
{
	AUTO_FREE char *ballast = xasprintf("%s/ballast", bench->build_directory);
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);

	for (size_t i = 0; i < JOBS; i++) {
		AUTO_FREE char *name =
			xasprintf("run-%08" PRIx64, (uint64_t)random_below(UINT32_MAX));
		AUTO_FREE char *mem = xasprintf("%" PRIu64 "M", 8 + (uint64_t)random_below(8));

		clients[i] = start_program((char *[]){ ballast, "run", "--no-wait", "--name", name,
						       "--mem", mem, "--", self, BE_JOB, NULL });
		wait_for_jobs(bench, agent, i + 1);
	}
}

static void measure(struct bench *bench, bool enforces)
{
	const struct setup setup = { enforces ? OWN_RECORDING : bench->scratch, enforces,
				     enforces ? JOBS : 1 };
	pid_t agent = start_agent_with(bench, &setup, false), clients[JOBS];
	double plain_ms, plain_mib;

	heading(bench, "Recording %zu job%s every %u s", setup.jobs, enforces ? "s" : "",
		bench->interval_seconds);
	if (enforces)
		start_jobs(bench, agent, clients);
	plain_ms = agent_ms_without(bench, agent);
	plain_mib = resident_mib(agent);
	stop_program(agent);
	agent = start_agent_with(bench, &setup, true);
	compare_with_atop(bench, &setup, agent, plain_ms);
	report_one(bench, "what it adds to the agent, MiB resident",
		   resident_mib(agent) - plain_mib, NO_TARGET);
	for (size_t i = 0; enforces && i < JOBS; i++)
		stop_program(clients[i]);
	stop_program(agent);
}

void bench_recording(struct bench *bench)
{
	measure(bench, false);
}

void bench_recording_jobs(struct bench *bench)
{
	measure(bench, true);
}
