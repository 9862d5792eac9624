/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Where `top --at` is in the recording. */

#include "base/error.h"
#include "base/json.h"

struct replay {
	const char *path; /* of a copy; NULL: the node's own recording */
	json_t *frame;
	double asked; /* the time that led to it; NAN after a step */
};

/* To the frame that covers a time, or in a gap to the nearest that way: 1 or -1. */
int replay_go_to(struct replay *replay, double time, int direction, struct error *error);
int replay_go_to_end(struct replay *replay, int direction, struct error *error);
int replay_step(struct replay *replay, int steps, struct error *error);
int replay_jump(struct replay *replay, double seconds, struct error *error);

/* Says that nothing was recorded at the time that was asked for, or is NULL. The caller frees it.
 */
char *replay_describe_miss(const struct replay *replay);

/* The other sentences that the frame needs beside it: gaps, steps of the clock, what it lacks. */
json_t *replay_notes(const struct replay *replay);

/* "Sat 2026-03-01 03:00:00 CET on node1, over the last 1m00s". The caller frees it. */
char *replay_title(const struct replay *replay);
