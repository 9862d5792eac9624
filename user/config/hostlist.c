// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/hostlist.h"

#include <ctype.h>

#define DIGITS "0123456789"
#define DIGITS_LIMIT 18 /* what a 64-bit number always holds */
#define DIGIT_MARK '['

struct range {
	uint64_t first, last;
	int width; /* shorter numbers are padded with zeros */
	int longest; /* digits in the longest number */
};

struct extent {
	uint64_t names, runs;
};

struct walk {
	name_run_visitor *visit;
	void *context;
	struct error *error;
	struct name name;
};

static const char *scan_number(const char *text, uint64_t *ret, int *ret_digits)
{
	int digits = 0;

	for (*ret = 0; isdigit((unsigned char)text[digits]) && digits < DIGITS_LIMIT; digits++)
		*ret = *ret * 10 + (text[digits] - '0');
	*ret_digits = digits;
	return digits > 0 ? text + digits : NULL;
}

/* Takes "7" or "07-12". Returns the "," or "]" that follows, or NULL. */
static const char *scan_range(const char *text, struct range *ret)
{
	text = scan_number(text, &ret->first, &ret->width);
	if (!text)
		return NULL;
	ret->last = ret->first;
	ret->longest = ret->width;
	if (*text == '-')
		text = scan_number(text + 1, &ret->last, &ret->longest);
	ret->longest = MAX(ret->longest, ret->width);
	return text && (*text == ',' || *text == ']') ? text : NULL;
}

static uint64_t saturate(uint64_t count)
{
	return MIN(count, HOSTLIST_NAMES_LIMIT + 1);
}

/* Leaves *cursor on the "]". */
static int measure_bracket(const char **cursor, struct extent *ret, int *ret_digits,
			   struct error *error)
{
	const char *start = *cursor;
	struct range range;

	*ret = (struct extent){ 0 };
	*ret_digits = 0;
	do {
		*cursor = scan_range(*cursor + 1, &range);
		if (!*cursor)
			return error_set(error, -EINVAL,
					 "%.32s is not a set of numbers of up to %d digits; "
					 "write one like [01-16,20]",
					 start, DIGITS_LIMIT);
		if (range.last < range.first)
			return error_set(error, -EINVAL,
					 "the range %" PRIu64 "-%" PRIu64 " runs backward",
					 range.first, range.last);
		ret->names = saturate(ret->names + range.last - range.first + 1);
		ret->runs++;
		*ret_digits = MAX(*ret_digits, range.longest);
	} while (**cursor == ',');
	return 0;
}

/* Measures what stands between two commas, and leaves *cursor after it. */
static int measure_item(const char **cursor, struct extent *ret, struct error *error)
{
	size_t length = 0;

	*ret = (struct extent){ 1, 1 };
	for (; **cursor && **cursor != ','; ++*cursor) {
		unsigned char character = **cursor;
		struct extent bracket;
		int digits = 1;

		if (character == '[') {
			int r = measure_bracket(cursor, &bracket, &digits, error);

			if (r < 0)
				return r;
			ret->runs = saturate(ret->names * bracket.runs);
			ret->names = saturate(ret->names * bracket.names);
		} else if (character == ']') {
			return error_set(error, -EINVAL, "a \"]\" has no \"[\"");
		} else if (character <= ' ') {
			return error_set(error, -EINVAL, "separate names with commas, not spaces");
		} else if (isdigit(character)) {
			ret->runs = ret->names; /* the last number is not the bracket's */
		}
		length += digits;
	}
	if (length == 0)
		return error_set(error, -EINVAL, "a name is empty");
	if (length > HOSTLIST_NAME_LIMIT_BYTES)
		return error_set(error, -EINVAL, "a name is longer than %d bytes",
				 HOSTLIST_NAME_LIMIT_BYTES);
	return 0;
}

static int measure_list(const char *text, uint64_t *ret_names, struct error *error)
{
	struct extent total = { 0 }, item;

	do {
		int r = measure_item(&text, &item, error);

		if (r < 0)
			return r;
		total.names += item.names;
		total.runs += item.runs;
	} while (*text++);
	if (total.names > HOSTLIST_NAMES_LIMIT || total.runs > HOSTLIST_RUNS_LIMIT)
		return error_set(error, -EINVAL,
				 "too many names: the limit is %" PRIu64 ", in %" PRIu64
				 " runs of consecutive numbers",
				 HOSTLIST_NAMES_LIMIT, HOSTLIST_RUNS_LIMIT);
	*ret_names = total.names;
	return 0;
}

int hostlist_count(const char *text, uint64_t *ret, struct error *error)
{
	int r = measure_list(text, ret, error);

	if (r < 0)
		error_prefix(error, "hostlist \"%.64s\": ", text);
	return r;
}

static int write_number(char *out, uint64_t number, int width)
{
	int digits = 1;

	for (uint64_t rest = number; rest >= 10; rest /= 10)
		digits++;
	digits = MAX(digits, width);
	for (int i = digits - 1; i >= 0; i--, number /= 10)
		out[i] = DIGITS[number % 10];
	return digits;
}

struct name name_format(const char *pattern, uint64_t number)
{
	struct name name;
	char *marks;

	snprintf(name.text, sizeof(name.text), "%s", pattern);
	marks = strchr(name.text, DIGIT_MARK);
	if (marks)
		write_number(marks, number, (int)(strrchr(marks, DIGIT_MARK) - marks + 1));
	return name;
}

/* Visits `count` names, the first of which is the `length` bytes built so far. */
static int visit_run(struct walk *walk, size_t length, uint64_t count)
{
	struct name pattern;
	struct name_run run = { .pattern = pattern.text, .count = count };
	size_t end = length;
	uint64_t place = 1;

	memcpy(pattern.text, walk->name.text, length);
	pattern.text[length] = '\0';
	while (end > 0 && !isdigit((unsigned char)pattern.text[end - 1]))
		end--;
	for (int i = 0; i < DIGITS_LIMIT && end > 0; i++, place *= 10) {
		char *digit = &pattern.text[--end];

		if (!isdigit((unsigned char)*digit))
			break;
		run.first += place * (*digit - '0');
		*digit = DIGIT_MARK;
	}
	return walk->visit(&run, walk->context, walk->error);
}

static uint64_t largest_of_width(int digits)
{
	uint64_t largest = 0;

	while (digits-- > 0)
		largest = largest * 10 + 9;
	return largest;
}

/* Adds the rest of an item to the name. The number that ends it so far stands for `count`. */
/* NOLINTNEXTLINE(misc-no-recursion): each bracket lengthens the name, which has a limit */
static int expand(struct walk *walk, const char *text, size_t length, uint64_t count)
{
	size_t literal = strcspn(text, "[,");
	const char *rest;
	struct range range = { 0 };
	bool is_last_number;
	char after_letters;

	memcpy(walk->name.text + length, text, literal);
	length += literal;
	text += literal;
	if (*text != '[')
		return visit_run(walk, length, count);
	rest = text + strcspn(text, "]") + 1;
	after_letters = rest[strcspn(rest, DIGITS "[,")];
	is_last_number = !after_letters || after_letters == ',';
	while (*text != ']' && (text = scan_range(text + 1, &range))) {
		for (uint64_t number = range.first; number <= range.last; number += count) {
			int digits = write_number(walk->name.text + length, number, range.width);
			uint64_t last = MIN(range.last, largest_of_width(digits));
			int r;

			count = is_last_number ? last - number + 1 : 1;
			r = expand(walk, rest, length + digits, count);
			if (r < 0)
				return r;
		}
	}
	return 0;
}

static const char *skip_item(const char *text)
{
	for (text += strcspn(text, "[,"); *text == '['; text += strcspn(text, "[,"))
		text += strcspn(text, "]");
	return text;
}

int hostlist_walk(const char *text, name_run_visitor *visit, void *context, struct error *error)
{
	struct walk walk = { .visit = visit, .context = context, .error = error };
	uint64_t names;
	int r = hostlist_count(text, &names, error);

	while (r >= 0) {
		r = expand(&walk, text, 0, 1);
		text = skip_item(text);
		if (!*text++)
			break;
	}
	return r;
}
