/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The names of a submitted job's files, with Slurm's % patterns. See docs/reference/submit.md. */

#include "base/util.h"

struct output_facts {
	uint64_t job;
	uint64_t array_job, array_task; /* NO_VALUE outside an array */
	const char *name, *user, *node;
};

/*
 * The absolute path, for a job that runs in that directory. One that is too long to be opened is
 * cut short, and is still too long. The caller frees it.
 */
char *output_name(const char *pattern, const char *directory, const struct output_facts *facts);
