// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "fuzz/mutator.h"

#include "support/testing.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

/* clang-format off */
static const char *const values[] = {
	"null", "true", "false", "[]", "{}", "-1", "0", "1", "2", "4", "6", "65", "4096", "1048576",
	"4294967295", "4294967296", "8589934592", "1125899906842624", "9223372036854775807",
	"-9223372036854775808", "0.5", "1e-9", "1e15", "1e308", "-1e308", "\"\"", "\"1\"", "\"2\"",
	"\"a\"", "\"gpu\"", "\"low\"", "\"high:ondemand\"", "\"0-4095\"", "\"\\u001b%s\\n\"",
	"\"waiting\"", "\"running\"", "\"suspended\"", "\"cancelled\"", "\"run\"", "\"slurm\"",
	"\"watch\"", "\"user\"", "\"update\"", "\"suspend\"", "\"resume\"", "\"cancel\"",
};
/* clang-format on */

static char **keys;
static size_t key_count;

void mutator_add_keys(const char *list)
{
	for (char *rest = xstrdup(list); rest;)
		ARRAY_APPEND(keys, key_count, strsep(&rest, " "));
}

/* Just after one of those characters, or at the start if there is none. */
static const char *place_after(struct random *random, const char *text, char character)
{
	const char *place = text;
	uint64_t seen = 0;

	for (const char *at = text; (at = strchr(at, character)); at++)
		if (random_next(random) % ++seen == 0)
			place = at + 1;
	return place;
}

static char *splice_text(const char *text, const char *at, size_t removed, const char *added)
{
	return xasprintf("%.*s%s%s", (int)(at - text), text, added, at + removed);
}

static char *mutate_text(struct random *random, const char *text)
{
	const char *value = values[random_next(random) % ARRAY_SIZE(values)], *at;
	AUTO_FREE char *added = NULL;

	switch (random_next(random) % 3) {
	case 0:
		at = place_after(random, text, ':');
		return splice_text(text, at, strcspn(at, ",}"), value);
	case 1:
		/* At the end, since the last of a repeated key wins. */
		at = place_after(random, text, '}');
		added = xasprintf(",\"%s\":%s", keys[random_next(random) % key_count], value);
		return splice_text(text, at - (at > text), 0, added);
	default:
		at = place_after(random, text, '\n');
		added = xasprintf("%.*s\n", (int)strcspn(at, "\n"), at);
		return splice_text(text, place_after(random, text, '\n'), 0, added);
	}
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	AUTO_FREE char *text = xasprintf("%.*s", (int)size, (const char *)data), *changed = NULL;
	struct random random = { seed };

	if (random_next(&random) % 2 || !strchr(text, '{'))
		return LLVMFuzzerMutate(data, size, max_size);
	changed = mutate_text(&random, text);
	size = MIN(strlen(changed), max_size);
	memcpy(data, changed, size);
	return size;
}
