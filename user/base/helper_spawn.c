// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The side of helper.h that starts one. `host` leads here, so nothing here may use it. */

#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>

#include "base/helper.h"
#include "base/spawn_gate.h"
#include "protocol.h"

#define HELPER_DIRECTORY "../libexec/ballast"

static const char *const passed_variables[] = { (RUN_DIRECTORY_VARIABLE "="),
						"JOURNAL_STREAM=", "LD_LIBRARY_PATH=",
						"ASAN_OPTIONS=", "UBSAN_OPTIONS=" };

int helper_find(const char *name, char **ret, struct error *error)
{
	/* Not realpath(): after an upgrade the link ends in " (deleted)". */
	char self[PATH_MAX] = {};
	const char *directory;

	if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
		return error_set(error, -ENOENT, "cannot look for %s without /proc", name);
	directory = dirname(self);
	*ret = xasprintf("%s/%s", directory, name);
	if (access(*ret, X_OK) == 0)
		return 0;
	free(*ret);
	*ret = xasprintf("%s/" HELPER_DIRECTORY "/%s", directory, name);
	if (access(*ret, X_OK) == 0)
		return 0;
	return error_set(error, -ENOENT,
			 "%s is neither in %s nor in %s/" HELPER_DIRECTORY "; reinstall ballast",
			 name, directory, directory);
}

static int spawn_on(int fd, const char *path, char *const *argv, pid_t *ret_pid)
{
	char *environment[ARRAY_SIZE(passed_variables) + 1] = {};
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none, all;
	size_t count = 0;
	int r;

	for (char **variable = environ; *variable; variable++)
		for (size_t i = 0; i < ARRAY_SIZE(passed_variables); i++)
			if (count < ARRAY_SIZE(passed_variables) &&
			    skip_prefix(*variable, passed_variables[i]))
				environment[count++] = *variable;
	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(
		&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);
	posix_spawn_file_actions_init(&actions);
	r = posix_spawn_file_actions_adddup2(&actions, fd, STDIN_FILENO) ?:
		posix_spawn_file_actions_adddup2(&actions, fd, STDOUT_FILENO);
	r = r ?: -spawn_gate_enter();
	if (r == 0) {
		r = posix_spawn(ret_pid, path, &actions, &attributes, argv, environment);
		spawn_gate_leave();
	}
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return -r;
}

int helper_spawn(char *const *argv, pid_t *ret_pid, struct error *error)
{
	AUTO_FREE char *path = NULL;
	int ends[2], r = helper_find(argv[0], &path, error);

	if (r < 0)
		return r;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(error, -errno, "cannot start %s", path);
	r = spawn_on(ends[1], path, argv, ret_pid);
	close(ends[1]);
	if (r == 0)
		return ends[0];
	close(ends[0]);
	return error_errno(error, r, "cannot start %s", path);
}
