// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What the node's recording costs in CPU time and on disk, against atop -w at the same interval. */

#include <ftw.h>
#include <signal.h>
#include <sys/wait.h>

#include "agent/agent.h"
#include "apply/systemd.h"
#include "base/client.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/host_loop.h"
#include "base/host_pressure.h"
#include "base/random.h"
#include "bench.h"
#include "measure/probes.h"
#include "recording/lines.h"

#define WINDOWS 7
#define JOBS 50
#define DEFAULT_INTERVAL_SECONDS 60
#define FRAMES_A_DAY (86400.0 / DEFAULT_INTERVAL_SECONDS)

/*
 * ballastd --observe writes nothing, and only an observer may run on this machine. So this is the
 * agent's own code, with the one option that ballastd never sets.
 */
static _Noreturn void be_recording_observer(struct bench *bench, const char *directory)
{
	const struct agent_options options = { .config_path = bench->settings,
					       .state_directory = directory,
					       .observe = true,
					       .watched = &bench->cgroup,
					       .watched_count = 1,
					       .recording_directory = directory };
	struct agent agent;
	struct error error;
	sigset_t stop;

	host.loop = &linux_loop;
	host.pressure = &linux_pressure;
	host.probes = &bpf_probes;
	host.systemd = &dbus_systemd;
	sigemptyset(&stop);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	signal(SIGPIPE, SIG_IGN);
	if (!freopen("/dev/null", "w", stderr) || agent_open(&agent, &options, &error) < 0 ||
	    sd_event_add_signal(agent.loop, NULL, SIGTERM, NULL, NULL) < 0)
		_exit(EXIT_FAILURE);
	agent_start(&agent);
	sd_event_loop(agent.loop);
	agent_stop(&agent, STOP_AND_RESTORE);
	agent_close(&agent);
	_exit(EXIT_SUCCESS);
}

static pid_t start_own_observer(struct bench *bench, const char *directory)
{
	pid_t pid = fork_child();

	if (pid == 0)
		be_recording_observer(bench, directory);
	wait_for_jobs(bench, pid, 1);
	return pid;
}

static json_t *ask(const char *op, const char *key, const char *value)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *request = request_new(op);
	json_t *result = NULL;
	struct error error;

	json_put_text(request, key, value);
	if (client_call(&client, request, &result, &error) < 0)
		die("%s", error.text);
	return result;
}

static pid_t find_helper(pid_t agent)
{
	AUTO_PATH_LIST struct path_list processes = {};

	list_matching("/proc", "[1-9]*", &processes);
	for (size_t i = 0; i < processes.count; i++) {
		AUTO_FREE char *comm = NULL;
		uint64_t parent;

		if (attribute_read(processes.paths[i], "comm", &comm) == 0 &&
		    strncmp(comm, RECORDING_HELPER, COMM_SIZE - 1) == 0 &&
		    attribute_read_field(processes.paths[i], "status", "PPid", &parent) == 0 &&
		    parent == (uint64_t)agent)
			return (pid_t)strtol(basename(processes.paths[i]), NULL, 10);
	}
	die(RECORDING_HELPER " does not run");
}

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

/* Each window then has one frame in its middle, since they end on the clock's multiples. */
static void sleep_until_mid_interval(const struct bench *bench)
{
	uint64_t interval_ns = bench->interval_seconds * NS_PER_SEC;

	host.wait(-1, interval_ns - (realtime_ns() + interval_ns / 4) % interval_ns);
}

struct setup {
	char *scratch; /* for the settings, and atop's file */
	const char *recording;
	bool enforces;
	size_t jobs;
};

static pid_t start_agent_with(struct bench *bench, const struct setup *setup, bool records)
{
	AUTO_FREE char *text = xasprintf("Recording=%s RecordingInterval=%u\n",
					 records ? "yes" : "no", bench->interval_seconds);

	REPLACE_PTR(bench->settings, xasprintf("%s/ballast.conf", setup->scratch));
	if (file_replace(bench->settings, text, 0600, SURVIVES_CRASH) < 0)
		die("cannot write %s", bench->settings);
	return setup->enforces ? start_enforcer(bench) :
				 start_own_observer(bench, setup->recording);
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

/* A recording that is empty would be cheap. */
static void check_last_frame(const struct setup *setup)
{
	AUTO_JSON json_t *frame = ask("recorded_frame", "place", "last");
	AUTO_JSON json_t *status = ask("status", "place", NULL);

	if (json_array_size(json_object_get(frame, "jobs")) < setup->jobs ||
	    json_array_size(json_object_get(frame, "processes")) < 10 ||
	    json_get_bool(frame, "processes_partial") ||
	    json_get_int(json_object_get(status, "recording"), "frames_lost"))
		die("the recording lacks frames, jobs or processes");
}

static void compare_with_atop(struct bench *bench, const struct setup *setup, pid_t agent,
			      double plain_ms)
{
	AUTO_FREE char *log = xasprintf("%s/atop", setup->scratch);
	AUTO_FREE char *interval = xasprintf("%u", bench->interval_seconds);
	struct samples atop_ms = {}, helper_ms = {}, added_ms = {}, own_ms = {}, ratios = {};
	struct samples whole_ratios = {};
	double bytes, atop_bytes;
	pid_t atop, helper;

	/* Its samples fall in the windows' middles. Without ATOPACCT= it turns on accounting. */
	sleep_until_mid_interval(bench);
	usleep(bench->interval_seconds * 400000);
	atop = start_program((char *[]){ "env", "ATOPACCT=", "atop", "-w", log, interval, NULL });
	sleep(2 * bench->interval_seconds);
	sleep_until_mid_interval(bench);
	helper = find_helper(agent);
	bytes = bytes_in(setup->recording, "*.rec");
	atop_bytes = bytes_in(setup->scratch, "atop");
	for (int i = 0; i < WINDOWS; i++) {
		double agent_ns = process_cpu_ns(agent), helper_ns = process_cpu_ns(helper);
		double atop_ns = process_cpu_ns(atop), own_ns;

		sleep_until_mid_interval(bench);
		agent_ns = process_cpu_ns(agent) - agent_ns;
		helper_ns = process_cpu_ns(helper) - helper_ns;
		atop_ns = process_cpu_ns(atop) - atop_ns;
		own_ns = helper_ns + MAX(agent_ns - plain_ms * 1e6, 0);
		samples_add(&atop_ms, atop_ns / 1e6);
		samples_add(&helper_ms, helper_ns / 1e6);
		samples_add(&added_ms, agent_ns / 1e6 - plain_ms);
		samples_add(&own_ms, own_ns / 1e6 / DEFAULT_INTERVAL_SECONDS);
		samples_add(&ratios, own_ns / atop_ns);
		samples_add(&whole_ratios, (agent_ns + helper_ns) / atop_ns);
	}
	bytes = (bytes_in(setup->recording, "*.rec") - bytes) / WINDOWS;
	atop_bytes = (bytes_in(setup->scratch, "atop") - atop_bytes) / WINDOWS;
	stop_program(atop);
	check_last_frame(setup);
	report(bench, "atop -w, ms of CPU an interval", &atop_ms, NO_TARGET);
	report(bench, RECORDING_HELPER ", the same", &helper_ms, NO_TARGET);
	report(bench, "what it adds to the agent, the same", &added_ms, NO_TARGET);
	report(bench, "those two / atop -w", &ratios, 0.1);
	report(bench, "the whole agent and helper / atop -w", &whole_ratios, NO_TARGET);
	report(bench, "those two at a frame a minute, ms a second", &own_ms, NO_TARGET);
	report_one(bench, "MB a day at a frame a minute", bytes * FRAMES_A_DAY / 1e6,
		   setup->enforces ? 20 : NO_TARGET);
	report_one(bench, "its bytes / atop's", bytes / atop_bytes, NO_TARGET);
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

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	return remove(path);
}

static void measure(struct bench *bench, bool enforces)
{
	char scratch[] = "/var/tmp/ballast-bench-XXXXXX";
	AUTO_FREE char *own = xasprintf("%s/recording", mkdtemp(scratch) ?: "");
	const struct setup setup = { scratch, enforces ? OWN_RECORDING : own, enforces,
				     enforces ? JOBS : 1 };
	pid_t agent = start_agent_with(bench, &setup, false), clients[JOBS];
	double plain_ms, plain_mib;

	printf("\nRecording %zu job%s every %u s\n", setup.jobs, enforces ? "s" : "",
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
	nftw(scratch, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
	free(TAKE_PTR(bench->settings));
}

void bench_recording(struct bench *bench)
{
	measure(bench, false);
}

void bench_recording_jobs(struct bench *bench)
{
	measure(bench, true);
}
