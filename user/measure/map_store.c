// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The agent's own additions to maps whose entries are allocated on demand. */

#include <sys/mman.h>

#include "measure/internal.h"

#define TRIES 8

/* Far more than the kernel takes for one batch of entries. */
#define ROOM_BYTES (256 * KIB)

/* The kernel will not reclaim memory for an entry, but it does for our pages, which we give back.
 */
static void reclaim_memory(void)
{
	void *pages = mmap(NULL, ROOM_BYTES, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (pages != MAP_FAILED)
		munmap(pages, ROOM_BYTES);
}

int map_store(int fd, const void *key, const void *value, uint64_t flags)
{
	int r = bpf_map_update_elem(fd, key, value, flags);

	/* Each failure makes the kernel try to fill its cache of entries again. */
	for (int i = 0; i < TRIES && r == -ENOMEM; i++) {
		reclaim_memory();
		r = bpf_map_update_elem(fd, key, value, flags);
	}
	return r;
}
