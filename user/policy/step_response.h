/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* How a series of readings answered a step in something that they should follow. */

#include "base/util.h"

struct reading {
	double seconds, value;
};

/* In order of time. */
struct readings {
	struct reading *list;
	size_t count;
};

struct step_times {
	double before_seconds; /* when the state before the step began */
	double step_seconds, end_seconds;
	double window_seconds; /* a level is the trimmed mean over this long */
};

struct step_response {
	double before, after; /* the levels just before the step and at the end; NAN: no reading */
	int direction; /* 1 or -1; 0 if it stayed within its noise, or a level is unknown */
	double seconds; /* until it had gone nine tenths of the way; NAN if it did not move */
	bool steady; /* it moved, and has come to rest */
};

struct step_response step_response(const struct readings *readings, struct step_times times);
