// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/values.h"

#include <assert.h>

#include "base/units.h"
#include "config/lexer.h"
#include "config/spelling.h"

/* What Slurm reads UNLIMITED as. */
#define UNLIMITED_PERCENT ((double)UINT32_MAX)
#define LARGEST_EXACT_DOUBLE 0x1p53
#define RESPELLED_BYTES 64

static double highest(const struct key *key)
{
	return key->max != 0 ? key->max : LARGEST_EXACT_DOUBLE;
}

static int parse_percent(const struct key *key, const char *text, float *ret, struct error *error)
{
	AUTO_FREE char *number = xstrdup(text);
	char *sign = strchr(number, '%');
	double percent = MIN(highest(key), UNLIMITED_PERCENT);
	int r = 0;

	if (sign && sign > number && !sign[1])
		*sign = '\0';
	if (!means_unlimited(text))
		r = parse_number(number, key->min, percent, &percent, error);
	*ret = (float)percent;
	return r;
}

static int check_range(const struct key *key, const char *text, uint64_t value,
		       struct short_text (*format)(uint64_t), struct error *error)
{
	if ((double)value < key->min)
		return error_set(error, -ERANGE, "%.64s is below the least, %s", text,
				 format((uint64_t)key->min).text);
	if (key->max != 0 && (double)value > key->max)
		return error_set(error, -ERANGE, "%.64s is above the most, %s", text,
				 format((uint64_t)key->max).text);
	return 0;
}

static int parse_choice(const struct key *key, const char *text, unsigned *ret, struct error *error)
{
	error_format(error, "\"%.64s\" is not one of", text);
	for (unsigned i = 0; key->words[i]; i++) {
		if (strcasecmp(text, key->words[i]) == 0) {
			*ret = i;
			return 0;
		}
		error_format(error, "%s%s %s", error->text, i ? "," : "", key->words[i]);
	}
	return -EINVAL;
}

static int replace_text(char **field, char *text)
{
	free(*field);
	*field = text;
	return 0;
}

int value_parse(const struct key *key, const char *text, const char *file, void *holder,
		struct error *error)
{
	void *field = (char *)holder + key->offset;

	switch (key->kind) {
	case VALUE_BOOLEAN:
		return parse_boolean(text, field, error);
	case VALUE_INTEGER:
	case VALUE_COUNT:
		return parse_integer(text, (int64_t)key->min, (int64_t)highest(key), field, error);
	case VALUE_NUMBER:
		return parse_number(text, key->min, highest(key), field, error);
	case VALUE_PERCENT:
		return parse_percent(key, text, field, error);
	case VALUE_SIZE:
		return parse_size(text, field, error) ?:
			check_range(key, text, *(uint64_t *)field, format_size, error);
	case VALUE_DURATION:
		return parse_duration(text, field, error) ?:
			check_range(key, text, *(uint64_t *)field, format_duration, error);
	case VALUE_CHOICE:
		return parse_choice(key, text, field, error);
	case VALUE_TEXT:
		return replace_text(field, xstrdup(text));
	case VALUE_PATH:
		return replace_text(field, *text ? config_path_beside(file, text) : NULL);
	case VALUE_CUSTOM:
		break;
	}
	return key->parse(text, field, error);
}

void value_set_default(const struct key *key, void *holder)
{
	struct error error;

	if (key->fallback) {
		int r = value_parse(key, key->fallback, "", holder, &error);

		assert(r == 0);
	} else if (key->kind == VALUE_COUNT) {
		*(uint64_t *)((char *)holder + key->offset) = NO_VALUE;
	}
}

static bool holds_text(const struct key *key)
{
	return key->kind == VALUE_TEXT || key->kind == VALUE_PATH;
}

void value_free(const struct key *key, void *holder)
{
	if (holds_text(key))
		replace_text((char **)((char *)holder + key->offset), NULL);
}

int value_check(const struct key *key, const char *text, struct error *error)
{
	struct key alone = *key;
	AUTO_FREE void *field = xcalloc(1, key->size);

	alone.offset = 0;
	return holds_text(key) ? 0 : value_parse(&alone, text, "", field, error);
}

static bool takes(const struct key *key, const char *text)
{
	struct error ignored;

	return value_check(key, text, &ignored) == 0;
}

static const char *likely_word(const struct key *key, const char *word)
{
	static const char *const common[] = { "yes",	   "no",       "true",	 "false",
					      "off",	   "none",     "auto",	 "inherit",
					      "UNLIMITED", "INFINITE", "memory", "frequency",
					      "power",	   "suspend",  "nvidia", "amd",
					      "intel",	   NULL };
	static const char *const synonyms[][2] = {
		{ "on", "yes" },	 { "y", "yes" },	{ "enabled", "yes" },
		{ "all", "yes" },	 { "off", "no" },	{ "n", "no" },
		{ "disabled", "no" },	 { "none", "no" },	{ "never", "UNLIMITED" },
		{ "none", "UNLIMITED" }, { "-1", "UNLIMITED" },
	};
	struct spelling spelling = { .given = word };

	if (takes(key, word))
		return word;
	for (size_t i = 0; i < ARRAY_SIZE(synonyms); i++)
		if (strcasecmp(word, synonyms[i][0]) == 0 && takes(key, synonyms[i][1]))
			return synonyms[i][1];
	for (const char *const *known = key->words ?: common; *known; known++)
		if (takes(key, *known))
			spelling_consider(&spelling, *known);
	return spelling_likely(&spelling);
}

/* A list is mended word by word. */
char *value_likely_spelling(const struct key *key, const char *text)
{
	AUTO_FREE char *list = strlen(text) <= RESPELLED_BYTES ? xstrdup(text) : NULL;
	AUTO_FREE char *mended = NULL;

	for (char *rest = list, *word; (word = strsep(&rest, ", "));) {
		const char *likely = *word ? likely_word(key, word) : "";

		if (!likely)
			return NULL;
		if (*likely)
			REPLACE_PTR(mended,
				    xasprintf("%s%s%s", mended ?: "", mended ? "," : "", likely));
	}
	return mended && takes(key, mended) ? TAKE_PTR(mended) : NULL;
}

/* FNV-1a. */
static uint64_t bytes_hash(const void *data, size_t size, uint64_t hash)
{
	for (const unsigned char *byte = data; size > 0; size--)
		hash = (hash ^ *byte++) * UINT64_C(0x100000001b3);
	return hash;
}

uint64_t text_hash(const char *text, uint64_t hash)
{
	return bytes_hash(text, strlen(text) + 1, hash);
}

uint64_t value_hash(const struct key *key, const void *holder, uint64_t hash)
{
	const void *field = (const char *)holder + key->offset;

	if (holds_text(key))
		return text_hash(*(char *const *)field ?: "", hash);
	return bytes_hash(field, key->size, hash);
}
