// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* An agent for the probe alone: nobody else can reach it, and it keeps nothing. */
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/helper.h"
#include "base/process.h"
#include "cli/probe/parts.h"

#define SETTINGS "History=no Recording=no PowerMeter=none\n"
#define LOG_FILE "agent.log"

static __attribute__((noreturn)) void become_agent(const struct workspace *workspace, int channel,
						   const char *program, const char *settings)
{
	AUTO_FREE char *log = xasprintf("%s/" LOG_FILE, workspace->directory);
	sigset_t none;

	dup2(open(log, O_WRONLY | O_CREAT | O_CLOEXEC, 0600), STDERR_FILENO);
	/* Whoever else is killed, the locks last and the command waits until the agent has gone. */
	fcntl(workspace->lock, F_SETFD, 0);
	fcntl(workspace->agent_lock, F_SETFD, 0);
	fcntl(channel, F_SETFD, 0);
	unsetenv("NOTIFY_SOCKET");
	unsetenv("JOURNAL_STREAM");
	signal(SIGTERM, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	execl(program, "ballastd", "--config", settings, "--state-dir", workspace->directory, NULL);
	fprintf(stderr, "cannot run ballastd: %s\n", strerror(errno));
	_exit(EXIT_FAILURE);
}

int own_agent_start(const struct workspace *workspace, int channel, pid_t *ret, struct error *error)
{
	AUTO_FREE char *settings = xasprintf("%s/ballast.conf", workspace->directory);
	AUTO_FREE char *beside = NULL, *installed = NULL;
	bool is_beside = helper_find("ballastd", &beside, error) == 0;
	int r;

	if (!is_beside && helper_find("../sbin/ballastd", &installed, error) < 0)
		return error_set(
			error, -ENOENT,
			"ballastd is neither beside ballast nor in ../sbin; start it first");
	r = file_replace(settings, SETTINGS, 0600, SURVIVES_CRASH);
	if (r < 0)
		return error_errno(error, r, "cannot write %s", settings);
	*ret = fork_tied(SIGTERM);
	if (*ret == 0)
		become_agent(workspace, channel, is_beside ? beside : installed, settings);
	return *ret < 0 ? error_errno(error, -errno, "cannot start ballastd") : 0;
}

struct error own_agent_failure(const struct workspace *workspace, int status)
{
	AUTO_FREE char *path = xasprintf("%s/" LOG_FILE, workspace->directory);
	AUTO_FCLOSE FILE *log = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	int code = exit_code_of(status);
	struct error error;
	size_t size = 0;

	error_format(&error, "its agent ended with status %d", code);
	/* The last line of one that could not start says why. Events, which name users, come later.
	 */
	while (code != 0 && WIFEXITED(status) && log && getline(&line, &size, log) > 0) {
		if (strstr(line, " is ready on ")) {
			error_format(&error, "its agent failed with status %d", code);
			break;
		}
		error_format(&error, "its agent cannot start: %.*s", (int)strcspn(line, "\n"),
			     line);
	}
	return error;
}
