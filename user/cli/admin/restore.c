// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* ballast-restore does the work, so that `ballast run` does not wait for libsystemd to load. */

#include "command/restore.h"

#include "base/helper.h"
#include "base/log.h"

static int hand_over(const struct arguments *arguments)
{
	AUTO_FREE char *path = NULL;
	struct error error;
	int r = helper_find("ballast-restore", &path, &error);

	if (r < 0)
		return report_failure(r, &error);
	arguments->words[0] = "ballast"; /* its messages start with this */
	execv(path, arguments->words);
	log_errno(-errno, "cannot run %s", path);
	return EXIT_FAILURE;
}

const struct command restore_command = RESTORE_COMMAND(hand_over);
