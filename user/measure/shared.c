// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What a memory cgroup holds in tmpfs and shared memory, with or without its directory. */

#include "measure/internal.h"

#define CGROUPS_LIMIT 4096
#define WALK_ATTEMPTS 3

/* -EAGAIN if a flush moved the totals meanwhile, or a cgroup went. */
static int walk(struct probes *probes, struct memcg_id top, int64_t *ret_pages)
{
	const struct shared_count *found = &probes->bpf->bss->found_shared;
	int64_t flushed = 0, unflushed = 0;
	uint64_t next = top.address;

	for (unsigned i = 0; next && i < CGROUPS_LIMIT; i++) {
		int r = run_request(probes, count_shared, top.address, top.serial, next);

		if (r < 0)
			return r;
		if (i > 0 && found->flushed != flushed)
			return -EAGAIN;
		flushed = found->flushed;
		unflushed += found->unflushed;
		next = found->next;
	}
	*ret_pages = MIN(flushed + unflushed, found->charged);
	return 0;
}

int probes_read_shared(struct probes *probes, struct memcg_id memcg, uint64_t *ret_bytes)
{
	int64_t pages = 0;
	int r = -EAGAIN;

	if (!probes->statistics_readable)
		return -EOPNOTSUPP;
	for (int attempt = 0; r == -EAGAIN && attempt < WALK_ATTEMPTS; attempt++)
		r = walk(probes, memcg, &pages);
	/* The kernel frees a removed memory cgroup with its last page. */
	if (r < 0 && r != -ENOENT)
		return r;
	*ret_bytes = (uint64_t)MAX(pages, 0) * getpagesize();
	return 0;
}
