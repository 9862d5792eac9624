// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/device_filter.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <malloc.h>

#include "apply/cgroup_tree.h"

#include "gpus.skel.h"

struct device_filter {
	struct gpus_bpf *bpf;
	int link; /* held, so that to remove the pin opens no gap */
	ino_t pin_inode;
};

static int map_of(const struct device_filter *filter)
{
	return bpf_map__fd(filter->bpf->maps.gpu_rules);
}

static int set_rule(struct device_filter *filter, const struct gpu_rule *rule)
{
	return bpf_map_update_elem(map_of(filter), &rule->key, &rule->value, BPF_ANY);
}

static int remove_rule(struct device_filter *filter, const struct gpu_rule *rule)
{
	return bpf_map_delete_elem(map_of(filter), &rule->key);
}

static void close_filter(struct device_filter *filter)
{
	if (!filter)
		return;
	close_and_reset(&filter->link);
	gpus_bpf__destroy(filter->bpf);
	free(filter);
}

static int load(struct device_filter *filter, const struct gpu_rules *rules, size_t capacity,
		bool is_hybrid)
{
	int r;

	filter->bpf = gpus_bpf__open();
	if (!filter->bpf)
		return -errno;
	filter->bpf->rodata->is_hybrid = is_hybrid;
	bpf_map__set_max_entries(filter->bpf->maps.gpu_rules, capacity);
	r = gpus_bpf__load(filter->bpf);
	malloc_trim(0); /* libbpf has read and freed megabytes of the kernel's BTF */
	for (size_t i = 0; r == 0 && i < rules->count; i++)
		r = set_rule(filter, &rules->list[i]);
	return r;
}

/* A link's program runs beside every other, and none that is attached further in can hide it. */
static int attach(struct device_filter *filter, const char *root)
{
	AUTO_CLOSE int cgroup = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (cgroup < 0)
		return -errno;
	filter->link = bpf_link_create(bpf_program__fd(filter->bpf->progs.open_gpu), cgroup,
				       BPF_CGROUP_DEVICE, NULL);
	return MIN(filter->link, 0);
}

/* Unlinking alone would leave the program running for a moment. */
static int remove_pin(const char *path)
{
	AUTO_CLOSE int link = -1;

	if (access(path, F_OK) < 0)
		return 0;
	link = bpf_obj_get(path);
	if (link >= 0)
		bpf_link_detach(link);
	return unlink(path) < 0 && errno != ENOENT ? -errno : 0;
}

static ino_t read_pin_inode(void)
{
	struct stat status;

	return stat(DEVICE_FILTER_PIN, &status) == 0 ? status.st_ino : 0;
}

static int pin(struct device_filter *filter)
{
	AUTO_CLOSE int old = bpf_obj_get(DEVICE_FILTER_PIN);
	int r = remove_pin(DEVICE_FILTER_NEW_PIN) ?:
						    bpf_obj_pin(filter->link, DEVICE_FILTER_NEW_PIN);

	if (r == 0 && rename(DEVICE_FILTER_NEW_PIN, DEVICE_FILTER_PIN) < 0) {
		r = -errno;
		remove_pin(DEVICE_FILTER_NEW_PIN);
	}
	if (r == 0 && old >= 0)
		bpf_link_detach(old);
	filter->pin_inode = read_pin_inode();
	return r;
}

static int set_up(struct device_filter *filter, const struct gpu_rules *rules, size_t capacity,
		  bool is_hybrid, struct error *error)
{
	const char *root = is_hybrid ? CGROUP_ROOT "/unified" : CGROUP_ROOT;
	int r = load(filter, rules, capacity, is_hybrid);

	if (r < 0)
		return error_errno(error, r,
				   "the kernel, which needs CONFIG_CGROUP_BPF, refused the device "
				   "program");
	r = attach(filter, root);
	if (r == -EPERM)
		return error_set(
			error, r,
			"another device program has %s to itself; see: bpftool cgroup show %s",
			root, root);
	if (r < 0)
		return error_errno(error, r, "cannot attach the device program to %s", root);
	r = pin(filter);
	return r < 0 ? error_errno(error, r, "cannot pin " DEVICE_FILTER_PIN) : 0;
}

static int install(const struct gpu_rules *rules, size_t capacity, bool is_hybrid,
		   struct device_filter **ret, struct error *error)
{
	struct device_filter *filter = xcalloc(1, sizeof(*filter));
	int r;

	filter->link = -1;
	r = set_up(filter, rules, capacity, is_hybrid, error);
	if (r < 0)
		close_filter(filter);
	else
		*ret = filter;
	return r;
}

static bool has_only(int map, const struct gpu_rules *rules)
{
	struct gpu_rule_key key;
	size_t count = 0;
	uint64_t value;

	for (size_t i = 0; i < rules->count; i++)
		if (bpf_map_lookup_elem(map, &rules->list[i].key, &value) < 0 ||
		    value != rules->list[i].value)
			return false;
	while (count <= rules->count && bpf_map_get_next_key(map, count ? &key : NULL, &key) == 0)
		count++;
	return count == rules->count;
}

/* Not by BPF_PROG_QUERY, which needs CAP_NET_ADMIN. A link that was detached has no cgroup. */
static bool is_intact(const struct device_filter *filter, const struct gpu_rules *rules)
{
	struct bpf_link_info info = {};
	__u32 size = sizeof(info);

	return read_pin_inode() == filter->pin_inode &&
		bpf_obj_get_info_by_fd(filter->link, &info, &size) == 0 && info.cgroup.cgroup_id &&
		(!rules || has_only(map_of(filter), rules));
}

static int lift(struct error *error)
{
	int r = remove_pin(DEVICE_FILTER_NEW_PIN) ?: remove_pin(DEVICE_FILTER_PIN);

	return r < 0 ? error_errno(error, r, "cannot remove " DEVICE_FILTER_PIN) : 0;
}

const struct host_device_filter bpf_device_filter = {
	.install = install,
	.close = close_filter,
	.set = set_rule,
	.remove = remove_rule,
	.is_intact = is_intact,
	.lift = lift,
};
