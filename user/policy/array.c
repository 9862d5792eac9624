// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/array.h"

#include <ctype.h>

/* Overlapping ranges may name many more tasks than they give. */
#define OVERLAP_FACTOR 4

static uint32_t last_of(const struct index_range *range)
{
	return range->first + (range->count - 1) * range->step;
}

static void append_range(struct array *array, struct index_range range)
{
	struct index_range *last =
		array->range_count ? &array->ranges[array->range_count - 1] : NULL;
	uint32_t gap = last ? range.first - last_of(last) : 0;

	array->tasks += range.count;
	if (last && (last->count == 1 || last->step == gap) &&
	    (range.count == 1 || range.step == gap)) {
		last->step = gap;
		last->count += range.count;
	} else {
		ARRAY_APPEND(array->ranges, array->range_count, range);
	}
}

void array_append(struct array *array, uint32_t index)
{
	append_range(array, (struct index_range){ index, 1, 1 });
}

void array_append_part(struct array *array, const struct array *whole, uint64_t position,
		       uint64_t count)
{
	for (size_t i = 0; count && i < whole->range_count; i++) {
		const struct index_range *range = &whole->ranges[i];
		uint32_t taken = MIN(subtract_or_zero(range->count, position), count);

		if (taken)
			append_range(array,
				     (struct index_range){ range->first + position * range->step,
							   range->step, taken });
		count -= taken;
		position = subtract_or_zero(position, range->count);
	}
}

void array_clear(struct array *array)
{
	free(array->ranges);
	*array = (struct array){};
}

static bool take_number(const char **text, uint32_t *ret)
{
	uint64_t number = 0;
	const char *start = *text;

	for (; isdigit((unsigned char)**text) && number <= ARRAY_INDEX_LIMIT; ++*text)
		number = 10 * number + (**text - '0');
	*ret = number;
	return *text > start && number <= ARRAY_INDEX_LIMIT;
}

static bool take_mark(const char **text, char mark)
{
	bool found = **text == mark;

	*text += found;
	return found;
}

static bool take_range(const char **text, struct index_range *ret)
{
	uint32_t last;

	*ret = (struct index_range){ .step = 1, .count = 1 };
	if (!take_number(text, &ret->first))
		return false;
	if (!take_mark(text, '-'))
		return true;
	if (!take_number(text, &last) || last < ret->first ||
	    (take_mark(text, ':') && !take_number(text, &ret->step)) || ret->step == 0)
		return false;
	ret->count = (last - ret->first) / ret->step + 1;
	return true;
}

static int compare_indexes(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void append_sorted(struct array *array, const struct array *given)
{
	AUTO_FREE uint32_t *indexes = xcalloc(given->tasks, sizeof(*indexes));
	size_t count = 0;

	for (size_t i = 0; i < given->range_count; i++)
		for (uint32_t k = 0; k < given->ranges[i].count; k++)
			indexes[count++] = given->ranges[i].first + k * given->ranges[i].step;
	qsort(indexes, count, sizeof(*indexes), compare_indexes);
	for (size_t i = 0; i < count; i++)
		if (i == 0 || indexes[i] != indexes[i - 1])
			array_append(array, indexes[i]);
}

int array_parse(const char *text, uint64_t most_tasks, struct array *ret, struct error *error)
{
	CLEANUP(array_clear) struct array given = {};
	const char *next = text;
	bool good, in_order = true;
	struct index_range range;
	uint32_t limit = 0;

	*ret = (struct array){};
	do {
		good = take_range(&next, &range);
		in_order &= !given.range_count ||
			range.first > last_of(&given.ranges[given.range_count - 1]);
		ARRAY_APPEND(given.ranges, given.range_count, range);
		given.tasks += range.count;
	} while (good && take_mark(&next, ','));
	if (!good || (take_mark(&next, '%') && !take_number(&next, &limit)) || *next)
		return error_set(error, -EINVAL,
				 "\"%.64s\" is not a list of indexes up to %d, such as 1-10, "
				 "0-98:2,200 or, to run 8 at once, 1-99%%8",
				 text, ARRAY_INDEX_LIMIT);
	ret->limit = limit;
	if (in_order)
		array_append_part(ret, &given, 0, given.tasks);
	else if (given.tasks <= OVERLAP_FACTOR * most_tasks)
		append_sorted(ret, &given);
	if (!ret->tasks || ret->tasks > most_tasks)
		return error_set(error, -EINVAL,
				 "that is %" PRIu64 " tasks, and the limit is %" PRIu64
				 " (MaxArraySize)",
				 ret->tasks ?: given.tasks, most_tasks);
	if (ret->range_count > ARRAY_RANGES_LIMIT)
		return error_set(error, -EINVAL, "the indexes make %zu ranges, and the limit is %d",
				 ret->range_count, ARRAY_RANGES_LIMIT);
	return 0;
}

uint32_t array_index_at(const struct array *array, uint64_t position)
{
	const struct index_range *range = array->ranges;

	for (; position >= range->count; range++)
		position -= range->count;
	return range->first + position * range->step;
}

uint64_t array_position_of(const struct array *array, uint64_t index)
{
	uint64_t before = 0;

	for (size_t i = 0; i < array->range_count; i++) {
		const struct index_range *range = &array->ranges[i];

		if (index >= range->first && index <= last_of(range) &&
		    (index - range->first) % range->step == 0)
			return before + (index - range->first) / range->step;
		before += range->count;
	}
	return NO_VALUE;
}

char *array_format(const struct array *array, size_t most_ranges)
{
	char *text = NULL;
	size_t size;
	FILE *out = text_stream(&text, &size);

	for (size_t i = 0; i < MIN(array->range_count, most_ranges); i++) {
		const struct index_range *range = &array->ranges[i];
		bool is_pair = range->count == 2 && range->step > 1;

		fprintf(out, "%s%u", i ? "," : "", range->first);
		if (range->count > 1)
			fprintf(out, "%c%u", is_pair ? ',' : '-', last_of(range));
		if (range->count > 2 && range->step > 1)
			fprintf(out, ":%u", range->step);
	}
	if (array->range_count > most_ranges)
		fputs(",...", out);
	fclose(out);
	return text;
}
