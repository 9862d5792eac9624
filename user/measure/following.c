// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Tasks that count toward a group by their descent: what a job has started, and what cron has. */

#include "measure/internal.h"

#define BATCH_ENTRIES 256

/* Few tasks are loose, and few groups have any. */
#define SHARE 16
#define LEAST_ENTRIES 64U

void size_following_maps(struct ballast_bpf *bpf)
{
	uint32_t groups = MAX(bpf_map__max_entries(bpf->maps.jobs) / SHARE, LEAST_ENTRIES);

	bpf_map__set_max_entries(bpf->maps.outside, 2 * groups);
	bpf_map__set_max_entries(bpf->maps.cron_users, groups);
	bpf_map__set_max_entries(bpf->maps.loose,
				 MAX(bpf_map__max_entries(bpf->maps.tasks) / SHARE, LEAST_ENTRIES));
}

void probes_set_following(struct probes *probes, struct group_id id, unsigned flags,
			  uint64_t alarm_bytes)
{
	run_request(probes, set_following, group_id_number(id), flags, alarm_bytes);
}

/* The other half of `outside` is kept for the jobs' own sums. */
static bool has_room_to_follow(const struct probes *probes)
{
	size_t count = 0;

	for (size_t i = 0; i < probes->group_count; i++)
		count += group_is_followed_cgroup(probes->groups[i].number);
	return count < map_entries(probes->bpf, outside) / 2;
}

/* Its memory counts only once none of its processes is loose, or some would count twice. */
int probes_follow_cgroup(struct probes *probes, struct group_id id, struct group_id parent,
			 const char *path, struct error *error)
{
	uint64_t number = group_id_number(id);
	struct found_cgroup cgroup = {};

	if (has_room_to_follow(probes)) {
		int r = cgroup_find(probes, path, &cgroup, error) ?:
			group_add_inside(probes, number, group_id_number(parent), &cgroup, error);

		if (r < 0 || run_request(probes, set_followed, number, true) == 0)
			return r;
		probes_unwatch(probes, id);
	}
	return error_set(error, -ENOSPC, "the node follows as many cgroups as it can");
}

size_t probes_list_loose(struct probes *probes, struct loose **ret)
{
	struct loose_process entries[BATCH_ENTRIES];
	uint32_t pids[BATCH_ENTRIES], cursor;
	size_t count = 0;
	int r = 0;

	*ret = NULL;
	for (uint32_t *from = NULL; r == 0; from = &cursor) {
		uint32_t got = BATCH_ENTRIES;

		r = bpf_map_lookup_batch(map_fd(probes->bpf, loose), from, &cursor, pids, entries,
					 &got, NULL);
		for (uint32_t i = 0; (r == 0 || r == -ENOENT) && i < got; i++)
			if (!entries[i].has_moved_in)
				ARRAY_APPEND(*ret, count,
					     (struct loose){ (pid_t)pids[i],
							     entries[i].uid,
							     { entries[i].group.job,
							       entries[i].group.step },
							     entries[i].from_cron });
	}
	return count;
}

int probes_watch_cron(struct probes *probes, const char *path, uid_t min_uid, struct error *error)
{
	int services = map_fd(probes->bpf, cron_services);
	struct found_cgroup cgroup = {};
	int r;

	if (!path) {
		while (bpf_map_get_next_key(services, NULL, &cgroup.key) == 0)
			bpf_map_delete_elem(services, &cgroup.key);
		return 0;
	}
	r = cgroup_find(probes, path, &cgroup, error);
	if (r < 0)
		return r;
	r = bpf_map_update_elem(services, &cgroup.key, &min_uid, BPF_ANY) ?:
		regroup_tree(probes, &cgroup);
	return r < 0 ? error_errno(error, r, "cannot watch %s", path) : 0;
}

int probes_take_cron(struct probes *probes, struct group_id id, uid_t uid)
{
	struct watched_group *group = group_find(probes, group_id_number(id));

	if (!group)
		return -ENOENT;
	group->cron_uid = uid;
	probes_set_following(probes, id, TAKES_CRON, 0);
	return map_store(map_fd(probes->bpf, cron_users), &uid, &group->number, BPF_ANY);
}

void probes_name_client(struct probes *probes, const char *comm, unsigned bit)
{
	char key[COMM_SIZE] = {};

	strncpy(key, comm, sizeof(key) - 1);
	bpf_map_update_elem(map_fd(probes->bpf, clients), key, &bit, BPF_ANY);
}
