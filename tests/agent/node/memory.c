// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Who has how much memory and swap: charges, reclaim, stalls and the OOM killer. There is no cache.
 */

#include <signal.h>

#include "agent/node/parts.h"

/* How far a process gets past memory.high before it is throttled to a standstill. */
#define OVERSHOOT_BYTES MIB

void sim_charge(struct sim_process *process, int64_t resident_bytes, int64_t swap_bytes)
{
	process->resident_bytes += resident_bytes;
	process->swap_bytes += swap_bytes;
	for_each_ancestor(each, process->cgroups[MEMORY]) {
		each->resident_bytes += resident_bytes;
		each->swap_bytes += swap_bytes;
		each->resident_peak_bytes = MAX(each->resident_peak_bytes, each->resident_bytes);
		each->swap_peak_bytes = MAX(each->swap_peak_bytes, each->swap_bytes);
	}
}

static uint64_t swap_room(const struct sim_process *process)
{
	uint64_t room = sim.machine.swap_mib * MIB - sim_root_cgroup(MEMORY)->swap_bytes;

	/* v1 bounds memory and swap together, which moving a page does not change. */
	for_each_ancestor(each, sim.machine.v1 ? NULL : process->cgroups[MEMORY])
		room = MIN(room, subtract_or_zero(each->swap_max, each->swap_bytes));
	return room;
}

bool sim_swap_out(struct sim_cgroup *cgroup, uint64_t bytes)
{
	for_each_process(process) {
		uint64_t moved;

		if (!bytes || !sim_is_inside(process, cgroup))
			continue;
		moved = subtract_or_zero(process->resident_bytes, process->work.locked_mib * MIB);
		moved = MIN(MIN(moved, bytes), swap_room(process));
		sim_charge(process, -(int64_t)moved, (int64_t)moved);
		bytes -= moved;
	}
	return bytes == 0;
}

void sim_oom_kill(struct sim_cgroup *cgroup)
{
	struct sim_process *victim = NULL;

	for_each_process(process)
		if (sim_is_inside(process, cgroup) &&
		    (!victim ||
		     process->resident_bytes + process->swap_bytes >
			     victim->resident_bytes + victim->swap_bytes))
			victim = process;
	if (!victim)
		sim_fail("the OOM killer finds nothing to kill");
	for_each_ancestor(each, victim->cgroups[MEMORY]) {
		each->oom_kills++;
		each->oom_victim = victim;
		each->oom_site = cgroup;
		each->oom_ns = sim.now_ns;
		each->oom_limit_bytes = cgroup->parent ? cgroup->memory_max : 0;
	}
	sim_trace("kernel", "the OOM killer takes %s", victim->name);
	sim_probes_notice(victim, true);
	sim_exit(victim, SIGKILL);
}

struct oom_site sim_oom_site(const struct sim_cgroup *cgroup)
{
	struct oom_site site = { .at_ns = cgroup->oom_ns,
				 .limit_bytes = cgroup->oom_limit_bytes,
				 .outer_limit_bytes = INT64_MAX };

	for_each_ancestor(each, cgroup->parent) {
		site.outer_limit_bytes = MIN(site.outer_limit_bytes, each->memory_max);
		site.levels_out++;
	}
	for_each_ancestor(each, cgroup->oom_site->parent)
		site.levels_out--;
	return site;
}

struct sim_tmpfs_file {
	struct sim_cgroup *cgroup;
	uint64_t bytes;
};

static void charge_file(const struct sim_tmpfs_file *file, int64_t bytes)
{
	for_each_ancestor(each, file->cgroup) {
		each->shared_bytes += bytes;
		if (bytes > 0)
			each->written_shared_bytes = each->shared_bytes;
		each->resident_bytes += bytes;
		each->resident_peak_bytes = MAX(each->resident_peak_bytes, each->resident_bytes);
	}
	sim_settle();
}

struct sim_tmpfs_file *write_to_tmpfs(struct sim_process *process, uint64_t mib)
{
	struct sim_tmpfs_file *file = sim_new(struct sim_tmpfs_file);

	sim_trace(">", "%s writes %" PRIu64 "M to tmpfs", process->name, mib);
	*file = (struct sim_tmpfs_file){ process->cgroups[MEMORY], mib * MIB };
	charge_file(file, (int64_t)file->bytes);
	return file;
}

void delete_from_tmpfs(struct sim_tmpfs_file *file)
{
	sim_trace(">", "someone deletes %" PRIu64 "M from tmpfs", file->bytes / MIB);
	charge_file(file, -(int64_t)file->bytes);
}

struct memcg_id sim_memcg_id(const struct sim_cgroup *cgroup)
{
	return (struct memcg_id){ (uintptr_t)cgroup, cgroup->directory->inode };
}

static const struct sim_cgroup *find_by_id(const struct sim_cgroup *top, struct memcg_id memcg)
{
	const struct sim_cgroup *found = (uintptr_t)top == memcg.address ? top : NULL;

	for (const struct sim_cgroup *child = top->children; child && !found;
	     child = child->sibling)
		found = find_by_id(child, memcg);
	return found;
}

/* No cgroup is freed while the node lasts. NULL for an address that is no cgroup's. */
static const struct sim_cgroup *cgroup_of(struct memcg_id memcg)
{
	return find_by_id(sim_root_cgroup(MEMORY), memcg);
}

int sim_read_shared(struct probes *probes, struct memcg_id memcg, uint64_t *ret_bytes)
{
	const struct sim_cgroup *cgroup = cgroup_of(memcg);

	if (!cgroup || (sim.machine.hands_pages_on && cgroup->removed))
		return -ESTALE;
	*ret_bytes = cgroup->shared_bytes;
	return 0;
}

int sim_read_inherited(struct probes *probes, struct memcg_id memcg, uint64_t *ret_bytes)
{
	int r = sim_read_shared(probes, memcg, ret_bytes);

	if (r < 0)
		return r;
	for (const struct sim_file *child = cgroup_of(memcg)->directory->children; child;
	     child = child->next)
		*ret_bytes -= ((const struct sim_cgroup *)child->object)->shared_bytes;
	return r;
}

int sim_find_memcg(struct probes *probes, const char *path, struct memcg_id *ret)
{
	const struct sim_cgroup *cgroup = sim_cgroup_at(path);

	if (!cgroup)
		return -ENOENT;
	*ret = sim_memcg_id(cgroup);
	return 0;
}

/* The nearest thing that keeps a process from having more in memory. */
struct obstacle {
	uint64_t room_bytes;
	struct sim_cgroup *cgroup;
	enum {
		HARD,
		SOFT,
		MEMORY_AND_SWAP
	} kind;
};

static void consider(struct obstacle *nearest, struct obstacle other)
{
	if (other.room_bytes < nearest->room_bytes)
		*nearest = other;
}

static struct obstacle find_obstacle(const struct sim_process *process, bool is_new_memory)
{
	struct obstacle nearest = { .room_bytes = NO_VALUE };

	for_each_ancestor(each, process->cgroups[MEMORY]) {
		uint64_t max = each->parent ? each->memory_max : sim.machine.memory_mib * MIB;
		uint64_t used = each->resident_bytes;

		if (sim.machine.v1 && is_new_memory)
			consider(&nearest,
				 (struct obstacle){
					 subtract_or_zero(each->swap_max, used + each->swap_bytes),
					 each, MEMORY_AND_SWAP });
		consider(&nearest, (struct obstacle){ subtract_or_zero(max, used), each, HARD });
		if (!sim.machine.v1 && each->memory_high < max)
			consider(
				&nearest,
				(struct obstacle){
					subtract_or_zero(each->memory_high + OVERSHOOT_BYTES, used),
					each, SOFT });
	}
	return nearest;
}

/* Returns whether the kernel killed a process for it. */
static bool grow(struct sim_process *process, uint64_t bytes)
{
	while (bytes) {
		struct obstacle obstacle = find_obstacle(process, true);
		uint64_t taken = MIN(bytes, obstacle.room_bytes), before;

		sim_charge(process, (int64_t)taken, 0);
		bytes -= taken;
		if (!bytes || !obstacle.cgroup)
			break;
		before = obstacle.cgroup->resident_bytes;
		if (obstacle.kind != MEMORY_AND_SWAP)
			sim_swap_out(obstacle.cgroup, bytes);
		if (obstacle.cgroup->resident_bytes < before)
			continue;
		process->stalled = obstacle.kind == SOFT;
		if (!process->stalled)
			sim_oom_kill(obstacle.cgroup);
		return !process->stalled;
	}
	return false;
}

bool sim_allocate(void)
{
	for_each_process(process) {
		uint64_t wanted = process->work.mib * MIB;
		uint64_t held = process->resident_bytes + process->swap_bytes;
		uint64_t freed = subtract_or_zero(held, wanted);
		uint64_t from_swap = MIN(freed, process->swap_bytes);

		process->stalled = false;
		if (wanted == held || !sim_can_run(process))
			continue;
		sim_charge(process, -(int64_t)(freed - from_swap), -(int64_t)from_swap);
		if (grow(process, subtract_or_zero(wanted, held)))
			return true;
	}
	return false;
}

/* A process that runs reads its pages back, as far as there is room. */
void sim_memory_passes(uint64_t ns)
{
	for_each_process(process) {
		uint64_t back;

		if (process->stalled)
			for_each_ancestor(each, process->cgroups[MEMORY])
				each->memory_wait_ns += ns;
		if (!ns || !process->swap_bytes || !sim_can_run(process))
			continue;
		back = MIN(process->swap_bytes, find_obstacle(process, false).room_bytes);
		sim_charge(process, (int64_t)back, -(int64_t)back);
	}
}

/* They give them up when nothing else is free. */
static uint64_t per_cpu_bytes(void)
{
	const struct sim_cgroup *all = sim_root_cgroup(MEMORY);
	uint64_t free_bytes = subtract_or_zero(sim.machine.memory_mib * MIB, all->resident_bytes);

	return faults.cpus_keep_freed_pages ? MIN(all->swap_bytes, free_bytes) : 0;
}

char *sim_zoneinfo(void *unused)
{
	return xasprintf(
		"  pagesets\n    cpu: 0\n      count: 90000\n    cpu: 1\n      count: %" PRIu64
		"\n",
		per_cpu_bytes() / getpagesize());
}

char *sim_meminfo(void *unused)
{
	const struct sim_cgroup *all = sim_root_cgroup(MEMORY);
	uint64_t total_kib = sim.machine.memory_mib * KIB, swap_kib = sim.machine.swap_mib * KIB;

	return xasprintf("MemTotal: %" PRIu64 " kB\nMemAvailable: %" PRIu64
			 " kB\nSwapCached: 0 kB\nAnonPages: %" PRIu64 " kB\nShmem: %" PRIu64 " kB\n"
			 "SwapTotal: %" PRIu64 " kB\nSwapFree: %" PRIu64 " kB\n",
			 total_kib,
			 subtract_or_zero(total_kib, (all->resident_bytes + per_cpu_bytes()) / KIB),
			 (all->resident_bytes - all->shared_bytes) / KIB, all->shared_bytes / KIB,
			 swap_kib, swap_kib - all->swap_bytes / KIB);
}
