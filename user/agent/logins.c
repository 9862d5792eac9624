// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/logins.h"

#include <sys/inotify.h>
#include <sys/stat.h>

#include "agent/lifecycle.h"
#include "agent/limits.h"
#include "agent/login.h"
#include "agent/user_names.h"
#include "agent/watch.h"
#include "agent/work.h"
#include "base/file.h"
#include "base/units.h"
#include "measure/identity.h"

#define GREETING_ATTEMPTS 15
#define FIRST_PROCESS_DELAY_NS (100 * NS_PER_MS) /* after a slice is made */

struct logins {
	struct agent *agent;
	LIST_HEAD(, login) list;
	struct slice_keeper everyone; /* user.slice */
	sd_event_source *timer, *arrivals;
};

static bool is_enforcing(const struct agent *agent)
{
	return agent->settings->users.enforce && !agent->options.observe;
}

static int look_up(void *identity, struct error *error)
{
	identity_look_up(identity);
	return 0;
}

static void free_identity(void *identity)
{
	identity_clear(identity);
	free(identity);
}

static void on_identified(void *owner, void *data, int r, const struct error *error)
{
	struct user_identity *identity = data;
	struct login *login = owner;

	identity_clear(&login->identity);
	login->identity = *identity;
	login->identified = true;
	*identity = (struct user_identity){};
	timer_set(login->keeper.agent->logins->timer, 0);
}

static void identify(struct login *login)
{
	static const struct work_steps steps = { look_up, on_identified, free_identity };
	struct user_identity *identity = xcalloc(1, sizeof(*identity));

	identity->uid = login->identity.uid;
	work_start(login->keeper.agent, &login->lookup, &steps, login, identity);
}

static struct slice_limits slice_limits_of(const struct agent *agent,
					   const struct user_limits *limits)
{
	struct ceilings ceilings = limits->mem_bytes ?
		limits_for_request(agent, round_up_to_mib(limits->mem_bytes) * MIB) :
		NO_CEILINGS;

	if (limits->exempt || !is_enforcing(agent))
		return NO_SLICE_LIMITS;
	return (struct slice_limits){ {
		[SLICE_MEMORY] = ceilings.memory_max,
		/* systemd has no swap limit for v1. */
		[SLICE_SWAP] = agent->cgroup_mode == CGROUP_V2 ? ceilings.swap_max : NO_VALUE,
		[SLICE_QUOTA] = cgroup_quota_for((double)limits->millicpus / 1000),
		[SLICE_WEIGHT] = agent->settings->users.cpu_weight,
		[SLICE_TASKS] = limits->tasks ?: NO_VALUE,
	} };
}

static void show_in_record(struct login *login, const struct slice_limits *wanted)
{
	AUTO_FREE char *description = describe_user_limits(&login->limits);
	struct group *group = &login->job->group;

	group->limits.ceilings.memory_max = wanted->of[SLICE_MEMORY];
	group->limits.ceilings.swap_max = wanted->of[SLICE_SWAP];
	group->limits.written.memory_max = login->keeper.applied.of[SLICE_MEMORY];
	group->limits.pending = login->keeper.memory_pending;
	free(group->limits.basis);
	group->limits.basis =
		xasprintf("%s by [users]%s",
			  description		       ?:
				  login->limits.exempt ? "exempt" :
							 "none",
			  description && !is_enforcing(login->job->agent) ? ", not enforced" : "");
}

static uint64_t held_bytes(const struct job *job)
{
	return job ? known_bytes(job->group.usage.anon_bytes) : 0;
}

static void attend_user(struct login *login, uint64_t now)
{
	struct agent *agent = login->keeper.agent;
	const struct user_rules *rules = &agent->settings->users;
	struct user_limits limits;
	struct slice_limits wanted;

	if (!login->identified && user_rules_limit_anyone(rules)) {
		if (!login->lookup)
			identify(login);
		return;
	}
	limits = user_limits_for(rules, &login->identity);
	wanted = slice_limits_of(agent, &limits);
	if (memcmp(&limits, &login->limits, sizeof(limits)) != 0) {
		login->limits = limits;
		memset(login->quiet_until_ns, 0, sizeof(login->quiet_until_ns));
		group_clear_reason(&login->job->group);
	}
	/* After a restart of the agent the journal shows that they have been told. */
	if (!slice_keeper_is_busy(&login->keeper) ||
	    (login->keeper.applied.of[SLICE_WEIGHT] != NO_VALUE && !login->keeper.memory_pending &&
	     memcmp(&wanted, &login->keeper.wanted, sizeof(wanted)) != 0))
		login->greetings_left = GREETING_ATTEMPTS;
	slice_keep(&login->keeper, wanted, held_bytes(login->job));
	show_in_record(login, &wanted);
	login_give_notices(login, is_enforcing(agent), now);
}

static struct login *login_for(struct logins *logins, uid_t uid, const char *cgroup)
{
	struct login *login;

	LIST_FOREACH(login, &logins->list, link)
		if (login->identity.uid == uid)
			return login;
	login = xcalloc(1, sizeof(*login));
	login->identity.uid = uid;
	slice_keeper_init(&login->keeper, logins->agent, cgroup);
	LIST_INSERT_HEAD(&logins->list, login, link);
	return login;
}

static void login_free(struct login *login)
{
	LIST_REMOVE(login, link);
	work_abandon(&login->lookup);
	identity_clear(&login->identity);
	slice_keeper_clear(&login->keeper);
	free(login);
}

/* 0 for a slice with no process: systemd makes its cgroup whenever a limit is set or put back. */
static ino_t inode_of(const char *cgroup)
{
	struct stat status;

	return cgroup_is_populated(cgroup) && host.files->stat(cgroup, &status) == 0 ?
		status.st_ino :
		0;
}

static void log_in(struct login *login, struct job *job)
{
	login->job = job;
	login->keeper.job = job->id;
	login->inode = inode_of(job->group.cgroup);
	for (enum limit_kind kind = 0; kind < LIMIT_KINDS; kind++)
		login->counts[kind] = NO_VALUE;
	login->counts[LIMIT_MEMORY] = job->group.usage.oom_kills;
}

static void notice_slice(struct logins *logins, const char *name)
{
	const char *digits = skip_prefix(name, "user-");
	struct agent *agent = logins->agent;
	AUTO_FREE char *cgroup = NULL;
	struct job *job = NULL;
	struct error error;
	char *rest = NULL;
	uid_t uid = digits ? strtoul(digits, &rest, 10) : 0;

	if (!digits || rest == digits || !streq(rest, ".slice"))
		return;
	cgroup = xasprintf("%s/%s", logins->everyone.cgroup, name);
	/* The job of the last login must be gone from the maps first. */
	if (job_with_cgroup(agent, cgroup) || !inode_of(cgroup))
		return;
	if (watch_cgroup(agent, SOURCE_USER, cgroup, uid, user_name(agent->user_names, uid), &job,
			 &error) == 0)
		log_in(login_for(logins, uid, cgroup), job);
	else if (inode_of(cgroup))
		agent_warn(agent, "logins", "a user is neither measured nor limited: %s",
			   error.text);
}

static void find_slices(struct logins *logins)
{
	AUTO_PATH_LIST struct path_list slices = {};

	list_subdirectories(logins->everyone.cgroup, &slices);
	for (size_t i = 0; i < slices.count; i++)
		notice_slice(logins, basename(slices.paths[i]));
}

static int on_arrival(sd_event_source *source, const struct inotify_event *event, void *context)
{
	struct logins *logins = context;

	timer_set(logins->timer, monotonic_ns() + FIRST_PROCESS_DELAY_NS);
	return 0;
}

static int attend_all(sd_event_source *timer, uint64_t usec, void *context)
{
	struct logins *logins = context;
	struct agent *agent = logins->agent;
	struct slice_limits total = NO_SLICE_LIMITS;
	uint64_t now = monotonic_ns(), total_held = 0;

	/* Only a shortcut: without it, a new slice is found within the second. */
	if (!logins->arrivals && path_exists(logins->everyone.cgroup))
		host.loop->watch(agent->loop, &logins->arrivals, logins->everyone.cgroup, IN_CREATE,
				 on_arrival, logins);
	find_slices(logins);
	for (struct login *login = LIST_FIRST(&logins->list), *next; login; login = next) {
		next = LIST_NEXT(login, link);
		if (login->job && (!login->inode || inode_of(login->keeper.cgroup) != login->inode))
			job_complete(TAKE_PTR(login->job));
		total_held += held_bytes(login->job);
		if (login->job)
			attend_user(login, now);
		else if (!slice_keeper_is_busy(&login->keeper))
			login_free(login);
		else if (!inode_of(login->keeper.cgroup))
			slice_keep(&login->keeper, NO_SLICE_LIMITS, 0);
	}
	if (is_enforcing(agent))
		total.of[SLICE_MEMORY] = agent->settings->users.total_mem_bytes ?: NO_VALUE;
	slice_keep(&logins->everyone, total, total_held);
	timer_set(timer, now + NS_PER_SEC);
	return 0;
}

void logins_reload(struct agent *agent)
{
	struct login *login;

	if (!agent->logins && agent->settings->users.enforce)
		agent_warn(agent, "logins", "[users] is NOT ENFORCED: it needs systemd as PID 1");
	else
		agent_clear_warning(agent, "logins");
	if (!agent->logins)
		return;
	LIST_FOREACH(login, &agent->logins->list, link)
		login->identified = false;
	timer_set(agent->logins->timer, 0);
}

void logins_open(struct agent *agent)
{
	AUTO_FREE char *cgroup = xasprintf("%s/user.slice", cgroup_top());
	struct logins *logins;

	if (!agent->under_systemd)
		return;
	logins = agent->logins = xcalloc(1, sizeof(*logins));
	logins->agent = agent;
	logins->timer = timer_new(agent, attend_all, logins);
	slice_keeper_init(&logins->everyone, agent, cgroup);
	for_each_job(job, agent)
		if (job->source == SOURCE_USER && job->group.cgroup &&
		    !group_is_ending(&job->group))
			log_in(login_for(logins, job->uid, job->group.cgroup), job);
}

void logins_close(struct logins *logins)
{
	if (!logins)
		return;
	for (struct login *login = LIST_FIRST(&logins->list), *next; login; login = next) {
		next = LIST_NEXT(login, link);
		login_free(login);
	}
	slice_keeper_clear(&logins->everyone);
	sd_event_source_disable_unref(logins->timer);
	sd_event_source_disable_unref(logins->arrivals);
	free(logins);
}
