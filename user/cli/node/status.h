/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "base/json.h"

/* The lines that `status` and `top` both start with. The caller frees each text. */
struct summary_line {
	const char *label; /* NULL ends the list */
	char *(*describe)(const json_t *status); /* NULL if there is nothing to say */
};

extern const struct summary_line summary_lines[];

/* Those that a recorded frame has too. */
char *describe_jobs(const json_t *status);
char *describe_cpus(const json_t *status);
char *describe_memory(const json_t *status);
char *describe_gpus(const json_t *status);
