// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Which running steps are blocked on a file lock of a step that cannot run. */

#include "agent/sample/tie_search.h"
#include "base/file.h"
#include "measure/cgroup_list.h"

#define LOCKS_LIMIT_BYTES MIB
#define FDINFO_LIMIT_BYTES (64 * KIB)
#define BLOCKED_LIMIT 64
#define DESCRIPTORS_LIMIT 4096 /* in one search */

struct lock {
	bool blocked, is_flock, writes;
	pid_t pid; /* -1 for the lock of an open file description */
	char file[48]; /* MAJOR:MINOR:INODE */
	uint64_t first, last;
	const struct searched_step *step; /* of a blocked one, once that is known */
};

struct locks {
	struct lock *list;
	size_t count;
};

struct lock_search {
	struct tie_search *search;
	struct locks held, blocked;
	size_t descriptors;
};

/* "7: -> POSIX  ADVISORY  WRITE 1240 00:1a:5 0 EOF". Leases run out by themselves. */
static bool parse_lock(const char *line, struct lock *ret)
{
	const char *arrow = strstr(line, "->");
	char kind[16], mode[16], pid[16], first[24], last[24];

	*ret = (struct lock){ .blocked = arrow };
	if (sscanf(arrow ?: line, "%*s %15s %*s %15s %15s %47s %23s %23s", kind, mode, pid,
		   ret->file, first, last) != 6)
		return false;
	ret->is_flock = streq(kind, "FLOCK");
	ret->writes = streq(mode, "WRITE");
	ret->pid = (pid_t)strtol(pid, NULL, 10);
	ret->first = strtoull(first, NULL, 10);
	ret->last = streq(last, "EOF") ? UINT64_MAX : strtoull(last, NULL, 10);
	return ret->is_flock || streq(kind, "POSIX") || streq(kind, "OFDLCK");
}

static bool conflict(const struct lock *a, const struct lock *b)
{
	return a->is_flock == b->is_flock && (a->writes || b->writes) && a->first <= b->last &&
		b->first <= a->last && streq(a->file, b->file);
}

static void read_locks(struct lock_search *locks)
{
	AUTO_FREE char *text = NULL;
	char *rest = NULL;

	if (file_read("/proc/locks", LOCKS_LIMIT_BYTES, &text, NULL) < 0 || !strstr(text, "->"))
		return;
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		struct lock lock;

		if (!parse_lock(line, &lock))
			continue;
		if (!lock.blocked)
			ARRAY_APPEND(locks->held.list, locks->held.count, lock);
		else if (locks->blocked.count < BLOCKED_LIMIT)
			ARRAY_APPEND(locks->blocked.list, locks->blocked.count, lock);
	}
}

/* One that waits has only the process that is to become its command. */
static size_t list_processes(const struct searched_step *step, pid_t **ret)
{
	if (step->cgroup)
		return cgroup_list_processes(step->cgroup, ret);
	*ret = xmalloc(sizeof(pid_t));
	**ret = step->leader;
	return 1;
}

static bool has_pid(const pid_t *pids, size_t count, pid_t pid)
{
	while (count > 0 && pids[count - 1] != pid)
		count--;
	return count > 0;
}

/* Returns whether any blocked process is a running step's. */
static bool place_blocked(struct lock_search *locks)
{
	const struct tie_search *search = locks->search;
	bool any = false;

	for (size_t i = 0; i < search->step_count; i++) {
		AUTO_FREE pid_t *pids = NULL;
		size_t count =
			search->steps[i].stuck ? 0 : list_processes(&search->steps[i], &pids);

		for (size_t j = 0; j < locks->blocked.count; j++) {
			if (has_pid(pids, count, locks->blocked.list[j].pid)) {
				locks->blocked.list[j].step = &search->steps[i];
				any = true;
			}
		}
	}
	return any;
}

/* One holder is enough to name, so whoever is tied is then forgotten. */
static void tie_to_holder(struct lock_search *locks, const struct lock *held,
			  const struct searched_step *holder)
{
	struct lock *first = locks->blocked.list, *end = first + locks->blocked.count;

	for (const struct lock *blocked = first; blocked < end; blocked++) {
		const struct searched_step *step = blocked->step;

		if (!step || !conflict(blocked, held))
			continue;
		add_tie(locks->search, TIE_LOCK, step, holder);
		for (struct lock *each = first; each < end; each++)
			each->step = each->step == step ? NULL : each->step;
	}
}

/* /proc/locks names whoever took a lock, who may have exited, as after "flock 9" in a script. */
static void search_descriptors(struct lock_search *locks, pid_t pid,
			       const struct searched_step *holder)
{
	AUTO_FREE char *dir = xasprintf("/proc/%d/fdinfo", pid);
	AUTO_PATH_LIST struct path_list files = {};

	list_matching(dir, "*", &files);
	for (size_t i = 0; i < files.count && locks->descriptors++ < DESCRIPTORS_LIMIT; i++) {
		AUTO_FREE char *text = NULL;
		char *rest = NULL;
		struct lock held;

		if (file_read(files.paths[i], FDINFO_LIMIT_BYTES, &text, NULL) < 0)
			continue;
		for (char *line = strtok_r(text, "\n", &rest); line;
		     line = strtok_r(NULL, "\n", &rest))
			if (skip_prefix(line, "lock:") &&
			    parse_lock(skip_prefix(line, "lock:"), &held))
				tie_to_holder(locks, &held, holder);
	}
}

static void search_holder(struct lock_search *locks, const struct searched_step *holder)
{
	AUTO_FREE pid_t *pids = NULL;
	size_t count = list_processes(holder, &pids);

	for (size_t i = 0; i < locks->held.count; i++)
		if (has_pid(pids, count, locks->held.list[i].pid))
			tie_to_holder(locks, &locks->held.list[i], holder);
	for (size_t i = 0; i < count && locks->descriptors++ < DESCRIPTORS_LIMIT; i++)
		search_descriptors(locks, pids[i], holder);
}

void search_locks(struct tie_search *search)
{
	struct lock_search locks = { .search = search };

	read_locks(&locks);
	if (locks.blocked.count > 0 && place_blocked(&locks))
		for (size_t i = 0; i < search->step_count; i++)
			if (search->steps[i].stuck)
				search_holder(&locks, &search->steps[i]);
	free(locks.held.list);
	free(locks.blocked.list);
}
