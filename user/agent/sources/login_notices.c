// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include "agent/jobs/notices.h"
#include "agent/sources/login.h"
#include "apply/cgroup_cpu.h"
#include "base/file.h"
#include "base/units.h"

#define NOTICEABLE_THROTTLING_NS (200 * NS_PER_MS)

/* Kept notices are tried at each look while a terminal is likely to come, and then more rarely. */
#define EAGER_LOOKS 15
#define LOOKS_PER_DELIVERY 5

/* What the user would be held to less of, or NULL. The caller frees it. */
static char *describe_excess(const struct login *login, enum user_limit kind)
{
	const struct group *group = &login->job->group;
	const struct usage *usage = &group->usage;

	if (kind == USER_MEMORY && usage->anon_peak_bytes != NO_VALUE &&
	    usage->anon_peak_bytes > login->limits.mem_bytes)
		return xasprintf("has held %s", format_size(usage->anon_peak_bytes).text);
	if (kind == USER_CPUS && login->quota_cpus > 0 && group->cpu_load > login->quota_cpus)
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

	if (kind == USER_CPUS) {
		cgroup_read_throttled(group->cgroup, count);
		group->throttled_ns = *count == NO_VALUE ? 0 : *count;
		if (subtract_or_zero(*count, before) > NOTICEABLE_THROTTLING_NS)
			return xstrdup("programs are being slowed");
	} else if (kind == USER_TASKS) {
		/* Older kernels count a refusal only where the fork was tried, so also look for a
		 * full slice. */
		attribute_read_field(pids, "pids.events", "max", count);
		if (*count > before ||
		    (!group->usage.loose_processes && group->usage.tasks >= login->limits.tasks))
			return xstrdup("no more processes or threads can start");
	}
	return NULL;
}

static void check_limit(struct agent *agent, struct login *login, enum user_limit kind,
			uint64_t now)
{
	bool enforced = logins_are_enforced(agent);
	AUTO_FREE char *limit = describe_user_limit(&login->limits, kind);
	AUTO_FREE char *finding = limit && enforced ? describe_hit(login, kind) : NULL;
	struct group *group = &login->job->group;
	bool by_cron = enforced && !finding && group->usage.loose_processes &&
		!agent->settings->users.cron;
	AUTO_FREE char *notice = NULL;

	if (limit && (!enforced || by_cron))
		finding = describe_excess(login, kind);
	if (!finding || (kind == USER_CPUS && login->penalty) || now < login->quiet_until_ns[kind])
		return;
	login->quiet_until_ns[kind] = now + NOTICE_QUIET_NS;
	if (!enforced || by_cron) {
		group_set_reason(group, "would be limited to %s%s, and %s", limit,
				 by_cron ? " with their cron jobs, under Cron=yes" : "", finding);
		event_record(agent, (struct event){ .type = "would_limit", .group = group },
			     "%s %s", group->name, group->reason);
		return;
	}
	group_set_reason(group, "has reached the limit of %s: %s", limit, finding);
	event_record(agent, (struct event){ .type = "user_limit", .group = group }, "%s %s",
		     group->name, group->reason);
	notice = xasprintf("you have reached your limit of %s on %s: %s", limit, agent->node->name,
			   finding);
	/* That they were slowed is no news later on. */
	if (kind == USER_CPUS)
		user_tell(login->job->uid, notice);
	else
		user_notify(agent, login->job->uid, notice);
}

static void report_kill(struct agent *agent, struct group *group, bool is_own_limit)
{
	const struct oom_site *site = &group->usage.oom_site;
	struct short_text limit =
		format_size(site->limit_bytes ?: group->limits.ceilings.memory_max);
	AUTO_FREE char *kill = xasprintf("the kernel killed process %" PRIu64 " (%s)",
					 group->usage.oom_pid, group->usage.oom_comm);
	const char *node = agent->node->name;
	AUTO_FREE char *notice = NULL;

	if (is_own_limit) {
		group_set_reason(group, "has reached the limit of %s of memory: %s", limit.text,
				 kill);
		notice = xasprintf("you have reached your limit of %s of memory on %s: %s",
				   limit.text, node, kill);
	} else if (site->limit_bytes && site->levels_out == 1) {
		group_set_reason(group, "was hit by the limit of %s of memory for all users: %s",
				 limit.text, kill);
		notice = xasprintf(
			"all users together have reached the limit of %s of memory on %s: %s",
			limit.text, node, kill);
	} else {
		group_set_reason(group, "was hit when the node ran out of memory: %s", kill);
		notice = xasprintf("%s has run out of memory: %s", node, kill);
	}
	event_record(agent, (struct event){ .type = "user_limit", .group = group }, "%s %s",
		     group->name, group->reason);
	user_notify(agent, group->job->uid, notice);
}

uint64_t login_report_kills(struct agent *agent, struct job *job)
{
	const struct usage *usage = &job->group.usage;
	uint64_t *told = &session_of(job)->told_oom_kills;
	uint64_t kills = subtract_or_zero(known_bytes(usage->oom_kills), *told);
	bool is_own_limit;

	if (!kills)
		return 0;
	*told = usage->oom_kills;
	job_mark_unsaved(job);
	job_wake(job);
	is_own_limit = group_reached_its_ceiling(&job->group);
	/* A limit further in is a job's or a container's, which say so themselves. */
	if (!is_own_limit && (!usage->oom_site.at_ns || usage->oom_site.levels_out < 0))
		return 0;
	if (logins_are_enforced(agent))
		report_kill(agent, &job->group, is_own_limit);
	return kills;
}

static void greet(struct agent *agent, struct login *login)
{
	AUTO_FREE char *limits = describe_user_limits(&login->limits);
	AUTO_FREE char *pending = slice_describe_pending(&login->slice);
	uint64_t burst_ns = agent->settings->users.fair_use.burst_ns;
	AUTO_FREE char *notice =
		xasprintf("%s is shared, so your sessions together are limited to %s",
			  agent->node->name, limits ?: "");

	if (burst_ns && login->limits.millicpus)
		REPLACE_PTR(notice,
			    xasprintf("%s, with bursts of %s at full speed", notice,
				      format_duration(burst_ns).text));
	if (pending)
		REPLACE_PTR(notice, xasprintf("%s. You are %s", notice, pending));
	if (login->penalty)
		REPLACE_PTR(notice, xasprintf("%s. You are %s", notice, login->penalty));
	if (!limits || user_tell(login->job->uid, notice) > 0)
		login->greetings_left = 0;
	else if (--login->greetings_left == 0 && pending)
		user_notify(agent, login->job->uid, notice);
}

void login_give_notices(struct agent *agent, struct login *login, uint64_t now)
{
	if (logins_are_enforced(agent) && login->greetings_left && slice_is_steady(&login->slice))
		greet(agent, login);
	if (login->looks++ < EAGER_LOOKS || login->looks % LOOKS_PER_DELIVERY == 0)
		notices_deliver(agent, login->job->uid);
	for (enum user_limit kind = 0; kind < USER_LIMITS; kind++)
		check_limit(agent, login, kind, now);
	if (login->penalty)
		group_set_reason(&login->job->group, "%s %s",
				 logins_are_enforced(agent) ? "is" : "would be", login->penalty);
}
