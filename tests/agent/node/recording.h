/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* ballast-recording on the made-up node. It keeps what it is sent, and knows no processes. */

#include "base/json.h"

struct sim_recording {
	json_t *frames, *events; /* they outlast agents, as files would */
	bool hangs, disk_full;
};

struct sim_recording *sim_recording(void);

/* For helpers.c: what it says at its start, and after a line, if anything. */
json_t *sim_recording_greeting(void);
json_t *sim_recording_take(const char *line, int *passed_fd);
void sim_recording_clear(void);
