// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "measure/map_plan.h"

#include "base/file.h"
#include "base/kernel_release.h"
#include "base/meminfo.h"

#define CGROUPS "/sys/fs/cgroup"

/* Half of what the kernel's default threads-max allows for, since that can be raised any time. */
#define LEAST_BYTES_PER_TASK (64 * KIB)
#define USUAL_TASKS 65536

/* A big node's threads-max is in the millions, which would take gigabytes of maps. */
#define BYTES_PER_TASK_ON_BIG_NODES (2 * MIB)
#define MOST_TASKS 4194304

/* A memory cgroup and one process in it take more. */
#define LEAST_BYTES_PER_GROUP (256 * KIB)

/* From here on, maps that are allocated whole take about a five-hundredth of the memory or less. */
#define ROOMY_NODE_BYTES (12 * GIB)

static bool is_limited(const char *top, const char *cgroup, const char *file, uint64_t node_bytes)
{
	AUTO_FREE char *path = xasprintf("%s%.*s", top, (int)strcspn(cgroup, "\n"), cgroup);
	uint64_t bytes;

	for (; strlen(path) >= strlen(top); *strrchr(path, '/') = '\0')
		if (attribute_read_u64(path, file, &bytes) == 0 && bytes < node_bytes)
			return true;
	return false;
}

/* Entries are charged to our cgroup, and a hook cannot reclaim the cache that may fill that. */
static bool own_memory_is_limited(uint64_t node_bytes)
{
	AUTO_FREE char *list = NULL;
	const char *v1, *v2;

	if (attribute_read("/proc/self", "cgroup", &list) < 0)
		return true;
	v1 = strstr(list, ":memory:");
	v2 = skip_prefix(list, "0::") ? list : strstr(list, "\n0::");
	if (v1)
		return is_limited(CGROUPS "/memory", v1 + strlen(":memory:"),
				  "memory.limit_in_bytes", node_bytes);
	return v2 && is_limited(CGROUPS, strstr(v2, "::") + 2, "memory.max", node_bytes);
}

struct map_node map_node_read(void)
{
	struct map_node node = { .memory_bytes = meminfo_read().total_bytes };
	uint64_t threads = MOST_TASKS, pids = MOST_TASKS;

	attribute_read_u64("/proc/sys/kernel", "threads-max", &threads);
	attribute_read_u64("/proc/sys/kernel", "pid_max", &pids);
	node.task_limit = MIN(threads, pids);
	/*
	 * Older kernels allocate in a way that can deadlock a tracepoint, and warn of such a
	 * program with a backtrace. Real-time kernels refill their caches of entries late.
	 */
	node.can_allocate = !kernel_is_before("6.1") && !path_exists("/sys/kernel/realtime") &&
		!own_memory_is_limited(node.memory_bytes);
	return node;
}

/* A hash map's buckets come in those sizes anyway, and small changes of memory then change nothing.
 */
static uint64_t power_of_two_from(uint64_t count)
{
	uint64_t power = 1;

	while (power < count)
		power *= 2;
	return power;
}

struct map_plan map_plan_for(struct map_node node, uint32_t max_tasks, uint32_t max_groups)
{
	uint64_t memory = node.memory_bytes ?: ROOMY_NODE_BYTES;
	uint64_t least = MIN(memory / LEAST_BYTES_PER_TASK, USUAL_TASKS);
	uint64_t most = CLAMP(memory / BYTES_PER_TASK_ON_BIG_NODES, USUAL_TASKS, MOST_TASKS);

	if (max_tasks)
		return (struct map_plan){ max_tasks, max_groups, false };
	return (struct map_plan){
		.tasks = power_of_two_from(CLAMP(node.task_limit, least, most)),
		/* Half is still enough for MaxJobs jobs with a step each. */
		.groups = CLAMP(power_of_two_from(memory / LEAST_BYTES_PER_GROUP), max_groups / 2,
				max_groups),
		.on_demand = node.can_allocate && memory < ROOMY_NODE_BYTES,
	};
}
