// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/admin/program_output.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/util.h"

#define OUTPUT_LIMIT_BYTES (64 * KIB)
#define SILENCE_LIMIT_MS 10000

static char *read_to_end(int fd)
{
	char *text = xcalloc(OUTPUT_LIMIT_BYTES + 1, 1);
	size_t size = 0;
	ssize_t n;

	while (poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, SILENCE_LIMIT_MS) > 0 &&
	       (n = read(fd, text + size, OUTPUT_LIMIT_BYTES - size)) > 0)
		size += n;
	return text;
}

char *program_output(char *const *words)
{
	posix_spawn_file_actions_t files;
	char *text = NULL;
	bool started;
	int ends[2];
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return NULL;
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	started = posix_spawnp(&pid, words[0], &files, NULL, words, environ) == 0;
	posix_spawn_file_actions_destroy(&files);
	close(ends[1]);
	if (started) {
		text = read_to_end(ends[0]);
		kill(pid, SIGKILL); /* it has said all that will be heard */
		waitpid(pid, NULL, 0);
	}
	close(ends[0]);
	return text;
}
