/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Slurm's hostlists: n[01-16,20],gpu3,rack[1-4]n[0-7]. See docs/reference/power-model.md. */

#include "base/error.h"

#define HOSTLIST_NAME_LIMIT_BYTES 255
#define HOSTLIST_NAMES_LIMIT UINT64_C(100000000)
#define HOSTLIST_RUNS_LIMIT UINT64_C(2000000)

/*
 * Names that differ only in their last number, which counts up and keeps its width. The pattern
 * has a "[" for each digit of that number, so a name has one pattern however it was written.
 */
struct name_run {
	const char *pattern;
	uint64_t first, count;
};

struct name {
	char text[HOSTLIST_NAME_LIMIT_BYTES + 1];
};

struct name name_format(const char *pattern, uint64_t number);

/* Checks the list and counts its names, without expanding it. */
int hostlist_count(const char *text, uint64_t *ret, struct error *error);

/* A negative return stops the walk. The run is valid only during the call. */
typedef int name_run_visitor(const struct name_run *run, void *context, struct error *error);

/* Visits the names in the order written. Nothing is visited unless the whole list is sound. */
int hostlist_walk(const char *text, name_run_visitor *visit, void *context, struct error *error);
