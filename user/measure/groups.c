// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Which cgroups are watched, and how they nest. */

#include <fcntl.h>
#include <fts.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "measure/internal.h"

/* A job's first process runs for a moment before it is watched. More than this is a real past. */
#define LATE_AFTER_CPU_NS (100 * NS_PER_MS)

/* What the CPUs hold for the group itself and have not added to its record. */
static uint64_t pending_cpu_ns(const struct probes *probes, uint64_t number)
{
	uint64_t cpu_ns = 0;

	for (unsigned cpu = 0; cpu < probes->cpu_count; cpu++) {
		for (unsigned i = 0; i < PENDING_SLOTS; i++) {
			struct pending_time slot = pending_read(&probes->cpus[cpu].pending[i]);

			if (group_number(slot.group) == number)
				cpu_ns += slot.cpu_ns;
		}
	}
	return cpu_ns;
}

static int add_memory_record(const struct probes *probes, uint64_t number, uint64_t flags)
{
	return map_store(map_fd(probes->bpf, job_memory), &number, &(struct memory_record){},
			 flags);
}

void groups_adopt(struct probes *probes)
{
	int fd = map_fd(probes->bpf, jobs);
	struct group_record record;
	uint64_t number = 0;

	for (const uint64_t *previous = NULL; bpf_map_get_next_key(fd, previous, &number) == 0;
	     previous = &number) {
		if (group_read_record(probes, number, &record) < 0)
			continue;
		add_memory_record(probes, number, BPF_NOEXIST);
		group_table_add(probes,
				(struct watched_group){ .number = number,
							.parent = group_number(record.parent),
							.adopted = true });
	}
}

int cgroup_find(struct probes *probes, const char *path, struct found_cgroup *ret,
		struct error *error)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs system;
	struct stat directory;
	int r;

	if (fd < 0 || fstatfs(fd, &system) < 0 || fstat(fd, &directory) < 0)
		return error_errno(error, -errno, "cannot watch %s", path);
	if (system.f_type != CGROUP_SUPER_MAGIC && system.f_type != CGROUP2_SUPER_MAGIC)
		return error_set(error, -EINVAL,
				 "%s is not a cgroup; name a directory under /sys/fs/cgroup", path);
	r = run_request(probes, find_cgroup, fd);
	if (r < 0)
		return error_errno(error, r, "cannot find %s in the kernel", path);
	*ret = (struct found_cgroup){
		.path = path,
		.key = probes->bpf->bss->found_cgroup,
		.address = probes->bpf->bss->found_cgroup_address,
		.group = probes->bpf->bss->found_group,
		.has_children = directory.st_nlink > 2,
	};
	return 0;
}

int probes_find_memcg(struct probes *probes, const char *cgroup, struct memcg_id *ret)
{
	struct found_cgroup found;
	struct error error;
	int r = cgroup_find(probes, cgroup, &found, &error);

	if (r < 0)
		return r;
	*ret = probes->bpf->bss->found_memcg;
	return ret->address ? 0 : -ENOENT;
}

/* -ESRCH if a thread in the list has no record. */
static int regroup_listed(struct probes *probes, const char *path)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	char line[32];

	while (file && fgets(line, sizeof(line), file))
		if (run_request(probes, regroup, strtoul(line, NULL, 10)) < 0)
			return -ESRCH;
	return 0;
}

/* Costs what the cgroup holds, where a walk would cost what the node does. */
int regroup_tree(struct probes *probes, const struct found_cgroup *cgroup)
{
	char *roots[] = { (char *)cgroup->path, NULL };
	FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	int r = 0;

	if (!tree)
		return -errno;
	for (const FTSENT *entry; r >= 0 && (entry = fts_read(tree));) {
		AUTO_FREE char *list = NULL;

		if (entry->fts_info != FTS_D)
			continue;
		list = xasprintf("%s/%s", entry->fts_path,
				 cgroup->key.hierarchy ? "tasks" : "cgroup.threads");
		r = regroup_listed(probes, list);
	}
	fts_close(tree);
	return r < 0 ? regroup_all_tasks(probes) : 0;
}

/* A user's slice may be watched after the jobs that are in it. */
static void take_in_groups(struct probes *probes, uint64_t number, uint64_t parent)
{
	for (size_t i = 0; i < probes->group_count; i++) {
		struct watched_group *group = &probes->groups[i];

		if (group->parent != parent ||
		    run_request(probes, find_enclosing, group->number) < 0 ||
		    probes->bpf->bss->found_group != number)
			continue;
		group->parent = number;
		run_request(probes, set_parent, group->number, number, true);
	}
}

static int name_cgroup(struct probes *probes, uint64_t number, const struct cgroup_key *key)
{
	probes->node->watched_hierarchies |= hierarchy_bit(key->hierarchy);
	return map_store(map_fd(probes->bpf, cgroups), key, &number, BPF_ANY);
}

static int insert_group(struct probes *probes, uint64_t number, const struct group_record *record)
{
	const struct loaded_bpf *bpf = probes->bpf;
	int r = map_store(map_fd(bpf, jobs), &number, record, BPF_NOEXIST);

	if (r < 0)
		return r;
	group_table_add(
		probes,
		(struct watched_group){ .number = number, .parent = group_number(record->parent) });
	r = add_memory_record(probes, number, BPF_ANY);
	if (r == 0 && record->cgroup.id)
		r = name_cgroup(probes, number, &record->cgroup);
	if (r == 0 && record->leader_pid)
		r = map_store(map_fd(bpf, leaders), &record->leader_pid, &number, BPF_ANY);
	return r;
}

static unsigned group_depth(const struct probes *probes, uint64_t number)
{
	unsigned depth = 0;

	for (const struct watched_group *group; (group = group_find(probes, number));
	     number = group->parent)
		depth++;
	return depth;
}

static int add_group(struct probes *probes, uint64_t number, const struct found_cgroup *cgroup,
		     pid_t leader, bool on_time)
{
	uint64_t before_ns = cgroup_cpu_ns(cgroup);
	struct group_record record = {
		.parent = group_key_of(cgroup->group),
		.cgroup = cgroup->key,
		.cgroup_address = cgroup->address,
		.cpu_ns = before_ns == NO_VALUE ? 0 : before_ns,
		.leader_pid = leader,
	};
	int r = insert_group(probes, number, &record);

	if (r < 0)
		return r;
	io_watch(probes, number, cgroup->path);
	if (cgroup->has_children)
		take_in_groups(probes, number, cgroup->group);
	r = regroup_tree(probes, cgroup);
	if (r == 0)
		r = group_read_record(probes, number, &record);
	if (r < 0)
		return r;
	if (before_ns != NO_VALUE)
		past_match(probes, group_find(probes, number), cgroup, 0, before_ns);
	if (before_ns == NO_VALUE ? record.tasks > (leader != 0) :
				    !on_time && before_ns > LATE_AFTER_CPU_NS)
		return run_request(probes, mark_late, number);
	return 0;
}

/* Before a group is removed: it keeps no task, and gives no memory to its job. */
static void stop_following(struct probes *probes, const struct watched_group *group)
{
	int users = map_fd(probes->bpf, cron_users);
	uint64_t holder = 0;

	if (group->cron_uid && bpf_map_lookup_elem(users, &group->cron_uid, &holder) == 0 &&
	    holder == group->number)
		bpf_map_delete_elem(users, &group->cron_uid);
	if (group_is_followed_cgroup(group->number))
		run_request(probes, set_followed, group->number, false);
	else
		run_request(probes, set_following, group->number);
}

/* Hands the groups and tasks inside to the group around, with the CPU time still pending. */
static void remove_group(struct probes *probes, uint64_t number)
{
	const struct loaded_bpf *bpf = probes->bpf;
	struct group_record record;
	uint64_t parent, led;

	if (!group_find(probes, number) || group_read_record(probes, number, &record) < 0)
		return;
	parent = group_number(record.parent);
	stop_following(probes, group_find(probes, number));
	past_forget(group_find(probes, number));
	group_table_remove(probes, number);
	bpf_map_delete_elem(map_fd(bpf, cgroups), &record.cgroup);
	if (bpf_map_lookup_elem(map_fd(bpf, leaders), &record.leader_pid, &led) == 0 &&
	    led == number)
		bpf_map_delete_elem(map_fd(bpf, leaders), &record.leader_pid);
	for (size_t i = 0; i < probes->group_count; i++) {
		if (probes->groups[i].parent != number)
			continue;
		probes->groups[i].parent = parent;
		run_request(probes, set_parent, probes->groups[i].number, parent, false);
	}
	if (record.tasks > 0) {
		regroup_all_tasks(probes);
		/* Waits out any hook that is still charging the group: they have interrupts off. */
		run_on_each_cpu(probes, program_fd(bpf, locate_cpu));
	}
	io_unwatch(probes, number);
	bpf_map_delete_elem(map_fd(bpf, job_memory), &number);
	bpf_map_delete_elem(map_fd(bpf, outside), &number);
	bpf_map_delete_elem(map_fd(bpf, jobs), &number);
	if (parent)
		run_request(probes, credit_group, parent, pending_cpu_ns(probes, number));
}

static bool is_group_of(const struct probes *probes, uint64_t number, const struct cgroup_key *key)
{
	struct group_record record;

	return group_read_record(probes, number, &record) == 0 && record.cgroup.id == key->id &&
		record.cgroup.hierarchy == key->hierarchy;
}

/* Clears what an earlier agent left under this id, or for this cgroup. */
static int make_room(struct probes *probes, uint64_t number, struct found_cgroup *cgroup,
		     struct error *error)
{
	const struct watched_group *holder = group_find(probes, cgroup->group);

	if (holder && is_group_of(probes, holder->number, &cgroup->key)) {
		if (!holder->adopted)
			return error_set(error, -EEXIST, "%s is already watched as job %u",
					 cgroup->path, group_key_of(holder->number).job);
		remove_group(probes, holder->number);
	}
	remove_group(probes, number);
	return cgroup_find(probes, cgroup->path, cgroup, error);
}

/* Takes the outcome of adding it, and leaves nothing of a failure. */
static int check_added(struct probes *probes, uint64_t number, const char *path, int r,
		       struct error *error)
{
	if (r == 0)
		return 0;
	remove_group(probes, number);
	if (r == -E2BIG)
		return error_set(
			error, -ENOSPC,
			"the node has %u jobs and steps, which is its limit; wait for one to end",
			map_entries(probes->bpf, jobs));
	return error_errno(error, r, "cannot watch %s", path);
}

int group_add_inside(struct probes *probes, uint64_t number, uint64_t parent,
		     const struct found_cgroup *cgroup, struct error *error)
{
	const struct group_record record = { .parent = group_key_of(parent),
					     .cgroup = cgroup->key,
					     .cgroup_address = cgroup->address };
	struct found_cgroup found = *cgroup;
	int r = make_room(probes, number, &found, error);

	if (r < 0)
		return r;
	if (group_depth(probes, parent) >= GROUP_DEPTH_LIMIT)
		return error_set(error, -ELOOP, "%s would be inside %d groups, which is the limit",
				 cgroup->path, GROUP_DEPTH_LIMIT);
	r = insert_group(probes, number, &record);
	if (r == 0) {
		io_watch(probes, number, cgroup->path);
		r = regroup_tree(probes, cgroup);
	}
	return check_added(probes, number, cgroup->path, r, error);
}

int probes_move_watch(struct probes *probes, struct group_id id, const char *path,
		      struct error *error)
{
	uint64_t number = group_id_number(id), before_ns, elsewhere_ns;
	struct group_record record;
	struct found_cgroup cgroup = {};
	int r = cgroup_find(probes, path, &cgroup, error);

	if (r < 0 || is_group_of(probes, number, &cgroup.key))
		return r;
	before_ns = cgroup_cpu_ns(&cgroup);
	elsewhere_ns = group_counted_ns(probes, number);
	io_release(probes, number);
	r = group_read_record(probes, number, &record) ?: run_request(probes, set_cgroup, number);
	if (r == 0) {
		bpf_map_delete_elem(map_fd(probes->bpf, cgroups), &record.cgroup);
		r = name_cgroup(probes, number, &cgroup.key);
	}
	if (r < 0)
		return error_errno(error, r, "cannot watch %s", path);
	io_watch(probes, number, path);
	run_request(probes, set_parent, number, cgroup.group, false);
	group_find(probes, number)->parent = cgroup.group;
	run_request(probes, adjust_group, number, before_ns == NO_VALUE ? 0 : before_ns);
	take_in_groups(probes, number, cgroup.group);
	regroup_tree(probes, &cgroup);
	/* What its tasks outside the cgroup have run meanwhile is no excess. */
	if (before_ns != NO_VALUE)
		past_match(probes, group_find(probes, number), &cgroup, elsewhere_ns,
			   record.tasks > 0 ? 0 : before_ns);
	return 0;
}

int probes_watch(struct probes *probes, struct group_id id, const char *path, pid_t leader,
		 bool on_time, struct error *error)
{
	uint64_t number = group_id_number(id);
	struct watched_group *known = group_find(probes, number);
	struct found_cgroup cgroup = { .path = path };
	int r;

	if (!number)
		return error_set(error, -ERANGE, "job ids run from 1 to %" PRIu32, UINT32_MAX);
	if (!path && !known) {
		r = insert_group(probes, number, &(struct group_record){});
		if (r == 0)
			io_watch(probes, number, NULL);
		return check_added(probes, number, "a user's cron jobs", r, error);
	}
	r = path ? cgroup_find(probes, path, &cgroup, error) : -ENOENT;
	/* A cgroup that went while the agent was down has still left its totals. */
	if (known &&
	    (r == -ENOENT ||
	     (r == 0 && cgroup.group == number && is_group_of(probes, number, &cgroup.key)))) {
		known->adopted = false;
		io_watch(probes, number, path);
		return 0;
	}
	if (r == 0)
		r = make_room(probes, number, &cgroup, error);
	if (r < 0)
		return r;
	if (group_depth(probes, cgroup.group) >= GROUP_DEPTH_LIMIT)
		return error_set(error, -ELOOP,
				 "%s is inside %d watched cgroups, which is the limit", path,
				 GROUP_DEPTH_LIMIT);

	r = add_group(probes, number, &cgroup, leader, on_time);
	return check_added(probes, number, path, r, error);
}

void probes_unwatch(struct probes *probes, struct group_id id)
{
	remove_group(probes, group_id_number(id));
}

void probes_drop_unwatched(struct probes *probes)
{
	for (size_t i = probes->group_count; i-- > 0;)
		if (probes->groups[i].adopted)
			remove_group(probes, probes->groups[i].number);
}
