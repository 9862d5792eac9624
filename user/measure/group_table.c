// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The agent's table of watched groups, and the reading of their records. */

#include <stdatomic.h>

#include "measure/internal.h"

uint64_t group_id_number(struct group_id id)
{
	if (id.job == 0 || id.job > UINT32_MAX)
		return 0;
	return group_number((struct group_key){ id.job, (__s32)id.step });
}

static uint64_t sort_key(uint64_t number)
{
	return (uint64_t)group_key_of(number).job << 32 | (uint32_t)group_key_of(number).step;
}

/* Where the group is in the table, or would be. */
static size_t group_position(const struct probes *probes, uint64_t number)
{
	return LOWER_BOUND(i, probes->group_count,
			   sort_key(probes->groups[i].number) < sort_key(number));
}

size_t group_table_job_start(const struct probes *probes, uint64_t job)
{
	return group_position(probes, group_id_number((struct group_id){ job, 0 }));
}

struct watched_group *group_find(const struct probes *probes, uint64_t number)
{
	size_t i = group_position(probes, number);

	return i < probes->group_count && probes->groups[i].number == number ? &probes->groups[i] :
									       NULL;
}

void group_table_add(struct probes *probes, struct watched_group group)
{
	size_t i = group_position(probes, group.number);

	probes->groups = xreallocarray(probes->groups, probes->group_count + 1, sizeof(group));
	memmove(&probes->groups[i + 1], &probes->groups[i],
		(probes->group_count - i) * sizeof(group));
	probes->groups[i] = group;
	probes->group_count++;
}

void group_table_remove(struct probes *probes, uint64_t number)
{
	size_t i = group_position(probes, number);

	probes->group_count--;
	memmove(&probes->groups[i], &probes->groups[i + 1],
		(probes->group_count - i) * sizeof(probes->groups[0]));
}

int group_read_record(const struct probes *probes, uint64_t number, struct group_record *ret)
{
	return bpf_map_lookup_elem(map_fd(probes->bpf, jobs), &number, ret);
}

struct pending_time pending_read(const volatile struct pending_time *slot)
{
	struct pending_time seen = { .group = slot->group };

	atomic_thread_fence(memory_order_acquire);
	seen.cpu_ns = slot->cpu_ns;
	atomic_thread_fence(memory_order_acquire);
	if (group_number(slot->group) != group_number(seen.group))
		seen.cpu_ns = 0;
	return seen;
}
