// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Takes known amounts of memory, and sees whether the BPF side reads the same. */

#include <sys/mman.h>

#include "measure/internal.h"

#define HEAP_BYTES (256 * KIB)
#define SHARED_BYTES (512 * KIB)

/* The counts are those of one CPU: we may be moved off it, or share it and our cgroup. */
#define ATTEMPTS 20

struct counts {
	int64_t anon_bytes, shmem_bytes, file_bytes;
};

static int read_counts(struct probes *probes, struct counts *ret)
{
	int r = run_request(probes, find_own_memory, 0);

	*ret = (struct counts){ probes->bpf->bss->found_anon_bytes,
				probes->bpf->bss->found_shmem_bytes,
				probes->bpf->bss->found_file_bytes };
	return r;
}

static bool grew_by(int64_t before, int64_t after, int64_t bytes)
{
	return llabs(after - before - bytes) <= bytes / 8;
}

static void *take_memory(size_t bytes, int sharing)
{
	return mmap(NULL, bytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS | MAP_POPULATE, -1,
		    0);
}

/* Shared memory counts as a file's too. */
static bool counts_follow(struct probes *probes, const struct counts *before)
{
	void *heap = take_memory(HEAP_BYTES, MAP_PRIVATE);
	void *shared = take_memory(SHARED_BYTES, MAP_SHARED);
	struct counts after;

	read_counts(probes, &after);
	if (heap != MAP_FAILED)
		munmap(heap, HEAP_BYTES);
	if (shared != MAP_FAILED)
		munmap(shared, SHARED_BYTES);
	return grew_by(before->anon_bytes, after.anon_bytes, HEAP_BYTES) &&
		grew_by(before->shmem_bytes, after.shmem_bytes, SHARED_BYTES) &&
		grew_by(before->file_bytes, after.file_bytes, SHARED_BYTES);
}

bool statistics_self_test(struct probes *probes)
{
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		struct counts before;

		/* Either the kernel's BTF gave the places, or it has no memory cgroups. */
		if (read_counts(probes, &before) == -EOPNOTSUPP || counts_follow(probes, &before))
			return true;
	}
	return false;
}
