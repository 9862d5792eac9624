// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What a memory cgroup holds in tmpfs and shared memory, with or without its directory. */

#include "measure/internal.h"

#define CGROUPS_LIMIT 16384
#define WALK_ATTEMPTS 3

/* -EAGAIN if a flush moved counts up the tree meanwhile, or a cgroup went. */
static int walk(struct probes *probes, int program_fd, struct memcg_id top, int64_t *ret_pages)
{
	const struct shared_count *found = &probes->bpf->bss->found_shared;
	const __u64 start[3] = { top.address, top.serial, top.address };
	int r = request_run(program_fd, start);
	const struct shared_count first = *found;
	int64_t pages = first.flushed + first.change;

	for (unsigned i = 0; r == 0 && found->next && i < CGROUPS_LIMIT; i++) {
		r = request_run(program_fd, (__u64[3]){ top.address, top.serial, found->next });
		pages += found->change;
	}
	r = r ?: request_run(program_fd, start);
	if (r < 0)
		return r;
	if (found->flushed != first.flushed || found->change != first.change)
		return -EAGAIN;
	*ret_pages = MIN(pages, found->charged);
	return 0;
}

static int count(struct probes *probes, int program_fd, struct memcg_id memcg, uint64_t *ret_bytes)
{
	int64_t pages = 0;
	int r = -EAGAIN;

	if (!probes->statistics_readable)
		return -EOPNOTSUPP;
	for (int attempt = 0; r == -EAGAIN && attempt < WALK_ATTEMPTS; attempt++)
		r = walk(probes, program_fd, memcg, &pages);
	/* The kernel frees a removed memory cgroup with its last page. */
	if (r < 0 && r != -ENOENT)
		return r;
	*ret_bytes = (uint64_t)MAX(pages, 0) * getpagesize();
	return 0;
}

int probes_read_shared(struct probes *probes, struct memcg_id memcg, uint64_t *ret_bytes)
{
	return count(probes, program_fd(probes->bpf, count_shared), memcg, ret_bytes);
}

int probes_read_inherited(struct probes *probes, struct memcg_id memcg, uint64_t *ret_bytes)
{
	return count(probes, program_fd(probes->bpf, count_inherited), memcg, ret_bytes);
}
