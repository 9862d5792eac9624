/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include <time.h>

#include "base/error.h"

/*
 * A moment as people type it, in seconds since the epoch: now, 2h (ago), 03:00 or 3am (the latest
 * such time), today, "yesterday 23:30", month, last-month, 2026-03, 2026-03-01, "2026-03-01 14:30",
 * 2026-03-01T14:30:05Z or @1772375405. Without a Z or an offset such as +02:00 it is local time.
 */
int parse_moment(const char *text, time_t now, double *ret_seconds, struct error *error);

/*
 * One that lies ahead, by ten years at most: now, 2030-07-01T17:00, +2h (after `base`) or 17:00
 * (the first from `base` on); and Slurm's now+1hour, tomorrow, noon, 5pm and 07/01/30. It is local
 * time.
 */
int parse_coming_moment(const char *text, time_t now, time_t base, time_t *ret,
			struct error *error);
