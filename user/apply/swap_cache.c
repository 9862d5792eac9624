// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/swap_cache.h"

#include "apply/cgroup_memory.h"
#include "base/file.h"

#define STEP_BYTES (16 * MIB)
#define PAUSE_NS (20 * NS_PER_MS)
#define IDLE_ROUNDS 50

struct swap_cache {
	uint64_t unmapped_bytes, being_written_bytes;
};

static struct swap_cache read_swap_cache(const char *cgroup)
{
	uint64_t active = 0, inactive = 0, anon = 0, shared = 0, being_written = 0;
	AUTO_FREE char *text = NULL;

	if (attribute_read(cgroup, "memory.stat", &text) < 0)
		return (struct swap_cache){};
	text_field(text, "active_anon", &active);
	text_field(text, "inactive_anon", &inactive);
	text_field(text, "anon", &anon);
	text_field(text, "shmem", &shared);
	text_field(text, "file_writeback", &being_written);
	return (struct swap_cache){ subtract_or_zero(active + inactive, anon + shared),
				    being_written };
}

void swap_cache_drop(const char *cgroup, uint64_t most_bytes)
{
	uint64_t least_being_written = NO_VALUE;

	for (int idle = 0; idle < IDLE_ROUNDS;) {
		struct swap_cache cache = read_swap_cache(cgroup);
		uint64_t bytes = subtract_or_zero(cache.unmapped_bytes, cache.being_written_bytes);

		if (MIN(cache.unmapped_bytes, most_bytes) < MIB)
			return;
		bytes = MIN(MIN(bytes, most_bytes), STEP_BYTES);
		if (bytes >= MIB) {
			cgroup_reclaim(cgroup, subtract_or_zero(cgroup_use_bytes(cgroup), bytes));
			most_bytes -= bytes;
			continue;
		}
		idle += cache.being_written_bytes >= least_being_written;
		least_being_written = MIN(least_being_written, cache.being_written_bytes);
		host.wait(-1, PAUSE_NS);
	}
}
