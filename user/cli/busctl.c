// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * `ballast restore` is the only command that talks to systemd. This stands in for apply/systemd.c,
 * so that no command, `run` above all, has to load libsystemd and the six libraries behind it.
 */

#include <spawn.h>
#include <sys/wait.h>

#include "apply/systemd.h"

static int run_to_success(char *const *words)
{
	int r, status;
	pid_t pid;

	r = posix_spawnp(&pid, words[0], NULL, NULL, words, environ);
	if (r != 0)
		return -r;
	return waitpid(pid, &status, 0) == pid && status == 0 ? 0 : -EIO;
}

int slice_set_properties(const char *slice, const struct slice_property *properties, size_t count,
			 struct error *error)
{
	const char *const call[] = { "busctl",
				     "call",
				     "--",
				     SYSTEMD,
				     SYSTEMD_PATH,
				     SYSTEMD_MANAGER,
				     "SetUnitProperties",
				     "sba(sv)",
				     slice,
				     "true" };
	char **words = NULL;
	size_t length = 0;
	int r;

	for (size_t i = 0; i < ARRAY_SIZE(call); i++)
		ARRAY_APPEND(words, length, xstrdup(call[i]));
	ARRAY_APPEND(words, length, xasprintf("%zu", count));
	for (size_t i = 0; i < count; i++) {
		ARRAY_APPEND(words, length, xstrdup(properties[i].name));
		ARRAY_APPEND(words, length, xstrdup("t"));
		ARRAY_APPEND(words, length, xasprintf("%" PRIu64, properties[i].value));
	}
	ARRAY_APPEND(words, length, NULL);
	r = run_to_success(words);
	while (length)
		free(words[--length]);
	free(words);
	return r < 0 ? error_errno(error, r, "busctl does not set the limits of %s", slice) : 0;
}
