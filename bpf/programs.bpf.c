// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Adds up, for each user's slice, the CPU time of the programs in ExemptPrograms. It is loaded only
 * when that is set. It keeps nothing for a task, so a process that lives a millisecond counts too.
 */

#include <linux/bpf.h>
#include <linux/errno.h>
#include <stdbool.h>

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define SLICE_LEVEL 2
#define LEVELS_LIMIT 16 /* what is deeper is not exempt */

/* Set by the agent. On v1 it knows slices by their cgroups in the memory hierarchy. */
const volatile bool is_v1 = false;

/* The number of the latest search for programs that is complete. */
__u64 latest_search = 0;

/* As the kernel has them, which on btrfs and overlayfs is not what stat() says. */
struct file_id {
	__u64 device, inode;
};

/* By file, the last search that found it. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, struct file_id);
	__type(value, __u64);
	__uint(max_entries, 0);
} programs SEC(".maps");

/* By the id of a slice's cgroup, nanoseconds. The agent adds the keys. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, __u64);
	__type(value, __u64);
	__uint(max_entries, 0);
} slices SEC(".maps");

/* What vmlinux.h, which has only what ballast.bpf.c reads, lacks of these. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct mm_struct___executable {
	struct file *exe_file;
};

struct super_block___device {
	__u32 s_dev;
};

struct inode___identity {
	kuid_t i_uid;
	struct super_block___device *i_sb;
	unsigned long i_ino;
	unsigned int i_nlink;
};

struct css_set___default {
	struct cgroup *dfl_cgrp;
};

#pragma clang attribute pop

static __always_inline struct file_id id_of(struct inode___identity *inode)
{
	return (struct file_id){ BPF_CORE_READ(inode, i_sb, s_dev), BPF_CORE_READ(inode, i_ino) };
}

/* A file that an upgrade has replaced stays exempt for as long as it runs. */
static __always_inline bool runs_exempt_program(struct task_struct *task)
{
	struct mm_struct___executable *mm = (void *)BPF_CORE_READ(task, mm);
	struct inode___identity *inode;
	struct file_id id;
	__u64 *search;

	if (!mm)
		return false;
	inode = (void *)BPF_CORE_READ(mm, exe_file, f_inode);
	id = id_of(inode);
	search = bpf_map_lookup_elem(&programs, &id);
	return search && BPF_CORE_READ(inode, i_uid.val) == 0 &&
		(*search >= latest_search || BPF_CORE_READ(inode, i_nlink) == 0);
}

static __always_inline __u64 slice_of(struct task_struct *task)
{
	struct css_set *cgroups = BPF_CORE_READ(task, cgroups);
	struct css_set___default *unified = (void *)cgroups;
	struct cgroup *cgroup = BPF_CORE_READ(unified, dfl_cgrp);

	if (is_v1) {
		int index = bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id);
		struct cgroup_subsys_state **all = cgroups->subsys, *memory;

		bpf_probe_read_kernel(&memory, sizeof(void *), all + index);
		cgroup = BPF_CORE_READ(memory, cgroup);
	}
	for (int i = 0; i < LEVELS_LIMIT && BPF_CORE_READ(cgroup, level) > SLICE_LEVEL; i++)
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	return BPF_CORE_READ(cgroup, kn, id);
}

/* The scheduler has just charged a task that many nanoseconds. */
SEC("raw_tp/sched_stat_runtime")
int on_runtime(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	__u64 slice, *total_ns;

	if (!runs_exempt_program(task))
		return 0;
	slice = slice_of(task);
	total_ns = bpf_map_lookup_elem(&slices, &slice);
	if (total_ns)
		__sync_fetch_and_add(total_ns, arguments[1]);
	return 0;
}

/* The agent runs it with one of its descriptors, and the number of the search that found that. */
SEC("raw_tp")
int add_program(__u64 *arguments)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct file **files = BPF_CORE_READ(task, files, fdt, fd), *file;
	__u64 search = arguments[1];
	struct file_id id;

	if (bpf_probe_read_kernel(&file, sizeof(void *), files + arguments[0]) < 0 || !file)
		return -EBADF;
	id = id_of((void *)BPF_CORE_READ(file, f_inode));
	return (int)bpf_map_update_elem(&programs, &id, &search, BPF_ANY);
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
