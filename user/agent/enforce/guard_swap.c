// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Temporary swap limits. A page's swap is charged to the cgroup that the page is charged to, which
 * is where its process was when it took the page, and to each cgroup above that.
 */

#include "agent/enforce/guard.h"
#include "apply/cgroup_tree.h"

/* v1 limits memory and swap together, which paging out does not change. */
#define SWAP_LIMIT_FILE "memory.swap.max"

/* A limit that systemd has set meanwhile, as after a reload, stands. */
static const char *original_of(struct agent *agent, const char *cgroup)
{
	if (journal_is_overwritten(agent->journal, cgroup, SWAP_LIMIT_FILE))
		journal_drop(agent->journal, cgroup, SWAP_LIMIT_FILE);
	return journal_original(agent->journal, cgroup, SWAP_LIMIT_FILE);
}

static void raise_one(struct agent *agent, const char *cgroup, uint64_t bytes)
{
	struct path_list *raised = &agent->guard->raised_swap_limits;
	uint64_t limit = NO_VALUE, used = 0;
	AUTO_FREE char *value = NULL;
	struct error error;

	if (attribute_read_u64(cgroup, SWAP_LIMIT_FILE, &limit) < 0 ||
	    attribute_read_u64(cgroup, "memory.swap.current", &used) < 0 || limit >= used + bytes)
		return;
	if (!original_of(agent, cgroup))
		ARRAY_APPEND(raised->paths, raised->count, xstrdup(cgroup));
	/* In whole pages, as the kernel will give it back. */
	value = xasprintf("%" PRIu64, roundup(used + bytes, (uint64_t)getpagesize()));
	journal_write_shared(agent->journal, cgroup, SWAP_LIMIT_FILE, value, &error);
}

void swap_limits_raise(struct agent *agent, const char *cgroup, uint64_t bytes)
{
	AUTO_FREE char *level = xstrdup(cgroup);

	for (; skip_prefix(level, CGROUP_ROOT "/"); *strrchr(level, '/') = '\0')
		raise_one(agent, level, bytes);
}

/* The kernel takes a limit that is below what is in swap: it lets no more go there. */
void swap_limits_put_back(struct agent *agent)
{
	struct path_list *raised = &agent->guard->raised_swap_limits;
	size_t left = 0;

	for (size_t i = 0; i < raised->count; i++) {
		char *cgroup = raised->paths[i];
		const char *original = original_of(agent, cgroup);
		int r = original ? attribute_write(cgroup, SWAP_LIMIT_FILE, "%s", original) : 0;

		if (r < 0 && r != -ENOENT && r != -ENODEV) {
			raised->paths[left++] = cgroup;
			continue;
		}
		journal_drop(agent->journal, cgroup, SWAP_LIMIT_FILE);
		free(cgroup);
	}
	raised->count = left;
	if (!left)
		free(TAKE_PTR(raised->paths));
}

static bool is_followed(struct agent *agent, const char *cgroup)
{
	for_each_job(job, agent)
		for_each_followed(followed, job)
			if (streq(followed->cgroup, cgroup))
				return true;
	return false;
}

/* A followed cgroup's entry is for its job's limit. */
void swap_limits_recover(struct agent *agent)
{
	struct path_list *raised = &agent->guard->raised_swap_limits;
	AUTO_PATH_LIST struct path_list cgroups = {};

	journal_list_dirs(agent->journal, SWAP_LIMIT_FILE, &cgroups);
	for (size_t i = 0; i < cgroups.count; i++)
		if (!is_followed(agent, cgroups.paths[i]))
			ARRAY_APPEND(raised->paths, raised->count, xstrdup(cgroups.paths[i]));
	swap_limits_put_back(agent);
}
