// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The CPU time that a cgroup used before the hooks counted it. Its tasks run on while they are put
 * in their group, so the kernel's count is compared with ours again afterwards.
 */

#include <stdatomic.h>

#include "base/file.h"
#include "measure/internal.h"

#define CLOSE_ENOUGH_NS ((int64_t)NS_PER_MS)

/* A cgroup that is busy at so many samples has used far more than is in doubt. */
#define COMPARISONS_LIMIT 8

static uint64_t read_cpu_ns(const char *path, bool is_v1)
{
	uint64_t used;

	if (is_v1)
		return attribute_read_u64(path, "cpuacct.usage", &used) < 0 ? NO_VALUE : used;
	if (attribute_read_field(path, "cpu.stat", "usage_usec", &used) < 0)
		return NO_VALUE;
	return used * NS_PER_US;
}

uint64_t cgroup_cpu_ns(const struct found_cgroup *cgroup)
{
	return read_cpu_ns(cgroup->path, cgroup->key.hierarchy);
}

static bool is_within(const struct probes *probes, uint64_t inner, uint64_t outer)
{
	for (const struct watched_group *group; (group = group_find(probes, inner));
	     inner = group->parent)
		if (inner == outer)
			return true;
	return false;
}

/* In the order that CPU time moves: it may count twice what is on the move, but misses none. */
uint64_t group_counted_ns(struct probes *probes, uint64_t number)
{
	struct group_record record = {};
	uint64_t cpu_ns = 0;

	for (unsigned i = 0; i < probes->cpu_count; i++) {
		const volatile struct cpu_record *cpu = &probes->cpus[i];
		uint32_t tid = cpu->running_tid;

		if (tid && run_request(probes, find_uncharged, tid) == 0 &&
		    is_within(probes, probes->bpf->bss->found_group, number))
			cpu_ns += probes->bpf->bss->found_cpu_ns;
		atomic_thread_fence(memory_order_acquire);
		for (unsigned j = 0; j < PENDING_SLOTS; j++) {
			struct pending_time slot = pending_read(&cpu->pending[j]);

			if (is_within(probes, group_number(slot.group), number))
				cpu_ns += slot.cpu_ns;
		}
	}
	group_read_record(probes, number, &record);
	return cpu_ns + record.cpu_ns;
}

struct shortfall {
	int64_t least_ns, most_ns;
};

/* How far our count is behind the kernel's. Both grow alike, so only the reading blurs it. */
static int find_shortfall(struct probes *probes, const struct watched_group *group,
			  struct shortfall *ret)
{
	uint64_t before_ns = group_counted_ns(probes, group->number);
	uint64_t used_ns = read_cpu_ns(group->past.path, group->past.is_v1);

	if (used_ns == NO_VALUE)
		return -ENODATA;
	used_ns += group->past.elsewhere_ns;
	ret->least_ns = (int64_t)(used_ns - group_counted_ns(probes, group->number));
	ret->most_ns = (int64_t)(used_ns - before_ns);
	return 0;
}

void past_forget(struct watched_group *group)
{
	free(group->past.path);
	group->past = (struct past){};
}

/* Adds only what is surely missing, so that no later comparison has to take any back. */
static void make_up(struct probes *probes, struct watched_group *group, uint64_t returnable_ns)
{
	struct past *past = &group->past;
	struct shortfall shortfall;
	int64_t change_ns;

	if (find_shortfall(probes, group, &shortfall) < 0) {
		past_forget(group);
		return;
	}
	change_ns = MIN(MAX(shortfall.least_ns, -(int64_t)returnable_ns), past->doubt_ns);
	if (change_ns)
		run_request(probes, adjust_group, group->number, change_ns);
	past->doubt_ns = MIN(past->doubt_ns, shortfall.most_ns) - change_ns;
	if (past->doubt_ns < CLOSE_ENOUGH_NS || ++past->comparisons == COMPARISONS_LIMIT)
		past_forget(group);
}

void past_match(struct probes *probes, struct watched_group *group,
		const struct found_cgroup *cgroup, uint64_t elsewhere_ns, uint64_t returnable_ns)
{
	past_forget(group);
	group->past = (struct past){ .path = xstrdup(cgroup->path),
				     .is_v1 = cgroup->key.hierarchy,
				     .elsewhere_ns = elsewhere_ns,
				     .doubt_ns = INT64_MAX };
	make_up(probes, group, returnable_ns);
}

void past_refine(struct probes *probes, struct watched_group *group)
{
	if (group->past.path)
		make_up(probes, group, 0);
}
