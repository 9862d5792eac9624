// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/file.h"

enum {
	STAT_PARENT = 4,
	STAT_GROUP = 5,
	STAT_SESSION = 6,
	STAT_START_TIME = 22
};

static uint64_t stat_field(const char *stat, int number)
{
	/* Field 2 is the name, which may itself hold spaces and brackets. */
	const char *field = strrchr(stat, ')');

	for (int i = 2; field && i < number; i++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : 0;
}

int process_read(pid_t pid, struct process_facts *ret)
{
	AUTO_FREE char *dir = xasprintf("/proc/%d", pid);
	AUTO_FREE char *stat = NULL, *status = NULL;
	char *uids;

	if (attribute_read(dir, "stat", &stat) < 0 || attribute_read(dir, "status", &status) < 0)
		return -ESRCH;
	uids = strstr(status, "\nUid:");
	if (!uids)
		return -EBADMSG;
	ret->parent = (pid_t)stat_field(stat, STAT_PARENT);
	ret->start_ticks = stat_field(stat, STAT_START_TIME);
	ret->real_uid = strtoul(uids + strlen("\nUid:"), &uids, 10);
	ret->effective_uid = strtoul(uids, &uids, 10);
	ret->saved_uid = strtoul(uids, &uids, 10);
	return 0;
}

int thread_read(pid_t tid, struct process_facts *ret)
{
	AUTO_FREE char *dir = xasprintf("/proc/%d/task/%d", tid, tid), *stat = NULL;

	if (attribute_read(dir, "stat", &stat) < 0)
		return -ESRCH;
	*ret = (struct process_facts){ .parent = (pid_t)stat_field(stat, STAT_PARENT),
				       .group = (pid_t)stat_field(stat, STAT_GROUP),
				       .session = (pid_t)stat_field(stat, STAT_SESSION),
				       .start_ticks = stat_field(stat, STAT_START_TIME) };
	return 0;
}

int process_reopen(pid_t pid, uint64_t start_ticks)
{
	AUTO_CLOSE int pidfd = process_open(pid);
	struct process_facts facts;

	if (pidfd < 0)
		return pidfd;
	if (process_read(pid, &facts) < 0 || facts.start_ticks != start_ticks)
		return -ESRCH;
	return take_fd(&pidfd);
}

bool process_has_exited(int pidfd)
{
	return pidfd < 0 || host.wait(pidfd, 0);
}

int exit_code_of(int status)
{
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

bool process_is_stopped(pid_t pid)
{
	AUTO_FREE char *dir = xasprintf("/proc/%d", pid), *stat = NULL;

	return attribute_read(dir, "stat", &stat) == 0 &&
		skip_prefix(strrchr(stat, ')') ?: "", ") T");
}

uint64_t process_pending_signals(pid_t pid)
{
	static const char *const keys[] = { "\nSigPnd:", "\nShdPnd:" };
	AUTO_FREE char *dir = xasprintf("/proc/%d", pid), *status = NULL;
	uint64_t pending = 0;

	attribute_read(dir, "status", &status);
	for (size_t i = 0; status && i < ARRAY_SIZE(keys); i++) {
		const char *line = strstr(status, keys[i]);

		pending |= line ? strtoull(line + strlen(keys[i]), NULL, 16) : 0;
	}
	return pending;
}

bool process_has_pending(pid_t pid, int number)
{
	return process_pending_signals(pid) >> (number - 1) & 1;
}

pid_t fork_tied(int death_signal)
{
	pid_t parent = getpid(), pid = fork();

	if (pid == 0 && (prctl(PR_SET_PDEATHSIG, death_signal) < 0 || getppid() != parent))
		_exit(EXIT_FAILURE);
	return pid;
}

void occupy_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	close_and_reset(&fd);
}

void raise_descriptor_limit(rlim_t least)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	limit.rlim_cur = limit.rlim_max;
	if (limit.rlim_max >= least ||
	    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ least, least }) < 0)
		setrlimit(RLIMIT_NOFILE, &limit);
}
