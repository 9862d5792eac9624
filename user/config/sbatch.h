/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* sbatch's options, and what becomes of each here. See docs/reference/slurm-scripts.md. */

#include "config/job_script.h"

/* One option of an #SBATCH line. */
struct sbatch_setting {
	const char *name; /* sbatch's, in full */
	const char *option; /* the one of ballast submit that it means; NULL if it is ignored */
	char *value; /* as that option takes it; "" for a flag */
	const char *note; /* for the user, or NULL */
};

struct sbatch_settings {
	struct sbatch_setting *items;
	size_t count;
};

/* Appends the line's options. One that cannot be honoured is an error. It uses getopt_long(). */
int sbatch_translate(const struct directive *directive, struct sbatch_settings *settings,
		     struct error *error);
void sbatch_settings_clear(struct sbatch_settings *settings);

struct sbatch_gpus {
	int64_t count;
	bool typed; /* a type was named, as in gpu:a100:2 */
};

/* The value of --gpus and its kin: [TYPE:]N, or several with commas, which add up. */
int sbatch_parse_gpus(const char *text, struct sbatch_gpus *ret, struct error *error);

/* The value of --gres: gpu[:TYPE][:N] likewise, or none. Any other resource is an error. */
int sbatch_parse_gres(const char *text, struct sbatch_gpus *ret, struct error *error);
