// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include "agent/enforce/enforce.h"
#include "agent/enforce/isolation.h"
#include "apply/cgroup.h"
#include "apply/cgroup_memory.h"
#include "apply/scope.h"
#include "base/file.h"
#include "base/units.h"

static void warn_of_gaps(struct agent *agent)
{
	const struct memory_rules *rules = &agent->settings->memory;
	uint64_t swap_bytes = agent->node->memory.swap_total_bytes;

	if ((rules->constrain_ram || rules->constrain_swap) && !agent->node->has_memory_controller)
		agent_warn(agent, "ceilings",
			   "memory limits are configured but NOT ENFORCED: the memory controller "
			   "is not available in " CGROUP_ROOT
			   "; boot without cgroup_disable=memory, or unmount its v1 hierarchy");
	else if (swap_bytes && rules->constrain_swap && !agent->node->has_swap_accounting)
		agent_warn(agent, "ceilings",
			   "swap limits are configured but NOT ENFORCED: the kernel does not "
			   "account swap; boot with swapaccount=1");
	else if (swap_bytes && rules->constrain_ram && !rules->constrain_swap)
		agent_warn(agent, "ceilings",
			   "jobs can escape into swap: RAM is constrained but the node's %s of "
			   "swap is not; set ConstrainSwapSpace=yes",
			   format_size(swap_bytes).text);
	else
		agent_clear_warning(agent, "ceilings");
	if (agent->settings->constrain_huge_pages && !cgroup_has_controller(CGROUP_ROOT, "hugetlb"))
		agent_warn(agent, "huge pages",
			   "ConstrainHugePages is NOT ENFORCED: the hugetlb controller is not "
			   "available in " CGROUP_ROOT "; boot without cgroup_disable=hugetlb");
	else
		agent_clear_warning(agent, "huge pages");
}

/* What a manager has written stands, so a new rule need not change any file. */
static void refresh_job(struct agent *agent, struct job *job)
{
	static const enum limit ceilings[] = { LIMIT_MEMORY, LIMIT_HIGH, LIMIT_SWAP };
	struct group *group = &job->group;
	struct limit_values old = group_limits(group), new;

	limits_refresh(agent, job);
	new = group_limits(group);
	for (size_t i = 0; i < ARRAY_SIZE(ceilings); i++) {
		enum limit limit = ceilings[i];

		if (old.of[limit] == new.of[limit] || group->limits.given.of[limit] != NO_VALUE)
			continue;
		event_record(agent,
			     (struct event){ "limit", group, false, limit_file(limit),
					     event_value(old.of[limit]),
					     event_value(new.of[limit]) },
			     "new settings change the ceilings of %s: %s", group_label(group).text,
			     group->limits.basis ?: "none are ours");
		return;
	}
}

void all_jobs_reload(struct agent *agent)
{
	const struct settings *settings = agent->settings;
	bool bounded = agent->node->has_memory_controller &&
		(settings->memory.constrain_ram || settings->memory.constrain_swap);

	sample_memory(agent);
	warn_of_gaps(agent);
	isolation_reload(agent);
	agent->all_jobs->limits.given.of[LIMIT_MEMORY] =
		bounded ? ceilings_ram_cap(&settings->memory, settings->real_mib) : NO_VALUE;
	limits_apply(agent, agent->all_jobs);
	for_each_job(job, agent)
		if (job_has_limits(job))
			refresh_job(agent, job);
}

static int make_common_parent(struct agent *agent, struct error *error)
{
	struct group *parent = agent->all_jobs;

	parent->cgroup = parent->cgroup ?: xasprintf("%s/ballast", cgroup_top());
	cgroup_read_ceiling(parent->cgroup, LIMIT_MEMORY, &parent->limits.written.of[LIMIT_MEMORY]);
	return cgroup_share_controllers(cgroup_top(), error) ?:
		cgroup_create(parent->cgroup, error)	     ?:
		cgroup_share_controllers(parent->cgroup, error);
}

int all_jobs_prepare(struct agent *agent, struct error *error)
{
	struct group *parent = agent->all_jobs;
	int r;

	if (!parent->cgroup || path_exists(parent->cgroup))
		return 0;
	event_record(agent, (struct event){ .type = "repair" },
		     "something else removed %s; making it again", parent->cgroup);
	parent->limits.written = NO_LIMITS;
	limits_forget(parent);
	r = make_common_parent(agent, error);
	limits_apply(agent, parent);
	return r;
}

static uint64_t highest_id_in(const char *parent, const char *prefix)
{
	AUTO_PATH_LIST struct path_list cgroups = {};
	AUTO_FREE char *pattern = xasprintf("%s[1-9]*", prefix);

	list_matching(parent, pattern, &cgroups);
	if (!cgroups.count)
		return 0;
	return strtoull(basename(cgroups.paths[cgroups.count - 1]) + strlen(prefix), NULL, 10);
}

/* Jobs outlive a purge of the state, and a new one with the same id would share their cgroup. */
static uint64_t highest_id_in_use(const struct agent *agent)
{
	AUTO_FREE char *users = xasprintf("%s/user.slice", cgroup_top());
	AUTO_PATH_LIST struct path_list slices = {};
	uint64_t id = 0;

	if (!agent->node->under_systemd)
		return highest_id_in(agent->all_jobs->cgroup, "");
	list_matching(users, "user-*.slice", &slices);
	ARRAY_APPEND(slices.paths, slices.count, scope_system_slice());
	for (size_t i = 0; i < slices.count; i++)
		id = MAX(id, highest_id_in(slices.paths[i], "ballast-"));
	return id;
}

int all_jobs_open(struct agent *agent, struct error *error)
{
	int r = agent->node->under_systemd ? 0 : make_common_parent(agent, error);

	if (r < 0)
		return r;
	if (!agent->jobs->last_id)
		agent->jobs->last_id = highest_id_in_use(agent);
	agent->node->has_memory_controller = cgroup_has_controller(CGROUP_ROOT, "memory");
	agent->node->has_swap_accounting =
		cgroup_accounts_swap(agent->all_jobs->cgroup ?: CGROUP_ROOT "/init.scope");
	return 0;
}
