/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The options that name a time in the past. */

#include "command/command.h"

/* In seconds since the epoch. NAN leaves that end open. */
struct period {
	double since, until;
};

/* NAN if the option is absent. */
int option_moment(const struct arguments *arguments, const char *name, double *ret_seconds,
		  struct error *error);

/* --since and --until. */
int option_period(const struct arguments *arguments, struct period *ret, struct error *error);
