// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/cpumask.h"

#include <ctype.h>

unsigned cpumask_next(const struct cpumask *mask, unsigned from)
{
	while (from < CPUS_LIMIT) {
		uint64_t rest = mask->words[from / 64] >> (from % 64);

		if (rest)
			return from + __builtin_ctzll(rest);
		from = (from / 64 + 1) * 64;
	}
	return CPUS_LIMIT;
}

unsigned cpumask_count(const struct cpumask *mask)
{
	unsigned count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(mask->words); i++)
		count += mask->words[i] ? __builtin_popcountll(mask->words[i]) : 0;
	return count;
}

bool cpumask_intersects(const struct cpumask *a, const struct cpumask *b)
{
	for (size_t i = 0; i < ARRAY_SIZE(a->words); i++)
		if (a->words[i] & b->words[i])
			return true;
	return false;
}

bool cpumask_equal(const struct cpumask *a, const struct cpumask *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

void cpumask_add(struct cpumask *mask, const struct cpumask *other)
{
	for (size_t i = 0; i < ARRAY_SIZE(mask->words); i++)
		mask->words[i] |= other->words[i];
}

void cpumask_remove(struct cpumask *mask, const struct cpumask *other)
{
	for (size_t i = 0; i < ARRAY_SIZE(mask->words); i++)
		mask->words[i] &= ~other->words[i];
}

void cpumask_keep(struct cpumask *mask, const struct cpumask *other)
{
	for (size_t i = 0; i < ARRAY_SIZE(mask->words); i++)
		mask->words[i] &= other->words[i];
}

int cpumask_parse(const char *text, struct cpumask *ret)
{
	struct cpumask mask = {};

	while (*(text += strspn(text, ", \n"))) {
		unsigned long first, last;
		char *end;

		if (!isdigit((unsigned char)*text))
			return -EINVAL;
		first = last = strtoul(text, &end, 10);
		if (end[0] == '-' && isdigit((unsigned char)end[1]))
			last = strtoul(end + 1, &end, 10);
		if (last < first || last >= CPUS_LIMIT)
			return -ERANGE;
		while (first <= last)
			cpumask_set(&mask, first++);
		text = end;
	}
	*ret = mask;
	return 0;
}

char *cpumask_format(const struct cpumask *mask)
{
	char *text = xcalloc(cpumask_count(mask) + 1, strlen("4095,"));
	char *end = text;

	for_each_cpu(cpu, mask) {
		bool continues = cpu > 0 && cpumask_has(mask, cpu - 1);
		bool goes_on = cpu + 1 < CPUS_LIMIT && cpumask_has(mask, cpu + 1);

		if (!continues)
			end += sprintf(end, "%s%u", end > text ? "," : "", cpu);
		else if (!goes_on)
			end += sprintf(end, "-%u", cpu);
	}
	return text;
}
