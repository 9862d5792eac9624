/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Finds at submission the mistakes in a job's paths that would otherwise show when it starts. */

#include "base/payload.h"

/* The directory, the files and the program, as they are now. `name` is the job's. */
int check_paths(const struct payload *payload, const char *name, bool is_array,
		struct error *error);

/* Whether every task of an array would get the same file from that pattern. */
bool tasks_share_file(const char *pattern);
