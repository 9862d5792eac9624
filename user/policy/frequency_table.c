// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/frequency_table.h"

#define DERIVED_STEP_KHZ 100000

size_t frequency_table_sort(uint64_t *khz, size_t count)
{
	size_t kept = 0;

	qsort(khz, count, sizeof(*khz), compare_u64);
	for (size_t i = 0; i < count; i++)
		if (kept == 0 || khz[i] != khz[kept - 1])
			khz[kept++] = khz[i];
	return kept;
}

size_t frequency_table_derive(uint64_t min_khz, uint64_t max_khz, uint64_t **ret)
{
	uint64_t *table = NULL;
	size_t count = 0;

	for (uint64_t khz = min_khz ?: DERIVED_STEP_KHZ; khz < max_khz; khz += DERIVED_STEP_KHZ)
		ARRAY_APPEND(table, count, khz);
	ARRAY_APPEND(table, count, max_khz);
	*ret = table;
	return count;
}

size_t frequency_table_floor(const uint64_t *table_khz, size_t count, uint64_t khz)
{
	size_t index = count - 1;

	while (index > 0 && table_khz[index] > khz)
		index--;
	return index;
}
