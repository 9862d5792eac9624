// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * checksum SIZE READY_FILE STOP_FILE: fills that much memory, writes its pid to the first file, and
 * sums the memory over and over until the second exists. It prints the sum, and fails if that ever
 * changed.
 */

#include "base/file.h"
#include "base/units.h"

#define STRIDE                                                                             \
	8 /* one word of each cache line: enough to touch every page, and quick to emulate \
	   */

static uint64_t mix(uint64_t sum, uint64_t word)
{
	return (sum ^ word) * UINT64_C(0x100000001b3);
}

static uint64_t sum_of(const volatile uint64_t *words, size_t count)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < count; i += STRIDE)
		sum = mix(sum, words[i]);
	return sum;
}

int main(int argc, char **argv)
{
	AUTO_FREE char *pid = xasprintf("%d\n", getpid());
	AUTO_FREE uint64_t *words = NULL;
	uint64_t bytes, first;
	struct error error;
	size_t count;

	if (argc != 4 || parse_size(argv[1], &bytes, &error) < 0)
		return 2;
	count = bytes / sizeof(*words);
	words = xcalloc(count, sizeof(*words));
	for (size_t i = 0; i < count; i += STRIDE)
		words[i] = mix(i, 1);
	first = sum_of(words, count);
	if (file_replace(argv[2], pid, 0644, SURVIVES_CRASH) < 0)
		return 2;
	for (bool last = false; !last;) {
		last = access(argv[3], F_OK) == 0;
		if (sum_of(words, count) != first)
			return 1;
	}
	printf("%016" PRIx64 "\n", first);
	return 0;
}
