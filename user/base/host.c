// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/host.h"

#include <poll.h>
#include <syslog.h>

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SEC + now.tv_nsec;
}

static bool wait_readable(int fd, uint64_t timeout_ns)
{
	struct pollfd wanted = { .fd = fd, .events = POLLIN };

	return TEMP_FAILURE_RETRY(poll(&wanted, 1, (int)howmany(timeout_ns, NS_PER_MS))) > 0;
}

static bool stderr_is_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	char identity[48];
	struct stat status;

	if (!stream || fstat(STDERR_FILENO, &status) < 0)
		return false;
	snprintf(identity, sizeof(identity), "%ju:%ju", (uintmax_t)status.st_dev,
		 (uintmax_t)status.st_ino);
	return streq(stream, identity);
}

static void log_to_stderr(int priority, const char *line)
{
	if (stderr_is_journal())
		fprintf(stderr, "<%d>%s\n", priority, line);
	else
		fprintf(stderr, "%s: %s%s\n", program_invocation_short_name,
			priority == LOG_WARNING ? "warning: " : "", line);
}

static void read_name(char *ret, size_t size)
{
	gethostname(ret, size - 1);
	ret[size - 1] = '\0';
}

struct host host = {
	.clock_ns = read_clock,
	.wait = wait_readable,
	.log = log_to_stderr,
	.name = read_name,
	.files = &linux_files,
	.processes = &linux_processes,
	.accounts = &linux_accounts,
	.sockets = &linux_sockets,
};
