// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/name_index.h"

#include "config/values.h"

#define HASH_START UINT64_C(0xcbf29ce484222325)

struct pattern {
	size_t edge_count; /* two for each of its runs */
	struct name_edge *edges; /* while the index is being sealed */
	size_t first_segment, segment_count;
	char text[];
};

struct pattern_slot {
	struct pattern *pattern;
	uint64_t hash;
};

struct indexed_run {
	struct pattern *pattern;
	uint64_t first, count;
};

/* Where a run starts or stops. */
struct name_edge {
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

	index->pattern_count++;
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

	if (index->run_count >= HOSTLIST_RUNS_LIMIT)
		return error_set(error, -EINVAL,
				 "too many names: the limit is %" PRIu64
				 " runs of consecutive numbers",
				 HOSTLIST_RUNS_LIMIT);
	ARRAY_APPEND(index->runs, index->run_count,
		     (struct indexed_run){ pattern, run->first, run->count });
	pattern->edge_count += 2;
	return 0;
}

int name_index_add(struct name_index *index, const char *hostlist, struct name_list *ret,
		   struct error *error)
{
	size_t first = index->run_count;
	int r = hostlist_walk(hostlist, add_run, index, error);

	*ret = (struct name_list){ .first_run = first, .run_count = index->run_count - first };
	for (size_t i = first; i < index->run_count; i++)
		ret->name_count += index->runs[i].count;
	return r;
}

static int compare_edges(const void *left, const void *right)
{
	const struct name_edge *a = left, *b = right;

	return COMPARE(a->number, b->number);
}

static void cut_into_segments(struct name_index *index, struct pattern *pattern)
{
	struct name_edge *edges = TAKE_PTR(pattern->edges);
	size_t in_order = 1;
	int open_runs = 0;

	while (in_order < pattern->edge_count &&
	       edges[in_order - 1].number <= edges[in_order].number)
		in_order++;
	if (in_order < pattern->edge_count)
		qsort(edges, pattern->edge_count, sizeof(*edges), compare_edges);
	pattern->first_segment = index->segment_count;
	for (size_t i = 0; i + 1 < pattern->edge_count; i++) {
		struct name_segment segment = {
			.pattern = pattern->text,
			.first = edges[i].number,
			.count = edges[i + 1].number - edges[i].number,
			.ordinal = index->name_count,
		};

		open_runs += edges[i].change;
		if (open_runs <= 0 || segment.count == 0)
			continue;
		ARRAY_APPEND(index->segments, index->segment_count, segment);
		index->name_count += segment.count;
		pattern->segment_count++;
	}
}

int name_index_seal(struct name_index *index, struct error *error)
{
	AUTO_FREE struct name_edge *edges = xcalloc(2 * index->run_count, sizeof(*edges));
	size_t taken = 0;

	/* Each pattern gets a stretch of the array, and counts its edges again as it fills that. */
	for (size_t i = 0; i < index->run_count; i++) {
		struct indexed_run run = index->runs[i];
		struct pattern *pattern = run.pattern;

		if (!pattern->edges) {
			pattern->edges = edges + taken;
			taken += pattern->edge_count;
			pattern->edge_count = 0;
		}
		pattern->edges[pattern->edge_count++] = (struct name_edge){ run.first, 1 };
		pattern->edges[pattern->edge_count++] =
			(struct name_edge){ run.first + run.count, -1 };
	}
	for (size_t i = 0; i < index->run_count; i++)
		if (index->runs[i].pattern->edges)
			cut_into_segments(index, index->runs[i].pattern);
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
	free(index->runs);
	free(index->segments);
}

static int compare_to_segment(const void *key, const void *member)
{
	uint64_t number = *(const uint64_t *)key;
	const struct name_segment *segment = member;

	return number < segment->first ? -1 : number - segment->first >= segment->count;
}

static int unknown_name(const char *pattern, uint64_t number, struct error *error)
{
	return error_set(error, -EINVAL, "unknown entity %s: no Entity= line names it",
			 name_format(pattern, number).text);
}

static int visit_spans(const struct lookup *lookup, struct indexed_run run, struct error *error)
{
	const struct name_segment *segments = lookup->index->segments;

	while (run.count > 0) {
		const struct name_segment *segment =
			bsearch(&run.first, &segments[run.pattern->first_segment],
				run.pattern->segment_count, sizeof(*segment), compare_to_segment);
		struct name_span span;
		int r;

		if (!segment)
			return unknown_name(run.pattern->text, run.first, error);
		span.segment = segment - segments;
		span.offset = run.first - segment->first;
		span.count = MIN(segment->count - span.offset, run.count);
		r = lookup->visit(span, lookup->context, error);
		if (r < 0)
			return r;
		run.first += span.count;
		run.count -= span.count;
	}
	return 0;
}

static int look_up_run(const struct name_run *run, void *context, struct error *error)
{
	const struct lookup *lookup = context;
	struct pattern *pattern = find_pattern(lookup->index, run->pattern);

	if (!pattern)
		return unknown_name(run->pattern, run->first, error);
	return visit_spans(lookup, (struct indexed_run){ pattern, run->first, run->count }, error);
}

int name_index_walk_added(const struct name_index *index, struct name_list list,
			  name_span_visitor *visit, void *context, struct error *error)
{
	struct lookup lookup = { index, visit, context };
	int r = 0;

	for (size_t i = 0; r == 0 && i < list.run_count; i++)
		r = visit_spans(&lookup, index->runs[list.first_run + i], error);
	return r;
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
