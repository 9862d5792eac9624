// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Decides who may open a GPU. It is attached once, at the root cgroup: there no denial around a job
 * can overrule it, no login can come before it, and it hides no other program.
 */

#include <linux/bpf.h>
#include <stdbool.h>

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "gpu_rules.h"

#define JOB_LEVELS_LIMIT 8 /* a job in a user's slice is at 4 */
#define LEVELS_LIMIT 256
#define UID_DIGITS_LIMIT 10
#define NO_UID (~0ULL)

/* Set by the agent. On a hybrid node it knows jobs by their cgroups in the memory hierarchy. */
const volatile bool is_hybrid = false;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, struct gpu_rule_key);
	__type(value, __u64);
	__uint(max_entries, 0);
} gpu_rules SEC(".maps");

/* What vmlinux.h, which has only what the other object reads, lacks of these. */
struct css_set___unified {
	struct cgroup *dfl_cgrp;
} __attribute__((preserve_access_index));

struct kernfs_node___named {
	const char *name;
} __attribute__((preserve_access_index));

static __always_inline __u64 *find_rule(enum gpu_rule_kind kind, __u64 subject)
{
	struct gpu_rule_key key = { kind, subject };

	return bpf_map_lookup_elem(&gpu_rules, &key);
}

static __always_inline struct css_set *own_cgroups(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	return BPF_CORE_READ(task, cgroups);
}

static __always_inline struct cgroup *unified_cgroup(void)
{
	struct css_set___unified *cgroups = (void *)own_cgroups();

	return BPF_CORE_READ(cgroups, dfl_cgrp);
}

static __always_inline struct cgroup *memory_cgroup(void)
{
	struct cgroup_subsys_state **all = own_cgroups()->subsys, *memory;

	bpf_probe_read_kernel(&memory, sizeof(void *),
			      all + bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
	return BPF_CORE_READ(memory, cgroup);
}

static __always_inline int level_of(struct cgroup *cgroup)
{
	return BPF_CORE_READ(cgroup, level);
}

static __always_inline struct cgroup *parent_of(struct cgroup *cgroup)
{
	return BPF_CORE_READ(cgroup, self.parent, cgroup);
}

/* The ancestor at that level, or the cgroup itself if it is no deeper. 0 if it is too deep. */
__attribute__((noinline)) __u64 rise_to(__u64 address, int level)
{
	struct cgroup *cgroup = (void *)address;

	for (int i = 0; i < LEVELS_LIMIT; i++) {
		if (level_of(cgroup) <= level)
			return (__u64)cgroup;
		cgroup = parent_of(cgroup);
	}
	return 0;
}

static __always_inline __u64 *job_rule(struct cgroup *cgroup)
{
	cgroup = (void *)rise_to((__u64)cgroup, JOB_LEVELS_LIMIT);
	for (int i = 0; i < JOB_LEVELS_LIMIT && cgroup; i++) {
		__u64 *gpus = find_rule(RULE_JOB, BPF_CORE_READ(cgroup, kn, id));

		if (gpus)
			return gpus;
		cgroup = parent_of(cgroup);
	}
	return NULL;
}

struct name {
	char text[sizeof("user-.slice") + UID_DIGITS_LIMIT];
};

static __always_inline void read_name(struct cgroup *cgroup, struct name *ret)
{
	struct kernfs_node___named *directory = (void *)BPF_CORE_READ(cgroup, kn);

	bpf_probe_read_kernel_str(ret->text, sizeof(ret->text), BPF_CORE_READ(directory, name));
}

/* Not with a string constant, which older loaders have no section for. */
#define HAS_WORD(text, a, b, c, d) \
	((text)[0] == (a) && (text)[1] == (b) && (text)[2] == (c) && (text)[3] == (d))

/*
 * These two go by name, since systemd may make either anew while the agent is down. Only root can
 * name a cgroup at their levels.
 */
__attribute__((noinline)) int is_user_slice(__u64 cgroup)
{
	struct name name = {};

	read_name((void *)cgroup, &name);
	return HAS_WORD(name.text, 'u', 's', 'e', 'r') &&
		HAS_WORD(name.text + 4, '.', 's', 'l', 'i') && name.text[8] == 'c' &&
		name.text[9] == 'e' && !name.text[10];
}

__attribute__((noinline)) __u64 owner_of_slice(__u64 cgroup)
{
	const int first = sizeof("user-") - 1;
	struct name name = {};
	__u64 uid = 0;

	read_name((void *)cgroup, &name);
	if (!HAS_WORD(name.text, 'u', 's', 'e', 'r') || name.text[first - 1] != '-')
		return NO_UID;
	for (int i = first; i <= first + UID_DIGITS_LIMIT; i++) {
		if (name.text[i] < '0' || name.text[i] > '9')
			return i > first && name.text[i] == '.' ? uid : NO_UID;
		uid = uid * 10 + name.text[i] - '0';
	}
	return NO_UID;
}

static __always_inline bool is_exempt(__u64 uid, __u64 least_uid)
{
	return uid < least_uid || find_rule(RULE_EXEMPT, uid);
}

/* The slice's owner counts too, for an exempt user's containers, whose uids are others. */
static __always_inline bool is_denied_user(struct cgroup *cgroup)
{
	__u64 *least_uid = find_rule(RULE_USERS, 0), slice;

	if (!least_uid || is_exempt((__u32)bpf_get_current_uid_gid(), *least_uid))
		return false;
	/* On a hybrid node systemd need not use the memory hierarchy for logins. */
	if (level_of(cgroup) == 0)
		cgroup = unified_cgroup();
	slice = rise_to((__u64)cgroup, 2);
	/* Only someone who is trying to hide is that deep. */
	if (!slice)
		return true;
	return is_user_slice(rise_to(slice, 1)) && !is_exempt(owner_of_slice(slice), *least_uid);
}

SEC("cgroup/dev")
int open_gpu(struct bpf_cgroup_dev_ctx *device)
{
	__u32 access = device->access_type, major = device->major, minor = device->minor;
	struct cgroup *cgroup;
	__u64 *gpu, *granted;

	/* To make a node is harmless: opening it is checked by its number. */
	if (!(access & BPF_DEVCG_DEV_CHAR) ||
	    !(access >> 16 & (BPF_DEVCG_ACC_READ | BPF_DEVCG_ACC_WRITE)))
		return true;
	gpu = find_rule(RULE_DEVICE, gpu_device_number(major, minor));
	if (!gpu && !is_nvidia_gpu(major, minor))
		return true;
	cgroup = is_hybrid ? memory_cgroup() : unified_cgroup();
	granted = job_rule(cgroup);
	if (granted ? *granted == EVERY_GPU || (gpu && *granted & *gpu) : !is_denied_user(cgroup))
		return true;
	return false;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
