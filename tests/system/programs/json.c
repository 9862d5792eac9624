// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * json PATH...: prints what each path selects from each JSON value on standard input, one result a
 * line, text without its quotes. A path that selects nothing is a failure, so that a misspelt field
 * cannot pass a test. jq takes a second to start under emulation.
 *
 *   .limits.swap_max   a field            .[]         every item
 *   .[0]  .[-1]        an item            .[name=a]   the items whose field prints as that
 *   .steps|length      how many items     .           the whole value
 */

#include "base/json.h"

static size_t select_path(const json_t *value, const char *path);

static char *to_text(const json_t *value)
{
	if (json_is_string(value))
		return xstrdup(json_string_value(value));
	return json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_DIGITS);
}

static const json_t *field_of(const json_t *object, const char *key, size_t length)
{
	AUTO_FREE char *whole = xasprintf("%.*s", (int)length, key);

	return json_object_get(object, whole);
}

static bool item_matches(const json_t *array, size_t index, const char *selector)
{
	const char *equals = strchr(selector, '=');

	if (!*selector)
		return true;
	if (!equals) {
		long wanted = strtol(selector, NULL, 10);

		return (long)index == (wanted < 0 ? wanted + (long)json_array_size(array) : wanted);
	}

	const json_t *field = field_of(json_array_get(array, index), selector, equals - selector);
	AUTO_FREE char *text = field ? to_text(field) : NULL;

	return text && streq(text, equals + 1);
}

static size_t select_items(const json_t *array, const char *path)
{
	size_t length = strcspn(path, "]"), selected = 0;
	AUTO_FREE char *selector = xasprintf("%.*s", (int)length, path);

	for (size_t i = 0; path[length] && i < json_array_size(array); i++)
		if (item_matches(array, i, selector))
			selected += select_path(json_array_get(array, i), path + length + 1);
	return selected;
}

/* Returns how many results it printed. */
static size_t select_path(const json_t *value, const char *path)
{
	if (!value)
		return 0;
	if (*path == '.')
		path++;
	if (*path == '[')
		return select_items(value, path + 1);
	if (streq(path, "|length")) {
		printf("%zu\n", json_array_size(value) + json_object_size(value));
		return json_is_array(value) || json_is_object(value);
	}
	if (*path) {
		size_t length = strcspn(path, ".[|");

		return length ? select_path(field_of(value, path, length), path + length) : 0;
	}

	AUTO_FREE char *text = to_text(value);

	puts(text);
	return 1;
}

static bool at_end(FILE *file)
{
	return fscanf(file, " ") == EOF || ungetc(getc(file), file) == EOF;
}

int main(int argc, char **argv)
{
	AUTO_JSON json_t *values = json_array();
	json_error_t error;

	while (!at_end(stdin)) {
		if (json_array_append_new(values,
					  json_loadf(stdin, JSON_DISABLE_EOF_CHECK, &error)) < 0) {
			fprintf(stderr, "json: %s\n", error.text);
			return 2;
		}
	}
	for (int i = 1; i < argc; i++) {
		size_t selected = 0;

		for (size_t v = 0; v < json_array_size(values); v++)
			selected += select_path(json_array_get(values, v), argv[i]);
		if (!selected) {
			fprintf(stderr, "json: there is no %s\n", argv[i]);
			return 1;
		}
	}
	return 0;
}
