// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "hook/run.h"

#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/units.h"

#define KILL_PATIENCE_NS (5 * NS_PER_SEC)
#define KILL_INTERVAL_NS (10 * NS_PER_MS)

struct run {
	pid_t leader; /* 0 once it has been collected */
	int status;
};

static sigset_t only_sigchld(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	return set;
}

int hook_adopt_orphans(struct error *error)
{
	const sigset_t blocked = only_sigchld();

	sigprocmask(SIG_BLOCK, &blocked, NULL);
	if (prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) < 0)
		return error_errno(error, -errno, "cannot follow the hook's children");
	return 0;
}

/* Its input is a file, so that one that does not read it holds up nothing. */
static int start(const char *program, const char *input, char *const *environment, pid_t *ret)
{
	AUTO_CLOSE int fd = memfd_create("event", MFD_CLOEXEC);
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none, all;
	int r = fd < 0 ? -errno : write_all(fd, input, strlen(input));

	if (r < 0)
		return r;
	lseek(fd, 0, SEEK_SET);
	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(
		&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawn_file_actions_init(&actions);
	r = posix_spawn_file_actions_adddup2(&actions, fd, STDIN_FILENO)		 ?:
		posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO) ?:
		posix_spawn(ret, program, &actions, &attributes,
			    (char *const[]){ (char *)program, NULL }, environment);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return -r;
}

/* Returns whether no child is left by then. */
static bool collect(struct run *run, uint64_t until_ns)
{
	const sigset_t wanted = only_sigchld();

	for (;;) {
		uint64_t left_ns = subtract_or_zero(until_ns, monotonic_ns());
		int status = 0;
		pid_t pid = waitpid(-1, &status, WNOHANG);

		if (pid < 0)
			return true;
		if (pid > 0 && pid == run->leader)
			*run = (struct run){ 0, status };
		if (!left_ns)
			return false;
		if (pid == 0)
			sigtimedwait(&wanted, NULL,
				     &(struct timespec){ (time_t)(left_ns / NS_PER_SEC),
							 (long)(left_ns % NS_PER_SEC) });
	}
}

/* A child's pid is its own until it is collected, and its children are ours once it has died. */
static bool kill_all(struct run *run)
{
	uint64_t until_ns = monotonic_ns() + KILL_PATIENCE_NS;

	if (run->leader)
		kill(-run->leader, SIGKILL);
	while (!collect(run, monotonic_ns() + KILL_INTERVAL_NS)) {
		AUTO_FREE char *children = NULL;
		char *rest;

		if (monotonic_ns() > until_ns ||
		    attribute_read("/proc/thread-self", "children", &children) < 0)
			return false;
		rest = children;
		for (long pid; (pid = strtol(rest, &rest, 10)) > 0;)
			kill((pid_t)pid, SIGKILL);
	}
	return true;
}

int hook_run(const char *program, const char *input, char *const *environment, uint64_t limit_ns,
	     struct error *error)
{
	struct run run = {};
	int r = start(program, input, environment, &run.leader);
	const char *culprit;

	if (r < 0)
		return error_errno(error, r == -EBUSY ? -EIO : r, "cannot run %s", program);
	if (collect(&run, monotonic_ns() + limit_ns))
		return run.status ? error_set(error, -EIO, "%s ended with status %d", program,
					      exit_code_of(run.status)) :
				    0;
	culprit = run.leader ? "" : "a process of ";
	r = kill_all(&run) ? -ETIMEDOUT : -EBUSY;
	return error_set(error, r, "%s%s still ran after %s, and %s killed; see HookTimeout",
			 culprit, program, format_duration(limit_ns).text,
			 r == -EBUSY ? "could not be" : "was");
}
