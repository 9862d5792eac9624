/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Answers a client's `recorded_frame` or `recorded_events`. See docs/reference/protocol.md. */

#include "base/json.h"

struct playback {
	const char *path; /* the recording's directory, or one of its files */
	const json_t *request;
	uint64_t uid; /* 0 sees everything */
	bool sees_all; /* by today's settings; what was private when it was recorded stays so */
	bool may_be_absent; /* the path, which then means that nothing has been recorded */
	int fd;
};

/* Returns what it refused with, if anything. */
int playback_answer(const struct playback *playback);

/* The one that was written last, or NULL. */
json_t *playback_last_event(const char *path);
