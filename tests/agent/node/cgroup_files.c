// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The files of a cgroup, on v2 and on v1, with the kernel's refusals. */

#include <signal.h>

#include "agent/node/affinity.h"

#define V1_UNLIMITED (INT64_MAX / SIM_PAGE_BYTES * SIM_PAGE_BYTES)
#define BIT(controller) (1U << (controller))
#define INNER(controller) (BIT(controller) | FEATURE_NOT_ROOT)

const char *const sim_controller_names[CONTROLLERS] = { "memory", "cpu",     "cpuset",
							"pids",	  "freezer", "devices" };

unsigned sim_controllers_of(const struct sim_cgroup *cgroup)
{
	if (sim.machine.v1)
		return cgroup->hierarchy;
	if (cgroup->parent)
		return cgroup->parent->subtree_control;
	return BIT(CPU) | BIT(CPUSET) | BIT(PIDS) |
		(sim.machine.no_memory_controller ? 0 : BIT(MEMORY));
}

static char *number(uint64_t value)
{
	return xasprintf("%" PRIu64 "\n", value);
}

static char *limit(uint64_t value)
{
	return value == NO_VALUE ? xstrdup("max\n") : number(value);
}

static char *memory_limit(uint64_t bytes)
{
	return sim.machine.v1 ? number(MIN(bytes, V1_UNLIMITED)) : limit(bytes);
}

static uint64_t parse_limit(const char *text)
{
	return skip_prefix(text, sim.machine.v1 ? "-1" : "max") ? NO_VALUE :
								  strtoull(text, NULL, 10);
}

static uint64_t parse_bytes(const char *text)
{
	uint64_t bytes = parse_limit(text);

	return bytes >= V1_UNLIMITED ? NO_VALUE : bytes / SIM_PAGE_BYTES * SIM_PAGE_BYTES;
}

/* Defines the function that reads a file, from an expression in `cgroup`. */
#define SHOW(name, ...)                             \
	static char *show_##name(void *object)      \
	{                                           \
		struct sim_cgroup *cgroup = object; \
                                                    \
		return (void)cgroup, __VA_ARGS__;   \
	}

/* Members and controllers. */

static bool is_member(const struct sim_process *process, const struct sim_cgroup *cgroup)
{
	return process->cgroups[__builtin_ctz(cgroup->hierarchy)] == cgroup;
}

static char *show_members(void *cgroup)
{
	char *text = NULL;
	size_t size;
	FILE *out = text_stream(&text, &size);

	for_each_process(process)
		if (is_member(process, cgroup))
			fprintf(out, "%d\n", process->pid);
	fclose(out);
	return text;
}

static int store_member(void *object, const char *text)
{
	struct sim_process *process = sim_process_with_pid((pid_t)strtol(text, NULL, 10));
	struct sim_cgroup *cgroup = object;

	if (!process)
		return -ESRCH;
	if (cgroup->parent && cgroup->subtree_control)
		return -EBUSY;
	if (cgroup->hierarchy == BIT(CPUSET) && (!cgroup->cpus || !cgroup->has_memory_nodes))
		return -ENOSPC;
	sim_join(process, cgroup);
	return 0;
}

static char *controller_list(unsigned controllers)
{
	char text[64] = "", *end = text;

	for (enum sim_controller each = 0; each < CONTROLLERS; each++)
		if (controllers & BIT(each))
			end += sprintf(end, "%s%s", end > text ? " " : "",
				       sim_controller_names[each]);
	return xasprintf("%s\n", text);
}

static size_t count_descendants(const struct sim_file *directory)
{
	size_t count = 0;

	for (const struct sim_file *child = directory->children; child; child = child->next)
		count += 1 + count_descendants(child);
	return count;
}

SHOW(stat, xasprintf("nr_descendants %zu\n", count_descendants(cgroup->directory)))
SHOW(controllers, controller_list(sim_controllers_of(cgroup)))
SHOW(subtree_control, controller_list(cgroup->subtree_control))

static int store_subtree_control(void *object, const char *text)
{
	struct sim_cgroup *cgroup = object;
	unsigned wanted = cgroup->subtree_control;
	AUTO_FREE char *words = xstrdup(text);

	for (char *rest = words, *word; (word = strsep(&rest, " "));)
		for (enum sim_controller each = 0; *word && each < CONTROLLERS; each++)
			if (streq(word + 1, sim_controller_names[each]))
				wanted = *word == '+' ? wanted | BIT(each) : wanted & ~BIT(each);
	if (wanted & ~sim_controllers_of(cgroup))
		return -ENOENT;
	for_each_process(process)
		if (wanted && cgroup->parent && is_member(process, cgroup))
			return -EBUSY;
	cgroup->subtree_control = wanted;
	return 0;
}

static int store_kill(void *cgroup, const char *text)
{
	for_each_process(process)
		if (sim_is_inside(process, cgroup))
			sim_signal(process, SIGKILL);
	return 0;
}

/* The freezer. */

static bool is_all_frozen(const struct sim_cgroup *cgroup)
{
	if (!sim_freeze_began_ns(cgroup))
		return false;
	for_each_process(process)
		if (sim_is_inside(process, cgroup) && !is_frozen(process))
			return false;
	return true;
}

SHOW(events, xasprintf("populated %d\nfrozen %d\n", cgroup->tasks > 0, is_all_frozen(cgroup)))
SHOW(freeze, number(cgroup->freeze_ns != 0))
SHOW(freezer_state,
     xstrdup(is_all_frozen(cgroup)		 ? "FROZEN\n" :
		     sim_freeze_began_ns(cgroup) ? "FREEZING\n" :
						   "THAWED\n"))

static int store_freeze(void *object, const char *text)
{
	struct sim_cgroup *cgroup = object;
	bool freeze = streq(text, sim.machine.v1 ? "FROZEN" : "1");

	if (!freeze && !streq(text, sim.machine.v1 ? "THAWED" : "0"))
		return -EINVAL;
	cgroup->freeze_ns = freeze ? cgroup->freeze_ns ?: sim.now_ns : 0;
	return 0;
}

/* Memory. */

static uint64_t locked_bytes(const struct sim_cgroup *cgroup)
{
	uint64_t bytes = 0;

	for_each_process(process)
		if (sim_is_inside(process, cgroup))
			bytes += MIN(process->work.locked_mib * MIB, process->resident_bytes);
	return bytes;
}

SHOW(memory_max, memory_limit(cgroup->memory_max))
SHOW(memory_high, memory_limit(cgroup->memory_high))
SHOW(swap_max, memory_limit(cgroup->swap_max))
SHOW(memory_use, number(cgroup->resident_bytes))
SHOW(swap_use, number(cgroup->swap_bytes))
SHOW(swappiness, number(cgroup->swappiness))
SHOW(one, number(1))
SHOW(memory_stat,
     xasprintf("%sunevictable %" PRIu64 "\n%s %" PRIu64 "\n%sshmem %" PRIu64
	       "\nworkingset_refault_anon %" PRIu64 "\n",
	       sim.machine.v1 ? "total_" : "", locked_bytes(cgroup),
	       sim.machine.v1 ? "total_rss" : "anon", cgroup->resident_bytes - cgroup->shared_bytes,
	       sim.machine.v1 ? "total_" : "", cgroup->shared_bytes, cgroup->swapped_in_pages))
SHOW(memory_pressure,
     xasprintf("some avg10=0.00 total=%" PRIu64 "\n", cgroup->memory_wait_ns / NS_PER_US))

static bool reclaim_to(struct sim_cgroup *cgroup, uint64_t bytes)
{
	return sim_swap_out(cgroup, subtract_or_zero(cgroup->resident_bytes, bytes));
}

static int store_memory_max(void *object, const char *text)
{
	struct sim_cgroup *cgroup = object;

	cgroup->memory_max = parse_bytes(text);
	while (!reclaim_to(cgroup, cgroup->memory_max))
		sim_oom_kill(cgroup);
	return 0;
}

static int store_memory_high(void *object, const char *text)
{
	struct sim_cgroup *cgroup = object;

	cgroup->memory_high = parse_bytes(text);
	if (!sim.machine.v1)
		reclaim_to(cgroup, cgroup->memory_high);
	return 0;
}

static int store_swap_max(void *cgroup, const char *text)
{
	((struct sim_cgroup *)cgroup)->swap_max = parse_bytes(text);
	return 0;
}

static int store_reclaim(void *cgroup, const char *text)
{
	return sim_swap_out(cgroup, strtoull(text, NULL, 10)) ? 0 : -EAGAIN;
}

static int store_v1_limit(void *object, const char *text)
{
	struct sim_cgroup *cgroup = object;
	uint64_t bytes = parse_bytes(text);

	if (bytes > cgroup->swap_max)
		return -EINVAL;
	if (!reclaim_to(cgroup, bytes))
		return -EBUSY;
	cgroup->memory_max = bytes;
	return 0;
}

static int store_v1_memsw(void *object, const char *text)
{
	struct sim_cgroup *cgroup = object;
	uint64_t bytes = parse_bytes(text);

	if (bytes < cgroup->memory_max)
		return -EINVAL;
	if (bytes < cgroup->resident_bytes + cgroup->swap_bytes)
		return -EBUSY;
	cgroup->swap_max = bytes;
	return 0;
}

static int store_swappiness(void *cgroup, const char *text)
{
	((struct sim_cgroup *)cgroup)->swappiness = strtoull(text, NULL, 10);
	return 0;
}

/* CPU time, CPUs and tasks. */

SHOW(cpu_max,
     cgroup->quota_us == NO_VALUE ? xstrdup("max 100000\n") :
				    xasprintf("%" PRIu64 " 100000\n", cgroup->quota_us))
SHOW(v1_quota, xasprintf("%" PRId64 "\n", (int64_t)cgroup->quota_us))
SHOW(v1_period, number(100000))
SHOW(cpu_stat,
     xasprintf("usage_usec %" PRIu64 "\nthrottled_usec %" PRIu64 "\n", cgroup->cpu_ns / NS_PER_US,
	       cgroup->throttled_ns / NS_PER_US))
SHOW(cpu_pressure,
     sim.machine.old_kernel ?
	     xasprintf("some avg10=0.00 total=%" PRIu64 "\n", cgroup->cpu_wait_ns / NS_PER_US) :
	     xasprintf("some avg10=0.00 total=%" PRIu64 "\nfull avg10=0.00 total=%" PRIu64 "\n",
		       cgroup->cpu_wait_ns / NS_PER_US, cgroup->cpu_full_ns / NS_PER_US))
SHOW(v1_cpu_stat, xasprintf("throttled_time %" PRIu64 "\n", cgroup->throttled_ns))
SHOW(cpus, sim_cpu_list(cgroup->cpus))
SHOW(effective_cpus, sim_cpu_list(sim_allowed_cpus(cgroup)))
SHOW(memory_nodes, xstrdup(cgroup->has_memory_nodes ? "0\n" : "\n"))
SHOW(pids_max, limit(cgroup->pids_max))
SHOW(pids_events, xstrdup("max 0\n"))

static bool has_larger_quota_inside(const struct sim_cgroup *cgroup, uint64_t quota_us)
{
	for (const struct sim_file *file = cgroup->directory->children; file; file = file->next) {
		const struct sim_cgroup *child = file->object;

		if ((child->quota_us != NO_VALUE && child->quota_us > quota_us) ||
		    has_larger_quota_inside(child, quota_us))
			return true;
	}
	return false;
}

/* v1 lets no quota be larger than one around it, where v2 takes the smallest. */
static int store_quota(void *object, const char *text)
{
	struct sim_cgroup *cgroup = object;
	uint64_t quota_us = parse_limit(text);

	if (quota_us < 1000)
		return -EINVAL;
	if (sim.machine.v1 && quota_us != NO_VALUE) {
		for_each_ancestor(above, cgroup->parent)
			if (quota_us > above->quota_us)
				return -EINVAL;
		if (has_larger_quota_inside(cgroup, quota_us))
			return -EINVAL;
	}
	cgroup->quota_us = quota_us;
	return 0;
}

static int store_cpus(void *object, const char *text)
{
	struct sim_cgroup *cgroup = object;
	struct cpumask cpus = {};

	if (cpumask_parse(text, &cpus) < 0)
		return -EINVAL;
	if (!cpus.words[0] && cgroup->cpus && cgroup->tasks)
		return -ENOSPC;
	if (sim.machine.v1 && cgroup->parent && (cpus.words[0] & ~cgroup->parent->cpus))
		return -EACCES;
	if (cgroup->cpus != cpus.words[0])
		sim_cpuset_changed(cgroup);
	cgroup->cpus = cpus.words[0];
	return 0;
}

static int store_memory_nodes(void *cgroup, const char *text)
{
	((struct sim_cgroup *)cgroup)->has_memory_nodes = *text;
	return 0;
}

static int store_pids_max(void *cgroup, const char *text)
{
	((struct sim_cgroup *)cgroup)->pids_max =
		streq(text, "max") ? NO_VALUE : strtoull(text, NULL, 10);
	return 0;
}

const struct sim_attribute sim_v2_attributes[] = {
	{ "cgroup.procs", show_members, store_member, 0 },
	{ "cgroup.threads", show_members, NULL, 0 },
	{ "cgroup.controllers", show_controllers, NULL, 0 },
	{ "cgroup.subtree_control", show_subtree_control, store_subtree_control, 0 },
	{ "cgroup.stat", show_stat, NULL, 0 },
	{ "cgroup.events", show_events, NULL, FEATURE_NOT_ROOT },
	{ "cgroup.freeze", show_freeze, store_freeze, FEATURE_NOT_ROOT },
	{ "cgroup.kill", NULL, store_kill, FEATURE_NOT_ROOT | FEATURE_NEW_KERNEL },
	{ "memory.max", show_memory_max, store_memory_max, INNER(MEMORY) },
	{ "memory.high", show_memory_high, store_memory_high, INNER(MEMORY) },
	{ "memory.swap.max", show_swap_max, store_swap_max, INNER(MEMORY) },
	{ "memory.current", show_memory_use, NULL, INNER(MEMORY) },
	{ "memory.swap.current", show_swap_use, NULL, INNER(MEMORY) },
	{ "memory.reclaim", NULL, store_reclaim, BIT(MEMORY) | FEATURE_NEW_KERNEL },
	{ "memory.stat", show_memory_stat, NULL, BIT(MEMORY) },
	{ "memory.pressure", show_memory_pressure, NULL, 0 },
	{ "cpu.max", show_cpu_max, store_quota, INNER(CPU) },
	{ "cpu.stat", show_cpu_stat, NULL, 0 },
	{ "cpu.pressure", show_cpu_pressure, NULL, 0 },
	{ "cpuset.cpus", show_cpus, store_cpus, INNER(CPUSET) },
	{ "cpuset.cpus.effective", show_effective_cpus, NULL, BIT(CPUSET) },
	{ "pids.max", show_pids_max, store_pids_max, INNER(PIDS) },
	{ "pids.events", show_pids_events, NULL, INNER(PIDS) },
	{},
};

const struct sim_attribute sim_v1_attributes[] = {
	{ "cgroup.procs", show_members, store_member, 0 },
	{ "tasks", show_members, store_member, 0 },
	{ "freezer.state", show_freezer_state, store_freeze, INNER(FREEZER) },
	{ "freezer.self_freezing", show_freeze, NULL, INNER(FREEZER) },
	{ "devices.deny", NULL, sim_deny_device, INNER(DEVICES) },
	{ "devices.allow", NULL, sim_allow_device, INNER(DEVICES) },
	{ "devices.list", sim_list_devices, NULL, BIT(DEVICES) },
	{ "memory.limit_in_bytes", show_memory_max, store_v1_limit, BIT(MEMORY) },
	{ "memory.soft_limit_in_bytes", show_memory_high, store_memory_high, BIT(MEMORY) },
	{ "memory.memsw.limit_in_bytes", show_swap_max, store_v1_memsw, BIT(MEMORY) },
	{ "memory.usage_in_bytes", show_memory_use, NULL, BIT(MEMORY) },
	{ "memory.swappiness", show_swappiness, store_swappiness, BIT(MEMORY) },
	{ "memory.use_hierarchy", show_one, NULL, BIT(MEMORY) },
	{ "memory.stat", show_memory_stat, NULL, BIT(MEMORY) },
	{ "cpu.cfs_quota_us", show_v1_quota, store_quota, BIT(CPU) },
	{ "cpu.cfs_period_us", show_v1_period, NULL, BIT(CPU) },
	{ "cpu.stat", show_v1_cpu_stat, NULL, BIT(CPU) },
	{ "cpuset.cpus", show_cpus, store_cpus, BIT(CPUSET) },
	{ "cpuset.effective_cpus", show_effective_cpus, NULL, BIT(CPUSET) },
	{ "cpuset.mems", show_memory_nodes, store_memory_nodes, BIT(CPUSET) },
	{ "pids.max", show_pids_max, store_pids_max, INNER(PIDS) },
	{ "pids.events", show_pids_events, NULL, INNER(PIDS) },
	{},
};
