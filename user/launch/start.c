// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "launch/start.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/log.h"
#include "launch/become.h"
#include "protocol.h"

static int read_payload(int *fd, struct payload *ret)
{
	AUTO_FCLOSE FILE *file = fdopen(take_fd(fd), "r");
	AUTO_FREE char *text = NULL;
	struct error unsaid; /* the reason is public, and the payload is not */

	if (!file || getdelim(&text, &(size_t){ 0 }, '\0', file) < 0)
		return -EIO;
	return payload_decode(text, ret, &unsaid)	       ?:
		strlen(ret->script ?: "") > SCRIPT_LIMIT_BYTES ? -EFBIG :
								 0;
}

static int open_as(int target, const char *pattern, int flags, const struct payload *payload,
		   const struct launch_facts *facts)
{
	AUTO_FREE char *path = output_name(pattern, payload->directory, &facts->of);
	AUTO_CLOSE int fd = open(path, flags | O_NOCTTY | O_CLOEXEC, 0666);

	return fd < 0 || dup2(fd, target) < 0 ? -errno : 0;
}

/* Every write appends, so two streams or tasks that share a file overwrite nothing. */
static int open_output(const struct payload *payload, const struct launch_facts *facts)
{
	int flags =
		O_WRONLY | O_CREAT | O_APPEND | (payload->append || facts->requeues ? 0 : O_TRUNC);
	int r = open_as(STDOUT_FILENO, payload->output, flags, payload, facts);

	if (r < 0)
		return r;
	dup2(STDOUT_FILENO, STDERR_FILENO);
	return payload->error_output ?
		open_as(STDERR_FILENO, payload->error_output, flags, payload, facts) :
		0;
}

static int write_script(int *fd, const char *script)
{
	int r = script ? write_all(*fd, script, strlen(script)) : 0;

	return close(take_fd(fd)) < 0 ? -errno : r;
}

/* As the kernel reads a #! line. It would refuse the copy on a file system that is noexec. */
static char **script_command(const struct payload *payload, const char *path)
{
	const char *line = skip_prefix(payload->script, "#!") ?: "/bin/sh";
	size_t count = 0, length, rest;
	char **words = NULL;

	line += strspn(line, " \t");
	length = strcspn(line, " \t\n");
	ARRAY_APPEND(words, count, xasprintf("%.*s", (int)length, line));
	line += length + strspn(line + length, " \t");
	for (rest = strcspn(line, "\n"); rest && strchr(" \t", line[rest - 1]);)
		rest--;
	if (rest)
		ARRAY_APPEND(words, count, xasprintf("%.*s", (int)rest, line));
	ARRAY_APPEND(words, count, xstrdup(path));
	for (char **argument = payload->command + 1; *argument; argument++)
		ARRAY_APPEND(words, count, *argument);
	ARRAY_APPEND(words, count, NULL);
	return words;
}

/* Where the job has none of those CPUs, it keeps the ones that it has. */
static void take_affinity(const char *list)
{
	struct cpumask cpus;

	if (list && cpumask_parse(list, &cpus) == 0)
		host.processes->set_affinity(0, &cpus);
}

/*
 * Those that we ignore, and the two that glibc's posix_spawn() leaves ignored and its signal()
 * refuses. The agent and systemd have reset the rest.
 */
static void reset_signals(void)
{
	static const int ignored[] = { SIGPIPE, SIGXFSZ, __SIGRTMIN, __SIGRTMIN + 1 };
	const struct sigaction all_zero = {}; /* larger than the kernel's, where 0 is SIG_DFL too */

	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		syscall(SYS_rt_sigaction, ignored[i], &all_zero, NULL, (NSIG - 1) / CHAR_BIT);
}

static int run_command(const struct launch *launch, const struct payload *payload)
{
	char **command =
		payload->script ? script_command(payload, launch->script_path) : payload->command;

	take_affinity(payload->affinity);
	environment_set(payload, &launch->facts);
	take_soft_limits(&launch->credentials);
	reset_signals();
	execvp(command[0], command);
	return log_errno(-errno, "cannot run %s", command[0]);
}

static int fail_at(const char *step, int r, const char **ret_step)
{
	if (r < 0)
		*ret_step = step;
	return r;
}

int start_job(struct launch *launch, const char **ret_step)
{
	static struct payload payload; /* it becomes the environment, and is never freed */
	int r = fail_at("account", check_account(&launch->credentials), ret_step) ?:
		fail_at("payload", read_payload(&launch->payload_fd, &payload), ret_step);

	if (r != 0)
		return r;
	umask(payload.umask);
	return fail_at("directory", chdir(payload.directory) < 0 ? -errno : 0, ret_step) ?:
		fail_at("output", open_output(&payload, &launch->facts), ret_step)	 ?:
		fail_at("input", open_as(STDIN_FILENO, payload.input ?: "/dev/null", O_RDONLY, &payload, &launch->facts), ret_step) ?:
		fail_at("script", write_script(&launch->script_fd, payload.script), ret_step) ?:
		fail_at("command", run_command(launch, &payload), ret_step);
}
