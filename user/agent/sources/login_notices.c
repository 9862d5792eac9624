// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include "agent/sources/login.h"
#include "apply/cgroup_cpu.h"
#include "base/file.h"
#include "base/units.h"

#define QUIET_NS (600 * NS_PER_SEC)
#define NOTICEABLE_THROTTLING_NS (200 * NS_PER_MS)

/* What the user would be held to less of, or NULL. The caller frees it. */
static char *describe_excess(const struct login *login, enum user_limit kind)
{
	const struct group *group = &login->job->group;
	const struct usage *usage = &group->usage;

	if (kind == USER_MEMORY && usage->anon_peak_bytes != NO_VALUE &&
	    usage->anon_peak_bytes > login->limits.mem_bytes)
		return xasprintf("has held %s", format_size(usage->anon_peak_bytes).text);
	if (kind == USER_CPUS && group->cpu_load * 1000 > (double)login->limits.millicpus)
		return xasprintf("uses %.1f CPUs", group->cpu_load);
	if (kind == USER_TASKS && usage->tasks > login->limits.tasks)
		return xasprintf("has %" PRIu64 " tasks", usage->tasks);
	return NULL;
}

/* How the kernel has held the user back since the last look, or NULL. The caller frees it. */
static char *describe_hit(struct login *login, enum user_limit kind)
{
	struct group *group = &login->job->group;
	uint64_t before = login->counts[kind], *count = &login->counts[kind];
	AUTO_FREE char *pids = cgroup_sibling(group->cgroup, "pids");

	if (kind == USER_MEMORY) {
		*count = group->usage.oom_kills;
		if (*count > before && group_reached_its_ceiling(group))
			return xasprintf("the kernel killed process %" PRIu64 " (%s)",
					 group->usage.oom_pid, group->usage.oom_comm);
	} else if (kind == USER_CPUS) {
		cgroup_read_throttled(group->cgroup, count);
		group->throttled_ns = *count == NO_VALUE ? 0 : *count;
		if (subtract_or_zero(*count, before) > NOTICEABLE_THROTTLING_NS)
			return xstrdup("programs are being slowed");
	} else {
		/* Older kernels count a refusal only where the fork was tried, so also look for a
		 * full slice. */
		attribute_read_field(pids, "pids.events", "max", count);
		if (*count > before || group->usage.tasks >= login->limits.tasks)
			return xstrdup("no more processes or threads can start");
	}
	return NULL;
}

static void check_limit(struct agent *agent, struct login *login, enum user_limit kind,
			bool enforced, uint64_t now)
{
	AUTO_FREE char *limit = describe_user_limit(&login->limits, kind);
	AUTO_FREE char *finding = !limit ? NULL :
		enforced		 ? describe_hit(login, kind) :
					   describe_excess(login, kind);
	struct group *group = &login->job->group;
	AUTO_FREE char *notice = NULL;

	/* Each kill is worth telling; being slowed for an hour is not. */
	if (!finding || (now < login->quiet_until_ns[kind] && !(enforced && kind == USER_MEMORY)))
		return;
	login->quiet_until_ns[kind] = now + QUIET_NS;
	if (!enforced) {
		group_set_reason(group, "would be limited to %s, and %s", limit, finding);
		event_record(agent, (struct event){ .type = "would_limit", .group = group },
			     "%s %s", group->name, group->reason);
		return;
	}
	group_set_reason(group, "has reached the limit of %s: %s", limit, finding);
	event_record(agent, (struct event){ .type = "user_limit", .group = group }, "%s %s",
		     group->name, group->reason);
	notice = xasprintf("you have reached your limit of %s on %s: %s", limit, agent->node->name,
			   finding);
	user_tell(login->job->uid, notice);
}

static void greet(struct agent *agent, struct login *login)
{
	AUTO_FREE char *limits = describe_user_limits(&login->limits);
	AUTO_FREE char *notice =
		xasprintf("%s is shared, so your sessions together are limited to %s",
			  agent->node->name, limits ?: "");

	if (!limits || user_tell(login->job->uid, notice) > 0)
		login->greetings_left = 0;
	else
		login->greetings_left--;
}

void login_give_notices(struct agent *agent, struct login *login, bool enforced, uint64_t now)
{
	if (enforced && login->greetings_left && !login->slice.call)
		greet(agent, login);
	for (enum user_limit kind = 0; kind < USER_LIMITS; kind++)
		check_limit(agent, login, kind, enforced, now);
}
