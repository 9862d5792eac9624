// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/name_index.h"

#include "config/values.h"

#define HASH_START UINT64_C(0xcbf29ce484222325)

struct pattern {
	size_t rank; /* in order of first appearance */
	size_t first_segment, segment_count;
	char text[];
};

struct pattern_slot {
	struct pattern *pattern;
	uint64_t hash;
};

/* Where a run starts or stops. */
struct name_edge {
	struct pattern *pattern;
	uint64_t number;
	int change;
};

struct lookup {
	const struct name_index *index;
	name_span_visitor *visit;
	void *context;
};

/* The slot that has the pattern, or the empty one where it belongs. */
static struct pattern_slot *slot_for(const struct name_index *index, const char *text,
				     uint64_t hash)
{
	for (size_t i = hash ^ hash >> 32;; i++) {
		struct pattern_slot *slot = &index->slots[i & (index->slot_count - 1)];

		if (!slot->pattern || (slot->hash == hash && streq(slot->pattern->text, text)))
			return slot;
	}
}

static struct pattern *find_pattern(const struct name_index *index, const char *text)
{
	return index->slots ? slot_for(index, text, text_hash(text, HASH_START))->pattern : NULL;
}

static void grow_slots(struct name_index *index)
{
	AUTO_FREE struct pattern_slot *old = index->slots;
	size_t old_count = index->slot_count;

	index->slot_count = MAX(2 * old_count, 16);
	index->slots = xcalloc(index->slot_count, sizeof(*old));
	for (size_t i = 0; i < old_count; i++)
		if (old[i].pattern)
			*slot_for(index, old[i].pattern->text, old[i].hash) = old[i];
}

static struct pattern *add_pattern(struct name_index *index, const char *text)
{
	size_t size = strlen(text) + 1;
	struct pattern *pattern = xcalloc(1, sizeof(*pattern) + size);
	uint64_t hash = text_hash(text, HASH_START);

	pattern->rank = index->pattern_count++;
	memcpy(pattern->text, text, size);
	if (2 * index->pattern_count > index->slot_count)
		grow_slots(index);
	*slot_for(index, text, hash) = (struct pattern_slot){ pattern, hash };
	return pattern;
}

static int add_run(const struct name_run *run, void *context, struct error *error)
{
	struct name_index *index = context;
	struct pattern *pattern =
		find_pattern(index, run->pattern) ?: add_pattern(index, run->pattern);

	if (index->edge_count >= 2 * HOSTLIST_RUNS_LIMIT)
		return error_set(error, -EINVAL,
				 "too many names: the limit is %" PRIu64
				 " runs of consecutive numbers",
				 HOSTLIST_RUNS_LIMIT);
	ARRAY_APPEND(index->edges, index->edge_count, (struct name_edge){ pattern, run->first, 1 });
	ARRAY_APPEND(index->edges, index->edge_count,
		     (struct name_edge){ pattern, run->first + run->count, -1 });
	return 0;
}

int name_index_add(struct name_index *index, const char *hostlist, struct error *error)
{
	return hostlist_walk(hostlist, add_run, index, error);
}

static int compare_edges(const void *left, const void *right)
{
	const struct name_edge *a = left, *b = right;

	if (a->pattern != b->pattern)
		return a->pattern->rank < b->pattern->rank ? -1 : 1;
	return (a->number > b->number) - (a->number < b->number);
}

int name_index_seal(struct name_index *index, struct error *error)
{
	AUTO_FREE struct name_edge *edges = TAKE_PTR(index->edges);
	int open_runs = 0;

	if (edges)
		qsort(edges, index->edge_count, sizeof(*edges), compare_edges);
	for (size_t i = 0; edges && i + 1 < index->edge_count; i++) {
		struct name_segment segment = {
			.pattern = edges[i].pattern->text,
			.first = edges[i].number,
			.count = edges[i + 1].number - edges[i].number,
			.ordinal = index->name_count,
		};

		open_runs += edges[i].change;
		if (open_runs <= 0 || segment.count == 0)
			continue;
		if (edges[i].pattern->segment_count++ == 0)
			edges[i].pattern->first_segment = index->segment_count;
		ARRAY_APPEND(index->segments, index->segment_count, segment);
		index->name_count += segment.count;
	}
	if (index->name_count > HOSTLIST_NAMES_LIMIT)
		return error_set(error, -EINVAL, "too many names: the limit is %" PRIu64,
				 HOSTLIST_NAMES_LIMIT);
	return 0;
}

void name_index_free(struct name_index *index)
{
	for (size_t i = 0; i < index->slot_count; i++)
		free(index->slots[i].pattern);
	free(index->slots);
	free(index->edges);
	free(index->segments);
}

static int compare_to_segment(const void *key, const void *member)
{
	const struct name_edge *name = key;
	const struct name_segment *segment = member;

	if (name->number < segment->first)
		return -1;
	return name->number - segment->first >= segment->count;
}

static int look_up_run(const struct name_run *run, void *context, struct error *error)
{
	const struct lookup *lookup = context;
	const struct name_index *index = lookup->index;
	struct name_edge name = { find_pattern(index, run->pattern), run->first, 0 };
	uint64_t end = run->first + run->count;

	while (name.number < end) {
		const struct name_segment *segment =
			name.pattern ? bsearch(&name, &index->segments[name.pattern->first_segment],
					       name.pattern->segment_count, sizeof(*segment),
					       compare_to_segment) :
				       NULL;
		struct name_span span;
		int r;

		if (!segment)
			return error_set(error, -EINVAL,
					 "unknown entity %s: no Entity= line names it",
					 name_format(run->pattern, name.number).text);
		span.segment = segment - index->segments;
		span.offset = name.number - segment->first;
		span.count = MIN(segment->count - span.offset, end - name.number);
		r = lookup->visit(span, lookup->context, error);
		if (r < 0)
			return r;
		name.number += span.count;
	}
	return 0;
}

int name_index_walk(const struct name_index *index, const char *hostlist, name_span_visitor *visit,
		    void *context, struct error *error)
{
	struct lookup lookup = { index, visit, context };

	return hostlist_walk(hostlist, look_up_run, &lookup, error);
}

struct name name_index_name(const struct name_index *index, size_t segment, uint64_t offset)
{
	return name_format(index->segments[segment].pattern,
			   index->segments[segment].first + offset);
}
