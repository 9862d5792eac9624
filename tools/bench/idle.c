// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The agent and its helpers against top: with the default settings, and with everything on.
 *
 * A median of short windows would leave out what happens once a minute. So each round has a window
 * with a recorded frame in it, a quiet one, and one with a scrape, and weighs them as a minute
 * does.
 */

#include <signal.h>

#include "base/address.h"
#include "base/client.h"
#include "base/file.h"
#include "bench.h"
#include "recording/lines.h"

#define ROUNDS 11
#define SCRAPE_SECONDS 15
#define METRICS_ADDRESS "127.0.0.1:9753"
#define CONTAINERS 4
#define LOGINS 2
#define GPU_JOBS 4

enum window {
	WITH_FRAME,
	QUIET,
	WITH_SCRAPE,
	WINDOWS,
};

struct comparison {
	const char *title;
	bool scrapes;
	double agent_target, agent_target_mib; /* for the agent alone */
	double family_target, family_target_mib; /* with its helpers */
};

static const struct comparison defaults = { "The default settings", .agent_target = 1.0 / 1000,
					    .agent_target_mib = 6.5 };
static const struct comparison everything = { "Everything on", .scrapes = true,
					      .family_target = 1.0 / 200, .family_target_mib = 20 };

static void scrape(void)
{
	static const char request[] = "GET /metrics HTTP/1.0\r\n\r\n";
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	AUTO_FCLOSE FILE *reply = NULL;
	AUTO_FREE char *text = NULL;
	union address address;
	struct error error;
	size_t size = 0;

	if (parse_address(METRICS_ADDRESS, &address, &error) < 0 ||
	    connect(fd, &address.any, sizeof(address.v4)) < 0 ||
	    write_all(fd, request, strlen(request)) < 0 || !(reply = fdopen(take_fd(&fd), "r")) ||
	    getdelim(&text, &size, '\0', reply) < 0 || !strstr(text, "\nballast_job_"))
		die("cannot scrape the jobs' metrics from " METRICS_ADDRESS);
}

/* Adds each one's milliseconds of CPU a second. A frame is due a quarter into the first window. */
static void measure_round(const struct bench *bench, const struct comparison *comparison,
			  const struct family *family, struct samples *ms)
{
	double seconds = (double)bench->interval_seconds / WINDOWS;
	double marks_ns[WINDOWS + 1][FAMILY_LIMIT];

	for (int window = 0; window <= WINDOWS; window++) {
		for (size_t i = 0; i < family->count; i++)
			marks_ns[window][i] = process_cpu_ns(family->members[i].pid);
		if (window == WITH_SCRAPE && comparison->scrapes)
			scrape();
		if (window < WINDOWS)
			sleep_until_phase(bench, (window + 0.75) / WINDOWS);
	}
	for (size_t i = 0; i < family->count; i++) {
		double ns[WINDOWS], rate;

		for (int window = 0; window < WINDOWS; window++)
			ns[window] = marks_ns[window + 1][i] - marks_ns[window][i];
		if (!comparison->scrapes)
			ns[QUIET] = ns[WITH_SCRAPE] = (ns[QUIET] + ns[WITH_SCRAPE]) / 2;
		rate = ns[QUIET] / seconds + (ns[WITH_FRAME] - ns[QUIET]) / FRAME_SECONDS +
			(ns[WITH_SCRAPE] - ns[QUIET]) / SCRAPE_SECONDS;
		samples_add(&ms[i], rate / 1e6);
	}
}

static pid_t start_top(FILE *output)
{
	return start_program_into(output, (char *[]){ "top", "-b", "-d1", NULL });
}

/* It writes only at the end of a refresh, and then sleeps for a second. */
static void await_refresh(FILE *output)
{
	off_t start = lseek(fileno(output), 0, SEEK_END), before, now = start;

	do {
		before = now;
		usleep(300000);
		now = lseek(fileno(output), 0, SEEK_END);
	} while (now == start || now != before);
}

/*
 * An emulated top needs seconds for one refresh, and the emulator runs one CPU at a time, so top's
 * time would show in the agent's. There it runs afterwards, and a refresh stands for a second.
 */
static void measure_top_alone(unsigned rounds, struct samples *top_ms)
{
	AUTO_FCLOSE FILE *output = tmpfile();
	pid_t top = start_top(output);

	await_refresh(output);
	for (unsigned round = 0; round < rounds; round++) {
		double before_ns = process_cpu_ns(top);

		await_refresh(output);
		samples_add(top_ms, (process_cpu_ns(top) - before_ns) / 1e6);
	}
	stop_program(top);
}

static void report_cpu(struct bench *bench, const struct comparison *comparison,
		       const struct family *family, const struct samples *ms,
		       const struct samples *top_ms)
{
	struct samples sums = {}, agent_ratios = {}, family_ratios = {};

	for (size_t round = 0; round < top_ms->count; round++) {
		double sum = 0;

		for (size_t i = 0; i < family->count; i++)
			sum += ms[i].values[round];
		samples_add(&sums, sum);
		samples_add(&agent_ratios, ms[0].values[round] / top_ms->values[round]);
		samples_add(&family_ratios, sum / top_ms->values[round]);
	}
	for (size_t i = 0; i < family->count; i++) {
		AUTO_FREE char *what = xasprintf("%s, ms of CPU a second", family->members[i].name);

		report(bench, what, &ms[i], NO_TARGET);
	}
	report(bench, "all of them, ms of CPU a second", &sums, NO_TARGET);
	report(bench, is_guest() ? "top, ms of CPU a refresh" : "top, ms of CPU a second", top_ms,
	       NO_TARGET);
	report(bench, "the agent / top", &agent_ratios, comparison->agent_target);
	report(bench, "the agent and its helpers / top", &family_ratios, comparison->family_target);
}

/*
 * The sum of RSS counts the C library once for each helper. PSS gives most of it away to whatever
 * else runs, which here is ten thousand processes. So the target is for each page counted once.
 */
static void report_memory(struct bench *bench, const struct comparison *comparison,
			  const struct family *family)
{
	double rss_mib = 0, pss_mib = 0;

	for (size_t i = 0; i < family->count; i++) {
		AUTO_FREE char *what = xasprintf("%s, MiB resident", family->members[i].name);
		double mib = resident_mib(family->members[i].pid);

		report_one(bench, what, mib, i == 0 ? comparison->agent_target_mib : NO_TARGET);
		rss_mib += mib;
		pss_mib += proportional_mib(family->members[i].pid);
	}
	report_one(bench, "all of them, sum of RSS, MiB", rss_mib, NO_TARGET);
	report_one(bench, "all of them, sum of PSS, MiB", pss_mib, NO_TARGET);
	report_one(bench, "all of them, each page once, MiB", family_distinct_mib(family),
		   comparison->family_target_mib);
}

static void compare_with_top(struct bench *bench, const struct comparison *comparison, pid_t agent)
{
	unsigned rounds = MIN(bench->rounds, ROUNDS);
	struct samples ms[FAMILY_LIMIT] = {}, top_ms = {};
	pid_t top = is_guest() ? 0 : start_top(NULL);
	struct family family;

	heading(bench, "%s, %s, with %u processes", comparison->title,
		is_guest() ? "enforcing" : "observing", bench->processes);
	sleep(bench->interval_seconds); /* past the start, and the first frame */
	family = family_of(agent);
	family_find(&family, RECORDING_HELPER);
	sleep_until_phase(bench, -0.25 / WINDOWS);
	for (unsigned round = 0; round < rounds; round++) {
		double before_ns = top ? process_cpu_ns(top) : 0;

		measure_round(bench, comparison, &family, ms);
		if (top)
			samples_add(&top_ms,
				    (process_cpu_ns(top) - before_ns) / 1e6 /
					    bench->interval_seconds);
	}
	report_memory(bench, comparison, &family);
	check_last_frame(0);
	if (top)
		stop_program(top);
	else
		measure_top_alone(rounds, &top_ms);
	report_cpu(bench, comparison, &family, ms, &top_ms);
}

void bench_defaults(struct bench *bench)
{
	pid_t agent;

	write_settings(bench, "RecordingInterval=%u\n", bench->interval_seconds);
	agent = is_guest() ? start_enforcer(bench) : start_recording_observer(bench);
	compare_with_top(bench, &defaults, agent);
	stop_program(agent);
}

/* Where Podman and logind would put them. The agent knows both by their cgroups alone. */
static pid_t start_in_scope(char *slice, unsigned number)
{
	AUTO_FREE char *unit = xasprintf(
		streq(slice, "machine.slice") ? "libpod-%064x" : "session-bench%u", number);

	return start_program((char *[]){ "systemd-run", "--scope", "--slice", slice, "--unit", unit,
					 "sleep", "infinity", NULL });
}

static size_t count_jobs_of(const char *source)
{
	AUTO_JSON json_t *jobs = ask_agent("jobs", "place", NULL);
	size_t count = 0;

	for (size_t i = 0; i < json_array_size(jobs); i++)
		count += streq(json_get_text(json_array_get(jobs, i), "source"), source);
	return count;
}

/* A feature that did not start would be cheap. */
static void check_everything_is_on(void)
{
	AUTO_JSON json_t *power = ask_agent("power", "place", NULL);

	if (count_jobs_of("run") != GPU_JOBS || count_jobs_of("container") != CONTAINERS ||
	    count_jobs_of("user") != LOGINS)
		die("the agent lacks some of the jobs, containers or logins");
	if (!(json_get_real(power, "cap_watts") > 0) || !json_get_int(power, "readings"))
		die("the power cap is not in force");
	check_busy_gpus(GPU_JOBS);
}

void bench_everything(struct bench *bench)
{
	pid_t agent, others[CONTAINERS + LOGINS + GPU_JOBS];
	size_t count = 0;

	if (!getenv("GPU_DIRECTORY"))
		die("this part needs stand-in GPUs; use make bench-guest");
	write_settings(bench,
		       "RecordingInterval=%u MetricsListen=" METRICS_ADDRESS "\n"
		       "PowerCap=5kW FollowProcesses=yes\n"
		       "[gpus] Vendors=nvidia Isolate=yes Power=yes\n"
		       "[guard] Enforce=yes\n"
		       "[containers] Enforce=yes\n"
		       "[users] Enforce=yes Mem=1G Cpus=1 Tasks=1000 Penalties=50%%:30m Cron=yes\n",
		       bench->interval_seconds);
	agent = start_enforcer(bench);
	for (unsigned i = 1; i <= CONTAINERS; i++)
		others[count++] = start_in_scope("machine.slice", i);
	for (unsigned i = 1; i <= LOGINS; i++) {
		AUTO_FREE char *slice = xasprintf("user-%u.slice", 2000 + i);

		others[count++] = start_in_scope(slice, i);
	}
	for (unsigned i = 0; i < GPU_JOBS; i++)
		others[count++] = start_program((char *[]){ "ballast", "run", "--gpus", "1",
							    "--mem", "64M", "gpu-load", NULL });
	wait_for_jobs(bench, agent, count);
	compare_with_top(bench, &everything, agent);
	check_everything_is_on();
	while (count)
		stop_program(others[--count]);
	stop_program(agent);
}
