// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/process_tree.h"

#include <signal.h>

#include "apply/cgroup_tree.h"
#include "base/file.h"
#include "base/process.h"

#define FORMAT_VERSION 1
#define PASSES 8 /* for the children of those that had not been moved yet */
#define EXIT_PAUSE_NS (50 * NS_PER_MS)

struct process_tree process_tree_copy(const struct process_tree *tree)
{
	return (struct process_tree){ xstrdup(tree->cgroup), xstrdup(tree->origin), tree->uid,
				      tree->pid, xstrdup(tree->name) };
}

void process_tree_clear(struct process_tree *tree)
{
	free(tree->cgroup);
	free(tree->origin);
	free(tree->name);
	*tree = (struct process_tree){};
}

/* A cgroup's name need not be UTF-8, which JSON must be. It cannot have a newline. */
char *process_tree_format(const struct process_tree *tree)
{
	return xasprintf("%d %" PRIu64 " %" PRIu64 "\n%s\n%s\n%s", FORMAT_VERSION, tree->uid,
			 tree->pid, tree->cgroup, tree->origin, tree->name);
}

int process_tree_parse(const char *text, struct process_tree *ret)
{
	AUTO_FREE char *copy = xstrdup(text);
	char *rest = copy, *numbers = strsep(&rest, "\n");
	struct process_tree tree = {};

	if (strtol(numbers, &numbers, 10) != FORMAT_VERSION)
		return -EPROTONOSUPPORT;
	tree.uid = strtoull(numbers, &numbers, 10);
	tree.pid = strtoull(numbers, NULL, 10);
	tree.cgroup = strsep(&rest, "\n");
	tree.origin = strsep(&rest, "\n");
	tree.name = rest;
	if (!rest || !cgroup_is_within(tree.cgroup, CGROUP_ROOT) ||
	    !cgroup_is_within(tree.origin, CGROUP_ROOT) ||
	    !skip_prefix(basename(tree.cgroup), TREE_CGROUP_PREFIX))
		return -EBADMSG;
	*ret = process_tree_copy(&tree);
	return 0;
}

char *process_tree_origin(pid_t pid)
{
	char *cgroup = NULL;

	cgroup_of_process(pid, "freezer", &cgroup);
	return cgroup;
}

bool process_is_exempt_from_oom(pid_t pid)
{
	AUTO_FREE char *dir = xasprintf("/proc/%d", pid), *adjustment = NULL;

	return attribute_read(dir, "oom_score_adj", &adjustment) == 0 && streq(adjustment, "-1000");
}

static bool is_in(const char *cgroup, pid_t pid)
{
	AUTO_FREE char *place = process_tree_origin(pid);

	return place && streq(place, cgroup);
}

size_t cgroup_processes(const char *cgroup, pid_t **ret)
{
	AUTO_FREE char *text = NULL;
	size_t count = 0;
	pid_t pid;

	*ret = NULL;
	attribute_read(cgroup, "cgroup.procs", &text);
	for (char *next = text; next && (pid = (pid_t)strtol(next, &next, 10)) > 0;)
		ARRAY_APPEND(*ret, count, pid);
	return count;
}

static char *waiting_cgroup(const struct process_tree *tree)
{
	return xasprintf("%s/waiting", tree->cgroup);
}

size_t process_tree_list(const struct process_tree *tree, pid_t **ret, size_t *ret_waiting)
{
	AUTO_FREE char *waiting = waiting_cgroup(tree);
	AUTO_FREE pid_t *running = NULL;
	size_t count = *ret_waiting = cgroup_processes(waiting, ret);
	size_t running_count = cgroup_processes(tree->cgroup, &running);

	for (size_t i = 0; i < running_count; i++)
		ARRAY_APPEND(*ret, count, running[i]);
	return count;
}

static int move_to(const char *cgroup, pid_t pid)
{
	return attribute_write(cgroup, "cgroup.procs", "%d", pid);
}

/* Returns 1 if it has moved. */
static int move_in(const struct process_tree *tree, struct tree_member member)
{
	AUTO_CLOSE int pidfd = process_reopen(member.pid, member.start_ticks);
	int r;

	if (pidfd < 0 || !is_in(tree->origin, member.pid) || process_is_exempt_from_oom(member.pid))
		return 0;
	r = move_to(tree->cgroup, member.pid);
	if (r < 0)
		return r == -ESRCH ? 0 : r;
	/* The kernel moves by pid, which may have been a stranger's by then. */
	if (process_signal(pidfd, 0) == 0)
		return 1;
	if (is_in(tree->cgroup, member.pid))
		move_to(tree->origin, member.pid);
	return 0;
}

static bool gather_children(const struct process_tree *tree, uint64_t since_ticks)
{
	AUTO_FREE pid_t *pids = NULL;
	size_t count = cgroup_processes(tree->origin, &pids);
	bool found = false;

	for (size_t i = 0; i < count; i++) {
		struct process_facts facts;

		if (thread_read(pids[i], &facts) == 0 && facts.start_ticks > since_ticks &&
		    is_in(tree->cgroup, facts.parent))
			found |= move_in(tree, (struct tree_member){ pids[i], facts.start_ticks }) >
				0;
	}
	return found;
}

int process_tree_gather(const struct process_tree *tree, const struct tree_member *members,
			size_t count, uint64_t since_ticks)
{
	for (size_t i = 0; i < count; i++) {
		int r = move_in(tree, members[i]);

		if (r < 0)
			return r;
	}
	for (int pass = 0; pass < PASSES && gather_children(tree, since_ticks); pass++)
		continue;
	return 0;
}

static int set_freeze(const char *cgroup, bool freeze)
{
	if (cgroups_are_v1())
		return attribute_write(cgroup, "freezer.state", freeze ? "FROZEN" : "THAWED");
	return attribute_write(cgroup, "cgroup.freeze", "%d", freeze);
}

int process_tree_set_freeze(const struct process_tree *tree, bool freeze)
{
	return set_freeze(tree->cgroup, freeze);
}

static bool includes(const pid_t *pids, size_t count, pid_t pid)
{
	for (size_t i = 0; i < count; i++)
		if (pids[i] == pid)
			return true;
	return false;
}

int process_tree_set_waiting(const struct process_tree *tree, const pid_t *pids, size_t count)
{
	AUTO_FREE char *waiting = waiting_cgroup(tree);
	AUTO_FREE pid_t *all = NULL;
	size_t waited, all_count = process_tree_list(tree, &all, &waited);
	int r = count ? make_directories(waiting, 0755) ?: set_freeze(waiting, true) : 0;

	for (size_t i = 0; r == 0 && i < all_count; i++)
		if (includes(pids, count, all[i]) != (i < waited))
			move_to(i < waited ? tree->cgroup : waiting, all[i]);
	return r;
}

int process_tree_open(const struct process_tree *tree, pid_t pid)
{
	AUTO_CLOSE int pidfd = process_open(pid);
	AUTO_FREE char *place = process_tree_origin(pid);

	return pidfd >= 0 && place && cgroup_is_within(place, tree->cgroup) ? take_fd(&pidfd) :
									      -ESRCH;
}

int process_tree_kill(const struct process_tree *tree, pid_t pid)
{
	AUTO_CLOSE int pidfd = process_tree_open(tree, pid);
	int r = pidfd < 0 ? pidfd : process_signal(pidfd, SIGKILL);

	if (r == 0 && cgroups_are_v1())
		move_to(tree->origin, pid);
	return r;
}

int process_tree_dissolve(const struct process_tree *tree)
{
	AUTO_FREE char *waiting = waiting_cgroup(tree);
	int r = process_tree_set_freeze(tree, false);

	if (r == -ENOENT)
		return 0;
	set_freeze(waiting, false);
	attribute_write(tree->cgroup, "memory.high", "max");
	attribute_write(tree->cgroup, "memory.swap.max", "max");
	for (int pass = 0; pass < PASSES; pass++) {
		AUTO_FREE pid_t *pids = NULL;
		size_t waited, count = process_tree_list(tree, &pids, &waited);

		if (count)
			make_directories(tree->origin, 0755);
		for (size_t i = 0; i < count; i++)
			move_to(tree->origin, pids[i]);
		host.files->rmdir(waiting);
		r = host.files->rmdir(tree->cgroup);
		if (r != -EBUSY)
			break;
		/* A process that is exiting cannot be moved. */
		host.wait(-1, EXIT_PAUSE_NS);
	}
	return r == -ENOENT ? 0 : r;
}
