// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * bench-observer is ballastd, but records the node in its --state-dir even under --observe. Only an
 * observer may run outside the guest, and the recording is part of what the defaults cost.
 */

#include "agent/agent.h"

/* The linker's --wrap sends the call in main.c to the first, and the second to the agent. */
typeof(agent_open) open_with_recording __asm__("__wrap_agent_open");
typeof(agent_open) open_as_usual __asm__("__real_agent_open");

int open_with_recording(struct agent *agent, const struct agent_options *options,
			struct error *error)
{
	struct agent_options recording = *options;

	recording.recording_directory = options->state_directory;
	return open_as_usual(agent, &recording, error);
}
