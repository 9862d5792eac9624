// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* ballast-top does the work, so that no other command waits for ncurses to load. */

#include "cli/top/command.h"

static int hand_over(const struct arguments *arguments)
{
	return command_hand_over(arguments, "ballast-top");
}

const struct command top_command = TOP_COMMAND(hand_over);
