/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * The names of many hostlists, kept as runs, so that millions of cores cost no more than the lines
 * that name them. Add every list, seal the index, then look lists up.
 */

#include "config/hostlist.h"

/* Consecutive names that each added list has either all or none of. */
struct name_segment {
	const char *pattern;
	uint64_t first, count;
	uint64_t ordinal; /* of its first name, among all the names */
};

struct name_index {
	struct name_segment *segments;
	size_t segment_count;
	uint64_t name_count;

	struct pattern_slot *slots; /* a hash table, at most half full */
	size_t slot_count, pattern_count;
	struct indexed_run *runs; /* of the added lists, in order */
	size_t run_count;
};

/* A list that was added, which need not be parsed again. */
struct name_list {
	size_t first_run, run_count;
	uint64_t name_count;
};

int name_index_add(struct name_index *index, const char *hostlist, struct name_list *ret,
		   struct error *error);
int name_index_seal(struct name_index *index, struct error *error);
void name_index_free(struct name_index *index);

/* A part of a segment. */
struct name_span {
	size_t segment;
	uint64_t offset, count;
};

typedef int name_span_visitor(struct name_span span, void *context, struct error *error);

/* Visits the list's names in the order written. -EINVAL at one that was never added. */
int name_index_walk(const struct name_index *index, const char *hostlist, name_span_visitor *visit,
		    void *context, struct error *error);

int name_index_walk_added(const struct name_index *index, struct name_list list,
			  name_span_visitor *visit, void *context, struct error *error);

struct name name_index_name(const struct name_index *index, size_t segment, uint64_t offset);
