// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * If a job's process dies during its launch, systemd removes the scope's cgroup while we make
 * others in it. Its rmdir can then fail, or our mkdir bring the cgroup back, and it never tries
 * again.
 */

#include "agent/enforce/enforce.h"
#include "agent/enforce/unit.h"
#include "apply/cgroup.h"
#include "base/file.h"

/* Removed at once, a cgroup could go before the kernel has told systemd that it is empty. */
#define DELAY_NS NS_PER_SEC

struct stale_scopes {
	struct path_list cgroups;
	struct timer *timer;
};

void stale_scopes_remove(struct agent *agent)
{
	AUTO_FREE struct stale_scopes *stale = TAKE_PTR(agent->stale_scopes);

	if (!stale)
		return;
	for (size_t i = 0; i < stale->cgroups.count; i++)
		if (!cgroup_is_populated(stale->cgroups.paths[i]))
			cgroup_remove(agent->journal, stale->cgroups.paths[i]);
	path_list_free(&stale->cgroups);
	timer_free(stale->timer);
}

static void on_due(struct agent *agent, void *unused)
{
	stale_scopes_remove(agent);
}

void stale_scopes_note(struct agent *agent, const struct job *job)
{
	AUTO_FREE char *scope = unit_cgroup_of(job);
	struct stale_scopes *stale = agent->stale_scopes;

	if (cgroup_is_populated(scope))
		return;
	if (!stale) {
		stale = agent->stale_scopes = xcalloc(1, sizeof(*stale));
		stale->timer = timer_new(agent, on_due, NULL);
	}
	ARRAY_APPEND(stale->cgroups.paths, stale->cgroups.count, xstrdup(scope));
	timer_set(stale->timer, monotonic_ns() + DELAY_NS);
}
