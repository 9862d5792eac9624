/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * Slurm's file syntax, with sections: for ballast.conf, cgroup.conf and power layouts. See
 * docs/settings.md. Keys and sections ignore case, so compare them with strcasecmp().
 */

#include "base/error.h"

#define INCLUDE_DEPTH_LIMIT 16
#define INCLUDE_COUNT_LIMIT 10000

struct config_pair {
	const char *key;
	const char *value; /* without its quotes */
	unsigned line;
};

/* A line and its continuations. Every string is valid only during the call. */
struct config_line {
	const char *path;
	unsigned number; /* a handler that refuses one pair may set this to the pair's line */
	const char *section; /* "queue" under [queue gpu]; NULL above the first section */
	const char *section_name; /* "gpu" there; NULL under [slurm] */
	bool opens_section; /* only such a line can have no pairs */
	const struct config_pair *pairs;
	size_t pair_count;
};

/* A negative return stops the reading, and "FILE:LINE: " is put before the handler's message. */
typedef int config_handler(struct config_line *line, void *context, struct error *error);

/*
 * Calls the handler for each line, following Include. The limit is on all the files together. A
 * file that is missing, too large or malformed gives -EINVAL.
 */
int config_read(const char *path, size_t limit_bytes, config_handler *handler, void *context,
		struct error *error);

/* A path that a file names, which is relative to that file's folder. The caller frees it. */
char *config_path_beside(const char *file, const char *name);
