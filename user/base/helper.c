// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/helper.h"

#include <grp.h>
#include <libgen.h>
#include <linux/capability.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "protocol.h"
#include "version.h"

#define HELPER_DIRECTORY "../libexec/ballast"

static const char *const passed_variables[] = { RUN_DIRECTORY_VARIABLE "=", "JOURNAL_STREAM=",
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
	if (r == 0)
		r = posix_spawn(ret_pid, path, &actions, &attributes, argv, environment);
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

void helper_begin(void)
{
	syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0);
	attribute_write("/proc/self", "oom_score_adj", "0");
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN); /* a write that fails is reported, and tried again */
}

int helper_drop_privileges(uid_t uid, gid_t gid, struct error *error)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	if (geteuid() == 0 && uid != 0 &&
	    (setgroups(0, NULL) < 0 || setresgid(gid, gid, gid) < 0 ||
	     setresuid(uid, uid, uid) < 0))
		return error_errno(error, -errno,
				   "cannot become uid %u, which takes CAP_SETUID and CAP_SETGID",
				   uid);
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_capset, &header, none) < 0)
		return error_errno(error, -errno, "cannot give up its capabilities");
	return 0;
}

void helper_report(json_t *report)
{
	AUTO_FREE char *line = json_line(report);

	json_decref(report);
	write_all(STDOUT_FILENO, line, strlen(line));
}

void helper_report_trouble(const char *text)
{
	helper_report(json_pack("{s:o}", "trouble", json_text(text)));
}

int helper_usage(char *const *argv, const char *help)
{
	bool asks_version = argv[1] && streq(argv[1], "--version");
	bool asks_help = argv[1] && streq(argv[1], "--help");

	if (asks_version)
		printf("%s " BALLAST_VERSION "\n", program_invocation_short_name);
	else
		fputs(help, asks_help ? stdout : stderr);
	return asks_version || asks_help ? EXIT_SUCCESS : EXIT_USAGE;
}
