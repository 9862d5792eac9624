// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Starting programs, and reporting medians. */

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/prctl.h>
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

void samples_add(struct samples *samples, double value)
{
	if (samples->count < SAMPLES_LIMIT)
		samples->values[samples->count++] = value;
}

static int compare_values(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static double quantile(const struct samples *samples, double share)
{
	struct samples sorted = *samples;
	double position = share * (double)(sorted.count - 1);
	size_t below = (size_t)position, above = MIN(below + 1, sorted.count - 1);

	qsort(sorted.values, sorted.count, sizeof(sorted.values[0]), compare_values);
	return sorted.values[below] +
		(position - (double)below) * (sorted.values[above] - sorted.values[below]);
}

double samples_median(const struct samples *samples)
{
	return quantile(samples, 0.5);
}

void report(struct bench *bench, const char *what, const struct samples *samples, double target)
{
	double median = samples_median(samples);

	printf("  %-42s %9.4g", what, median);
	if (samples->count > 1)
		printf("  (%.4g to %.4g)", quantile(samples, 0.25), quantile(samples, 0.75));
	if (target != NO_TARGET) {
		printf("  at most %g: %s", target, median <= target ? "met" : "MISSED");
		bench->missed += median > target;
	}
	putchar('\n');
}

void report_one(struct bench *bench, const char *what, double value, double target)
{
	report(bench, what, &(struct samples){ { value }, 1 }, target);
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

/* With no cgroup to watch, it enforces. */
static pid_t start_agent(const struct bench *bench, char *watched)
{
	AUTO_FREE char *program = xasprintf("%s/ballastd", bench->build_directory);
	pid_t pid =
		start_program((char *[]){ program, "--config", bench->settings ?: "/dev/null",
					  watched ? "--observe" : NULL, "--watch", watched, NULL });

	wait_for_jobs(bench, pid, watched ? 1 : 0);
	return pid;
}

pid_t start_observer(const struct bench *bench)
{
	return start_agent(bench, bench->cgroup);
}

pid_t start_enforcer(const struct bench *bench)
{
	if (access("/run/guest", F_OK) < 0)
		die("this part changes cgroups, so it runs only in the guest; use make "
		    "bench-guest");
	return start_agent(bench, NULL);
}
