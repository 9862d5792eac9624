// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* ballast.conf with what it includes, its cgroup.conf and its layout; and a cgroup.conf alone. */

#include "base/units.h"
#include "config/keys.h"
#include "config/review.h"
#include "fuzz/fuzz.h"

static double number_in(const struct key *key, const void *field)
{
	switch (key->kind) {
	case VALUE_INTEGER:
		return (double)*(const int64_t *)field;
	case VALUE_NUMBER:
		return *(const double *)field;
	case VALUE_PERCENT:
		return *(const float *)field;
	case VALUE_COUNT:
		return *(const uint64_t *)field == NO_VALUE && !key->fallback ?
			key->min :
			(double)*(const uint64_t *)field;
	case VALUE_SIZE:
	case VALUE_DURATION:
		return (double)*(const uint64_t *)field;
	default:
		return key->min;
	}
}

static void check_ranges(const struct key *keys, const char *holder)
{
	for (const struct key *key = keys; key->name; key++) {
		double number = number_in(key, holder + key->offset);

		check(number >= key->min && (key->max == 0 || number <= key->max));
	}
}

static void check_sections(const char *settings)
{
	for (const struct section *section = sections; section->kind; section++) {
		const char *field = settings + section->offset;

		if (!section->item_size) {
			check_ranges(section->keys, field);
			continue;
		}
		for (size_t i = 0; i < *(const size_t *)(settings + section->count_offset); i++)
			check_ranges(section->keys, *(char *const *)field + i * section->item_size);
	}
}

static void check_queues(const struct settings *settings)
{
	double guaranteed = 0;

	check(settings_find_queue(settings, DEFAULT_QUEUE));
	for (size_t i = 0; i < settings->queue_count; i++) {
		const struct queue_settings *queue = &settings->queues[i];

		check(*queue->name && settings_find_queue(settings, queue->name) == queue);
		check(queue->restricted || queue->member_count == 0);
		guaranteed += queue->rules.guarantee;
	}
	check(guaranteed <= 1.0001);
}

/* Whatever the percentages, the arithmetic on them is defined and keeps its order. */
static void check_ceilings(const struct memory_rules *rules, uint64_t real_mib)
{
	const uint64_t requests_mib[] = { 0, 1, real_mib, SIZE_LIMIT_BYTES / MIB };

	for (size_t i = 0; i < ARRAY_SIZE(requests_mib); i++) {
		struct ceilings ceilings = ceilings_compute(rules, real_mib, requests_mib[i]);

		check(ceilings.memory_high == NO_VALUE ||
		      ceilings.memory_high <= ceilings.memory_max);
		free(ceilings_explain(rules, real_mib, requests_mib[i]));
	}
}

/* doctor refuses at least what the agent does, and each line of its report has a place. */
static void check_review(const struct machine *machine, bool loads)
{
	AUTO_REVIEW struct review review = { .purpose = REVIEW_THIS_NODE };
	AUTO_SETTINGS struct settings *settings = settings_review("a", machine, &review);

	check(!settings == (review.diagnostics.mistakes > 0) && (loads || !settings));
	check(review.diagnostics.count <= 2 * (DIAGNOSTICS_LIMIT + 1));
	for (size_t i = 0; i < review.diagnostics.count; i++)
		check(*review.diagnostics.of[i].text &&
		      (review.diagnostics.of[i].place || review.diagnostics.of[i].is_unread_file));
}

void fuzz_one(char *text, size_t size)
{
	static const struct machine machine = { .memory_bytes = 64 * GIB, .name = "n1.example" };
	AUTO_SETTINGS struct settings *settings = NULL, *resaved = NULL;
	struct error error, second_error;
	struct memory_rules rules;

	fuzz_write_files(text, size);
	if (fuzz_files_are_huge())
		return;
	if (accepted(&error, settings_load_memory_rules("a", &rules, &error)))
		check_ceilings(&rules, 65536);
	if (accepted(&error, settings_load("a", &machine, &settings, &error))) {
		check(settings->real_mib > 0);
		check_sections((const char *)settings);
		check_queues(settings);
		check_ceilings(&settings->memory, settings->real_mib);
	} else {
		check(!settings && fuzz_names_a_file(&error));
	}

	check_review(&machine, settings != NULL);

	fuzz_write_files_with_crlf(text, size);
	if (settings_load("a", &machine, &resaved, &second_error) == 0)
		check(settings && resaved->hash == settings->hash);
	else
		check(!settings && streq(second_error.text, error.text));
}
