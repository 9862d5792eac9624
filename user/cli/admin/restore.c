// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* ballast-restore does the work, so that `ballast run` does not wait for libsystemd to load. */

#include "command/restore.h"

static int hand_over(const struct arguments *arguments)
{
	return command_hand_over(arguments, "ballast-restore");
}

const struct command restore_command = RESTORE_COMMAND(hand_over);
