/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * What a submitted job needs in order to start. ballast submit writes it, the agent stores it
 * unread, and the launcher reads it once it has become the user. See docs/internals/formats.md.
 */

#include "base/error.h"

#define PAYLOAD_VERSION 1
#define SCRIPT_LIMIT_BYTES (4 * MIB)
#define ENVIRONMENT_LIMIT_BYTES MIB
#define COMMAND_LIMIT_BYTES MIB

/* What a script for Slurm asked for, to tell it in Slurm's variables. 0 is "not given". */
struct slurm_request {
	uint64_t tasks, tasks_per_node, cpus_per_task;
	uint64_t cpus; /* in all, rounded up */
	uint64_t mem_per_cpu_bytes;
};

/* Every text may hold any bytes but NUL. Each list ends with NULL. */
struct payload {
	char **command; /* with a script: its path, and then its arguments */
	char **environment;
	char *script; /* its text, from "#!" on; NULL: none */
	char *directory; /* absolute */
	/* For output_name(). Without error_output both go to output; without input it is empty. */
	char *output, *error_output, *input;
	char *affinity; /* a list of CPUs; NULL: any */
	char *submit_directory; /* NULL unless the job gets Slurm's variables */
	struct slurm_request slurm;
	uint64_t umask;
	bool append; /* to the output files */
};

/* One line of JSON. -E2BIG past a limit. The caller frees it. */
int payload_encode(const struct payload *payload, char **ret, struct error *error);

/* Clear *ret in any case. */
int payload_decode(const char *text, struct payload *ret, struct error *error);
void payload_clear(struct payload *payload);
