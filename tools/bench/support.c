// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Starting programs, and timing them. */

#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

#include "base/client.h"
#include "base/clock.h"
#include "base/file.h"
#include "bench.h"

#define YARDSTICK_READS 200

void die(const char *format, ...)
{
	va_list values;

	va_start(values, format);
	fprintf(stderr, "bench: %s\n", xvasprintf(format, values));
	va_end(values);
	_exit(EXIT_FAILURE);
}

double resident_mib(pid_t pid)
{
	AUTO_FREE char *directory = xasprintf("/proc/%d", pid);
	uint64_t kib;

	if (attribute_read_field(directory, "status", "VmRSS", &kib) < 0)
		die("cannot read %s/status", directory);
	return (double)kib / 1024;
}

pid_t fork_child(void)
{
	pid_t parent = getpid(), pid = fork();

	if (pid < 0)
		die("cannot start a process: %s; try fewer with --processes", strerror(errno));
	if (pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != parent))
		_exit(EXIT_FAILURE);
	return pid;
}

pid_t start_program(char *const command[])
{
	return start_program_into(NULL, command);
}

pid_t start_program_into(FILE *output, char *const command[])
{
	pid_t pid = fork_child();

	if (pid == 0) {
		int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);

		dup2(output ? fileno(output) : nowhere, STDOUT_FILENO);
		dup2(nowhere, STDERR_FILENO);
		execvp(command[0], command);
		_exit(127);
	}
	return pid;
}

void stop_program(pid_t pid)
{
	if (waitpid(pid, NULL, WNOHANG) != 0)
		die("process %d ended before it was measured", pid);
	kill(pid, SIGTERM);
	waitpid(pid, NULL, 0);
}

double run_program(char *const command[])
{
	uint64_t start_ns = monotonic_ns();
	int status;

	if (waitpid(start_program(command), &status, 0) < 0 || status != 0)
		die("%s failed", command[0]);
	return (double)(monotonic_ns() - start_ns);
}

double process_cpu_ns(pid_t pid)
{
	struct timespec used;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
		die("process %d has gone", pid);
	return (double)used.tv_sec * 1e9 + (double)used.tv_nsec;
}

double wait_for_cpu_ns(pid_t pid, const char *name)
{
	struct rusage used;
	int status;

	if (wait4(pid, &status, 0, &used) < 0 || status != 0)
		die("%s failed", name);
	return (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1e9 +
		(double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) * 1e3;
}

void pin_to_this_cpu(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof(one), &one) < 0)
		die("cannot keep to one CPU: %s", strerror(errno));
}

void sleep_until_phase(const struct bench *bench, double share)
{
	uint64_t interval_ns = bench->interval_seconds * NS_PER_SEC;
	uint64_t phase_ns = (uint64_t)((share - floor(share)) * (double)interval_ns);

	host.wait(-1, interval_ns - (realtime_ns() - phase_ns) % interval_ns);
}

double yardstick_ms(void)
{
	double before_ns = process_cpu_ns(getpid());
	uint64_t unused;

	for (int i = 0; i < YARDSTICK_READS; i++)
		attribute_read_u64("/proc/self", "stat", &unused);
	return (process_cpu_ns(getpid()) - before_ns) / 1e6;
}

double run_ballast(const struct bench *bench, char *command, char *argument)
{
	AUTO_FREE char *program = xasprintf("%s/ballast", bench->build_directory);

	return run_program((char *[]){ program, command, argument, NULL });
}

/* In hundredths of a second, over all CPUs. */
static double idle_centiseconds(void)
{
	AUTO_FREE char *uptime = NULL;

	if (attribute_read("/proc", "uptime", &uptime) < 0)
		die("cannot read /proc/uptime");
	return strtod(strchrnul(uptime, ' '), NULL) * 100;
}

double busy_seconds(void)
{
	return (double)monotonic_ns() / 1e9 * (double)sysconf(_SC_NPROCESSORS_ONLN) -
		idle_centiseconds() / 100;
}

void wait_until_idle(void)
{
	for (int attempt = 0; attempt < 50; attempt++) {
		double before = idle_centiseconds();

		usleep(100000);
		if (idle_centiseconds() - before >= 8.5 * (double)sysconf(_SC_NPROCESSORS_ONLN))
			return;
	}
}

static bool agent_has_jobs(size_t count)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *request = request_new("jobs");
	AUTO_JSON json_t *jobs = NULL;
	struct error error;

	return client_call(&client, request, &jobs, &error) == 0 && json_array_size(jobs) >= count;
}

void wait_for_jobs(const struct bench *bench, pid_t agent, size_t count)
{
	while (!agent_has_jobs(count)) {
		if (waitpid(agent, NULL, WNOHANG) != 0)
			die("the agent did not start; to see why, run %s/ballastd --observe "
			    "--watch %s",
			    bench->build_directory, bench->cgroup);
		usleep(10000);
	}
}

json_t *ask_agent(const char *op, const char *key, const char *value)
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

void write_settings(struct bench *bench, const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	va_list values;

	va_start(values, format);
	text = xvasprintf(format, values);
	va_end(values);
	REPLACE_PTR(bench->settings, xasprintf("%s/ballast.conf", bench->scratch));
	if (file_replace(bench->settings, text, 0600, SURVIVES_CRASH) < 0)
		die("cannot write %s", bench->settings);
}

/* With no cgroup to watch, it enforces. */
static pid_t start_agent(const struct bench *bench, const char *name, char *watched)
{
	AUTO_FREE char *program = xasprintf("%s/%s", bench->build_directory, name);
	pid_t pid = start_program((char *[]){ program, "--config", bench->settings ?: "/dev/null",
					      watched ? "--observe" : NULL, "--watch", watched,
					      "--state-dir", bench->scratch, NULL });

	wait_for_jobs(bench, pid, watched ? 1 : 0);
	return pid;
}

pid_t start_observer(const struct bench *bench)
{
	return start_agent(bench, "ballastd", bench->cgroup);
}

pid_t start_recording_observer(const struct bench *bench)
{
	return start_agent(bench, "bench-observer", bench->cgroup);
}

bool is_guest(void)
{
	return path_exists("/run/guest");
}

pid_t start_enforcer(const struct bench *bench)
{
	if (!is_guest())
		die("this part changes cgroups, so it runs only in the guest; use make "
		    "bench-guest");
	return start_agent(bench, "ballastd", NULL);
}
