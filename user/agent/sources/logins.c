// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Under systemd, each user's slice is a job, held to the limits of [users]. */

#include "agent/core/work.h"
#include "agent/enforce/isolation.h"
#include "agent/jobs/notices.h"
#include "agent/sources/login.h"
#include "apply/cgroup.h"
#include "base/file.h"
#include "base/units.h"
#include "measure/identity.h"

#define GREETING_ATTEMPTS 15
#define FIRST_PROCESS_DELAY_NS (100 * NS_PER_MS) /* after a slice is made */
#define LOOKUP_PATIENCE_NS (5 * NS_PER_SEC)
#define LOOKUP_RETRY_NS (10 * NS_PER_SEC)

/* At a logout, systemd clears up in the slice a moment after the last session has left it. */
#define LINGER_NS (2 * NS_PER_SEC)

struct lookup {
	struct user_identity identity;
	struct timer *timer;
};

static int look_up(void *data, struct error *error)
{
	identity_look_up(&((struct lookup *)data)->identity);
	return 0;
}

static void free_lookup(void *data)
{
	identity_clear(&((struct lookup *)data)->identity);
	free(data);
}

/* What was known of the user stays when the directory server fails. */
static void on_identified(struct agent *agent, void *owner, void *data, int r,
			  const struct error *error)
{
	struct lookup *lookup = data;
	struct login *login = owner;
	struct user_identity old = login->identity;

	login->identified = true;
	login->lookup_due_ns =
		lookup->identity.group_count ? NO_VALUE : monotonic_ns() + LOOKUP_RETRY_NS;
	if (lookup->identity.group_count || (lookup->identity.name && !old.group_count)) {
		login->identity = lookup->identity;
		lookup->identity = old;
	}
	isolation_note_user(agent, &login->identity);
	timer_set(lookup->timer, 0);
}

static void identify(struct agent *agent, struct logins *logins, struct login *login)
{
	static const struct work_steps steps = { LANE_NAMES, look_up, on_identified, free_lookup };
	struct lookup *lookup = xcalloc(1, sizeof(*lookup));

	*lookup = (struct lookup){ { .uid = login->identity.uid }, logins->timer };
	login->lookup_began_ns = monotonic_ns();
	work_start(agent, &login->lookup, &steps, login, lookup);
}

static uint64_t held_in_slice(const struct login *login)
{
	const struct usage *usage = &login->job->group.usage;

	return subtract_or_zero(known_bytes(usage->anon_bytes), usage->loose_bytes);
}

static void limit_slice(struct agent *agent, struct slice *slice, struct limit_values wanted,
			uint64_t held_bytes)
{
	slice->group.limits.given = wanted;
	slice->group.usage.anon_bytes = held_bytes;
	slice_reconcile(agent, slice);
}

/* On v1 the jobs in a slice must come down before it can. */
static void pass_quota_to_jobs(struct agent *agent, struct job *login, uint64_t quota_us)
{
	if (login->group.limits.given.of[LIMIT_QUOTA] == quota_us)
		return;
	login->group.limits.given.of[LIMIT_QUOTA] = quota_us;
	for_each_job(job, agent)
		if (job->uid == login->uid && job_has_limits(job) && group_is_live(&job->group))
			limits_apply(agent, &job->group);
}

static void limit_user(struct agent *agent, struct logins *logins, struct login *login,
		       uint64_t now)
{
	const struct user_rules *rules = &agent->settings->users;
	const struct limits *in_force = &login->slice.group.limits;
	struct user_limits limits;
	struct limit_values wanted = NO_LIMITS;
	bool was_pending = in_force->pending, changed;

	if (user_rules_limit_anyone(rules)) {
		if (!login->lookup && now >= login->lookup_due_ns)
			identify(agent, logins, login);
		/* After a reload, what was known serves while the directory server is slow. */
		if (!login->identified &&
		    !(login->identity.group_count &&
		      now >= login->lookup_began_ns + LOOKUP_PATIENCE_NS))
			return;
	}
	limits = user_limits_for(rules, &login->identity);
	if (logins_are_enforced(agent))
		wanted = user_slice_limits(
			rules, &limits,
			ceilings_for_request(agent->node, round_up_to_mib(limits.mem_bytes) * MIB),
			agent->node->cgroup_mode == CGROUP_V2);
	if (memcmp(&limits, &login->limits, sizeof(limits)) != 0) {
		login->limits = limits;
		memset(login->quiet_until_ns, 0, sizeof(login->quiet_until_ns));
		group_clear_reason(&login->job->group);
	}
	changed = memcmp(&wanted, &login->configured, sizeof(wanted)) != 0;
	login->configured = wanted;
	if (!slice_is_changed(agent, &login->slice))
		login->greetings_left = GREETING_ATTEMPTS;
	login->quota_cpus = penalties_quota(agent, &logins->penalties, login);
	if (logins_are_enforced(agent))
		wanted.of[LIMIT_QUOTA] = quota_for(login->quota_cpus);
	REPLACE_PTR(login->penalty, penalty_describe(agent, &logins->penalties, login->account));
	pass_quota_to_jobs(agent, login->job, wanted.of[LIMIT_QUOTA]);
	limit_slice(agent, &login->slice, wanted, held_in_slice(login));
	/* After a restart of the agent the journal shows that they have been told. */
	if (in_force->written.of[LIMIT_WEIGHT] != NO_VALUE &&
	    (changed || in_force->pending != was_pending))
		login->greetings_left = GREETING_ATTEMPTS;
	login_show_limits(agent, &login->slice);
	login_give_notices(agent, login, now);
}

static void login_free(struct login *login)
{
	LIST_REMOVE(login, link);
	cron_let_go(login);
	work_abandon(&login->lookup);
	identity_clear(&login->identity);
	slice_clear(&login->slice);
	free(login->penalty);
	free(login);
}

/* Returns whether it is known now, or nothing to know. systemd also makes slices that are empty. */
static bool notice_slice(struct agent *agent, struct logins *logins, const char *cgroup)
{
	const char *digits = basename(cgroup) + strlen("user-");
	struct error error;
	char *rest = NULL;
	uid_t uid = strtoul(digits, &rest, 10);

	/* The job of the last login must be gone from the maps first. */
	if (rest == digits || !streq(rest, ".slice") || job_with_cgroup(agent->jobs, cgroup))
		return true;
	user_name_fetch(agent, uid);
	if (!cgroup_is_populated(cgroup))
		return true;
	if (login_begin(agent, logins, cgroup, uid, &error) == 0) {
		timer_set(logins->timer, monotonic_ns() + FIRST_PROCESS_DELAY_NS);
		return true;
	}
	if (cgroup_is_populated(cgroup))
		agent_warn(agent, "logins", "a user is neither measured nor limited: %s",
			   error.text);
	return false;
}

static void find_slices(struct agent *agent, struct logins *logins)
{
	AUTO_PATH_LIST struct path_list slices = {};
	bool all_seen = true;

	list_matching(logins->everyone.group.cgroup, "user-*.slice", &slices);
	for (size_t i = 0; i < slices.count; i++)
		all_seen &= notice_slice(agent, logins, slices.paths[i]);
	logins->all_seen = all_seen;
}

static bool has_logged_out(struct agent *agent, struct login *login, uint64_t now)
{
	const char *cgroup = login->slice.group.cgroup;
	const struct usage *usage = &login->job->group.usage;
	bool has_cron = false;

	if (usage->has_outside) {
		sample_job_alone(agent, login->job);
		has_cron = usage->loose_processes || login->cron.count;
	}
	if (has_cron || !session_of(login->job)->inode)
		login_follow_slice(agent, login);
	if (has_cron || cgroup_is_populated(cgroup))
		login->empty_since_ns = 0;
	else if (!login->empty_since_ns)
		login->empty_since_ns = now;
	return cgroup_inode(cgroup) != session_of(login->job)->inode ||
		(login->empty_since_ns && now >= login->empty_since_ns + LINGER_NS);
}

/* A kill may be what has ended the session. */
static void log_out(struct agent *agent, struct logins *logins, struct login *login)
{
	struct job *job = TAKE_PTR(login->job);

	cron_let_go(login);
	penalties_log_out(login);
	sample_job(agent, job);
	logins->oom_kills += login_report_kills(agent, job);
	group_clear_out(agent, &job->group, 0);
}

static void on_due(struct agent *agent, void *state)
{
	struct limit_values total = NO_LIMITS;
	uint64_t now = snapshot(agent)->now_ns, total_held = 0;
	struct logins *logins = state;

	timer_set(logins->timer, now + NS_PER_SEC);
	find_slices(agent, logins);
	for (struct login *login = LIST_FIRST(&logins->list), *next; login; login = next) {
		next = LIST_NEXT(login, link);
		if (login->job && user_name_is_known(agent->user_names, login->job->uid))
			login_name_after_user(agent, login->job);
		if (login->job && has_logged_out(agent, login, now))
			log_out(agent, logins, login);
		if (login->job) {
			logins->oom_kills += login_report_kills(agent, login->job);
			total_held += held_in_slice(login);
			limit_user(agent, logins, login, now);
		} else if (!slice_is_changed(agent, &login->slice)) {
			login_free(login);
		} else if (!cgroup_is_populated(login->slice.group.cgroup)) {
			limit_slice(agent, &login->slice, NO_LIMITS, 0);
		}
	}
	if (logins_are_enforced(agent))
		total.of[LIMIT_MEMORY] = agent->settings->users.total_mem_bytes ?: NO_VALUE;
	limit_slice(agent, &logins->everyone, total, total_held);
}

/* Only a shortcut: without it, a new slice is found within the second. */
static int on_found(struct agent *agent, void *state, const char *cgroup, struct error *error)
{
	struct logins *logins = state;

	if (!logins)
		return 0;
	if (cgroup_is_within(logins->everyone.group.cgroup, cgroup))
		return 1;
	if (cgroup_is_within(cgroup, logins->everyone.group.cgroup) &&
	    strrchr(cgroup, '/') == cgroup + strlen(logins->everyone.group.cgroup))
		timer_set(logins->timer,
			  earlier(timer_due_ns(logins->timer),
				  monotonic_ns() + FIRST_PROCESS_DELAY_NS));
	return cron_cgroup_found(agent, logins, cgroup);
}

static void on_loose(struct agent *agent, void *state)
{
	if (state)
		timer_set(((struct logins *)state)->cron_timer, 0);
}

static void on_reload(struct agent *agent, void *state)
{
	struct logins *logins = state;
	struct login *login;

	if (!logins && agent->settings->users.enforce)
		agent_warn(agent, "logins", "[users] is NOT ENFORCED: it needs systemd as PID 1");
	else
		agent_clear_warning(agent, "logins");
	if (!logins)
		return;
	LIST_FOREACH(login, &logins->list, link) {
		login->identified = false;
		login->lookup_due_ns = 0;
	}
	penalties_reload(agent, logins);
	cron_reload(agent, logins);
	timer_set(logins->timer, 0);
}

static void on_tick(struct agent *agent, void *state)
{
	if (state)
		penalties_tick(agent, state);
}

static int open_logins(struct agent *agent, void **ret_state, struct error *error)
{
	AUTO_FREE char *cgroup = xasprintf("%s/user.slice", cgroup_top());
	struct logins *logins;

	if (!agent->node->under_systemd)
		return 0;
	*ret_state = logins = xcalloc(1, sizeof(*logins));
	logins->agent = agent;
	logins->source = &login_source;
	logins->timer = timer_new(agent, on_due, logins);
	if (!agent->options.observe)
		notices_open(agent);
	penalties_open(agent, &logins->penalties);
	slice_init(&logins->everyone, cgroup);
	for_each_job(job, agent)
		if (job->source == &login_source && job->group.cgroup &&
		    !group_is_ending(&job->group))
			login_attach(logins, job);
	cron_open(agent, logins);
	return 0;
}

static void close_logins(void *state)
{
	AUTO_FREE struct logins *logins = state;

	penalties_close(logins->agent, &logins->penalties);
	for (struct login *login = LIST_FIRST(&logins->list), *next; login; login = next) {
		next = LIST_NEXT(login, link);
		login_free(login);
	}
	cron_close(logins);
	slice_clear(&logins->everyone);
	timer_free(logins->timer);
	notices_close(logins->agent);
}

static const char *objection(struct agent *agent, const struct job *job, enum control control)
{
	return "is a user's sessions, whose limits are set under [users] in ballast.conf";
}

const struct job_source login_source = {
	.name = "user",
	.holds_jobs = true,
	.may_lack_cgroup = true,
	.data_size = sizeof(struct session),
	.defaults = &(struct session){ .told_oom_kills = NO_VALUE },
	.fields = (const struct field[]){ { "slice_inode", NULL, FIELD_AMOUNT, IN_SOURCE_DATA,
					    .offset = offsetof(struct session, inode) },
					  { "cron_stopped", NULL, FIELD_FLAG, IN_SOURCE_DATA,
					    .offset = offsetof(struct session, cron_stopped) },
					  { "told_oom_kills", NULL, FIELD_AMOUNT, IN_SOURCE_DATA,
					    .offset = offsetof(struct session, told_oom_kills) },
					  {} },
	.objection = objection,
	.open = open_logins,
	.close = close_logins,
	.reload = on_reload,
	.tick = on_tick,
	.cgroup_found = on_found,
	.process_loose = on_loose,
};
