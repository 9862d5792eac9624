/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A job's script, and the words of its #BALLAST and #SBATCH lines.
 * See docs/reference/slurm-scripts.md. */

#include "base/error.h"

#define DIRECTIVES_LIMIT 1000
#define DIRECTIVE_LIMIT_BYTES (32 * KIB)

struct directive {
	bool for_slurm;
	char *place; /* FILE:LINE */
	char **words; /* as main() would get them: "#SBATCH" or "#BALLAST" first, and NULL last */
	size_t word_count;
};

struct job_script {
	char *text; /* from "#!" on, with no BOM and with Unix line ends */
	struct directive *directives;
	size_t directive_count;
	bool for_slurm; /* one of them is */
	char *note; /* on the first line that looks like a directive and is not read, or NULL */
};

/* `name` is for messages. Clear *ret in any case. */
int job_script_parse(const char *name, const char *bytes, size_t size, struct job_script *ret,
		     struct error *error);
void job_script_clear(struct job_script *script);
