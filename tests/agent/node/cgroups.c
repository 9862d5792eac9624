// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The tree of cgroups and who is in each: one hierarchy on v2, and one for each controller on v1.
 */

#include <linux/magic.h>
#include <signal.h>
#include <sys/inotify.h>

#include "agent/node/parts.h"

#define FREEZING_NS (2 * NS_PER_MS)

static struct sim_cgroup *roots[CONTROLLERS];

static struct sim_cgroup *new_cgroup(struct sim_file *directory, struct sim_cgroup *parent)
{
	struct sim_cgroup *cgroup = directory->object = sim_new(struct sim_cgroup);

	*cgroup = (struct sim_cgroup){ .parent = parent,
				       .directory = directory,
				       .hierarchy = parent ? parent->hierarchy : 0,
				       .denials = parent ? parent->denials : (struct sim_denials){},
				       .memory_max = NO_VALUE,
				       .memory_high = NO_VALUE,
				       .swap_max = NO_VALUE,
				       .swappiness = 60,
				       .quota_us = NO_VALUE,
				       .pids_max = NO_VALUE };
	if (parent) {
		cgroup->sibling = parent->children;
		parent->children = cgroup;
	}
	return cgroup;
}

static unsigned features(void *object)
{
	const struct sim_cgroup *cgroup = object;

	return sim_controllers_of(cgroup) | (cgroup->parent ? FEATURE_NOT_ROOT : 0) |
		(sim.machine.old_kernel ? 0 : FEATURE_NEW_KERNEL);
}

static void made(struct sim_file *child)
{
	child->kind = child->parent->kind;
	new_cgroup(child, child->parent->object);
}

static int removing(void *object)
{
	struct sim_cgroup *cgroup = object;

	if (cgroup->tasks || cgroup->directory->children || !cgroup->parent)
		return -EBUSY;
	cgroup->removed = true;
	return 0;
}

static const struct sim_directory_kind v1_kind = { sim_v1_attributes, features, made, removing };
static const struct sim_directory_kind v2_kind = { sim_v2_attributes, features, made, removing };

const char *sim_hierarchy_path(enum sim_controller controller)
{
	static const char *const paths[] = { CGROUPS "/memory",	 CGROUPS "/cpu",
					     CGROUPS "/cpuset",	 CGROUPS "/pids",
					     CGROUPS "/freezer", CGROUPS "/devices" };

	return sim.machine.v1 ? paths[controller] : CGROUPS;
}

void sim_mount_cgroups(void)
{
	sim_make_directories(CGROUPS)->filesystem = TMPFS_MAGIC;
	for (enum sim_controller each = 0; each < CONTROLLERS; each++) {
		struct sim_file *top = sim_make_directories(sim_hierarchy_path(each));

		top->filesystem = sim.machine.v1 ? CGROUP_SUPER_MAGIC : CGROUP2_SUPER_MAGIC;
		top->kind = sim.machine.v1 ? &v1_kind : &v2_kind;
		roots[each] = top->object ?: new_cgroup(top, NULL);
		roots[each]->hierarchy |= 1U << each;
		roots[each]->cpus = sim_online_cpus();
		roots[each]->has_memory_nodes = true;
	}
}

struct sim_cgroup *sim_cgroup_at(const char *path)
{
	const struct sim_file *file = sim_find(path);

	return file && (file->kind == &v1_kind || file->kind == &v2_kind) ? file->object : NULL;
}

struct sim_cgroup *sim_root_cgroup(enum sim_controller controller)
{
	return roots[controller];
}

/* The first of a hierarchy's controllers stands for it. */
static enum sim_controller controller_of(const struct sim_cgroup *cgroup)
{
	return __builtin_ctz(cgroup->hierarchy);
}

bool sim_is_inside(const struct sim_process *process, const struct sim_cgroup *cgroup)
{
	for_each_ancestor(each, process->cgroups[controller_of(cgroup)])
		if (each == cgroup)
			return true;
	return false;
}

/* A process's memory goes with it, which the real kernel would leave behind. */
void sim_join(struct sim_process *process, struct sim_cgroup *cgroup)
{
	int64_t resident = (int64_t)process->resident_bytes, swap = (int64_t)process->swap_bytes;
	struct group_id from = process->proc ? sim_group_of(process) : (struct group_id){};

	sim_charge(process, -resident, -swap);
	for_each_ancestor(each, cgroup) {
		each->processes += !sim_is_inside(process, each);
		each->tasks++;
	}
	for_each_ancestor(each, process->cgroups[controller_of(cgroup)])
		each->tasks--;
	for (enum sim_controller each = 0; each < CONTROLLERS; each++)
		if (cgroup->hierarchy & 1U << each)
			process->cgroups[each] = cgroup;
	sim_charge(process, resident, swap);
	if (process->proc)
		sim_regroup(process, from);
}

/* The process still names its last cgroups afterwards. */
void sim_leave_cgroups(struct sim_process *process)
{
	sim_charge(process, -(int64_t)process->resident_bytes, -(int64_t)process->swap_bytes);
	for (enum sim_controller controller = 0; controller < CONTROLLERS; controller++)
		if (controller_of(process->cgroups[controller]) == controller)
			for_each_ancestor(each, process->cgroups[controller])
				if (--each->tasks == 0 && !sim.machine.v1)
					sim_notify(each->directory, IN_MODIFY, "cgroup.events");
}

uint64_t sim_allowed_cpus(const struct sim_cgroup *cgroup)
{
	uint64_t around = cgroup->parent ? sim_allowed_cpus(cgroup->parent) : sim_online_cpus();

	return (cgroup->cpus & around) ?: around;
}

uint64_t sim_freeze_began_ns(const struct sim_cgroup *cgroup)
{
	uint64_t above_ns = cgroup->parent ? sim_freeze_began_ns(cgroup->parent) : 0;

	return above_ns && cgroup->freeze_ns ? MIN(above_ns, cgroup->freeze_ns) :
					       above_ns + cgroup->freeze_ns;
}

bool is_frozen(const struct sim_process *process)
{
	uint64_t began_ns = sim_freeze_began_ns(process->cgroups[FREEZER]);

	return !process->exited && !process->work.unfreezable && began_ns &&
		sim.now_ns >= began_ns + FREEZING_NS;
}

void sim_remove_cgroups(struct sim_cgroup *top)
{
	for (struct sim_process *each = TAILQ_FIRST(&sim_living), *next; each; each = next) {
		next = TAILQ_NEXT(each, link);
		if (sim_is_inside(each, top))
			sim_exit(each, SIGKILL);
	}
	while (top->directory->children)
		sim_remove_cgroups(top->directory->children->object);
	sim_remove_directory(top->directory);
}

static struct sim_cgroup *need_cgroup(const char *path)
{
	struct sim_cgroup *cgroup = sim_cgroup_at(path);

	if (!cgroup)
		sim_fail("%s is no cgroup", path);
	return cgroup;
}

void make_cgroup(const char *path)
{
	sim_trace(">", "someone makes %s", path);
	sim_make_directories(path);
	sim_settle();
}

void remove_cgroup(const char *path)
{
	sim_trace(">", "someone removes %s", path);
	sim_remove_cgroups(need_cgroup(path));
	sim_settle();
}

void move_process(struct sim_process *process, const char *cgroup)
{
	sim_trace(">", "someone moves %s to %s", process->name, cgroup);
	sim_join(process, need_cgroup(cgroup));
	sim_settle();
}
