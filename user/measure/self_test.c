// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Takes known amounts of memory, and sees whether the BPF side reads the same. */

#include <sys/mman.h>

#include "measure/internal.h"

#define HEAP_PAGES 64
#define SHARED_PAGES 128

/* The counts are those of one CPU: we may be moved off it, or share it and our cgroup. */
#define ATTEMPTS 20

static int read_counts(struct probes *probes, struct memory_stats *ret)
{
	int r = run_request(probes, find_own_memory, 0);

	*ret = probes->bpf->bss->found_stats;
	return r;
}

static bool grew_by(int64_t before, int64_t after, int64_t pages)
{
	return llabs(after - before - pages) <= pages / 8;
}

static void *take_memory(size_t pages, int sharing)
{
	return mmap(NULL, pages * getpagesize(), PROT_READ | PROT_WRITE,
		    sharing | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
}

/* Shared memory counts as a file's too. */
static bool counts_follow(struct probes *probes, const struct memory_stats *before)
{
	void *heap = take_memory(HEAP_PAGES, MAP_PRIVATE);
	void *shared = take_memory(SHARED_PAGES, MAP_SHARED);
	struct memory_stats after;

	read_counts(probes, &after);
	if (heap != MAP_FAILED)
		munmap(heap, HEAP_PAGES * (size_t)getpagesize());
	if (shared != MAP_FAILED)
		munmap(shared, SHARED_PAGES * (size_t)getpagesize());
	return grew_by(before->of[STAT_ANON], after.of[STAT_ANON], HEAP_PAGES) &&
		grew_by(before->of[STAT_SHMEM], after.of[STAT_SHMEM], SHARED_PAGES) &&
		grew_by(before->of[STAT_FILE], after.of[STAT_FILE], SHARED_PAGES);
}

bool statistics_self_test(struct probes *probes)
{
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		struct memory_stats before;

		/* Either the kernel's BTF gave the places, or it has no memory cgroups. */
		if (read_counts(probes, &before) == -EOPNOTSUPP || counts_follow(probes, &before))
			return true;
	}
	return false;
}
