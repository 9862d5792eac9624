/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * Slurm's file syntax, with sections: for ballast.conf, cgroup.conf and power layouts. See
 * docs/reference/settings.md. Keys and sections ignore case, so compare them with strcasecmp().
 */

#include "config/diagnostics.h"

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
	bool section_is_malformed; /* which is a mistake already; `section` is then a guess */
	bool section_is_inherited; /* from the file that includes this one */
	bool is_spoiled; /* a part of it is a mistake already, and is left out */
	const struct config_pair *pairs;
	size_t pair_count;
	struct diagnostics *diagnostics; /* for a handler with more to say than one refusal */
};

/* "FILE:LINE". The caller frees it. */
char *config_place(const struct config_line *line);

/* Records a mistake at that line number, so that the handler can go on to the next pair. */
void config_refuse(struct config_line *line, unsigned number, const struct error *error);

/* A negative return is a mistake, at the line's number. */
typedef int config_handler(struct config_line *line, void *context, struct error *error);

struct config_reader {
	size_t limit_bytes; /* on all the files together */
	config_handler *handler;
	void *context;
	struct diagnostics *diagnostics;
	const char *named_at; /* "FILE:LINE" of the key that names the first file, or NULL */
	const char *named_by; /* that key */
	char *const *cluster_name; /* for slurm.conf, where an Include's %c stands for it */
};

/* Calls the handler for each line, following Include, and goes on past mistakes. */
void config_read_all(const char *path, const struct config_reader *reader);

/* The same with one message, and -EINVAL, for all the mistakes. Warnings are logged. */
int config_read(const char *path, size_t limit_bytes, config_handler *handler, void *context,
		struct error *error);

/* A path that a file names, which is relative to that file's folder. The caller frees it. */
char *config_path_beside(const char *file, const char *name);
