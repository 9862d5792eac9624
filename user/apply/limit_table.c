// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/limit_table.h"

#include "apply/cgroup_tree.h"

static struct short_text format_quota(uint64_t quota_us)
{
	struct short_text text;

	snprintf(text.text, sizeof(text.text), "%g CPUs", (double)quota_us / QUOTA_PERIOD_US);
	return text;
}

static struct short_text format_count(uint64_t count)
{
	struct short_text text;

	snprintf(text.text, sizeof(text.text), "%" PRIu64, count);
	return text;
}

const struct limit_kind limit_kinds[LIMIT_COUNT] = {
	[LIMIT_SWAP] = { "memory", "memory.swap.max", "memory.memsw.limit_in_bytes",
			 "MemorySwapMax", 1, format_size },
	[LIMIT_MEMORY] = { "memory", "memory.max", "memory.limit_in_bytes", "MemoryMax", 1,
			   format_size },
	[LIMIT_HIGH] = { "memory", "memory.high", "memory.soft_limit_in_bytes", "MemoryHigh", 1,
			 format_size },
	[LIMIT_QUOTA] = { "cpu", "cpu.max", "cpu.cfs_quota_us", "CPUQuotaPerSecUSec",
			  1000000 / QUOTA_PERIOD_US, format_quota },
	[LIMIT_WEIGHT] = { "cpu", "cpu.weight", NULL, "CPUWeight", 1, format_count },
	[LIMIT_TASKS] = { "pids", "pids.max", "pids.max", "TasksMax", 1, format_count },
	[LIMIT_HUGETLB] = { "hugetlb", "hugetlb.*.max", "hugetlb.*.limit_in_bytes", NULL, 1,
			    format_size },
};

const char *limit_file(enum limit limit)
{
	return cgroups_are_v1() ? limit_kinds[limit].v1_file : limit_kinds[limit].v2_file;
}
