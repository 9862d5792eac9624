// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * cron and at start a user's commands in their own services' cgroups. Under Cron=yes each is
 * stopped until it is in its user's slice, since memory that it took before would stay outside.
 */

#include <signal.h>

#include "agent/sample/following.h"
#include "agent/sources/login.h"
#include "apply/cgroup.h"
#include "apply/systemd.h"
#include "base/process.h"

#define SCOPE_PREFIX "ballast-cron-"
#define NOBODY 65534 /* whom the system's own tables run things as */

#define POLL_NS (10 * NS_PER_MS)
#define LIMITS_PATIENCE_NS (5 * NS_PER_SEC) /* for the name service and the slice's limits */
#define STOP_PATIENCE_NS (15 * NS_PER_SEC) /* for that and the move */
#define RETRY_NS (30 * NS_PER_SEC)

static const char *const services[] = { "cron.service", "crond.service", "cronie.service",
					"atd.service" };

static void watch_services(struct agent *agent, struct logins *logins)
{
	struct error error;

	for (size_t i = 0; i < logins->cron_services.count; i++) {
		int r = host.probes->watch_cron(agent->probes, logins->cron_services.paths[i],
						agent->settings->users.min_uid, &error);

		if (r < 0 && r != -ENOENT)
			agent_warn(agent, "cron", "cron jobs are not measured: %s", error.text);
	}
}

/* A service that is restarted has another cgroup. */
void cron_reload(struct agent *agent, struct logins *logins)
{
	struct error error;

	agent_clear_warning(agent, "cron");
	host.probes->watch_cron(agent->probes, NULL, 0, &error);
	watch_services(agent, logins);
	timer_set(logins->cron_timer, 0);
}

int cron_cgroup_found(struct agent *agent, struct logins *logins, const char *cgroup)
{
	for (size_t i = 0; i < logins->cron_services.count; i++) {
		if (streq(cgroup, logins->cron_services.paths[i]))
			cron_reload(agent, logins);
		else if (cgroup_is_within(logins->cron_services.paths[i], cgroup))
			return 1;
	}
	return 0;
}

void cron_let_go(struct login *login)
{
	struct cron_move *move = &login->cron;

	host.systemd->abandon(&move->call);
	for (size_t i = 0; i < move->count; i++) {
		process_signal(move->pidfds[i], SIGCONT);
		close(move->pidfds[i]);
	}
	if (move->count && login->job) {
		session_of(login->job)->cron_stopped = false;
		job_mark_unsaved(login->job);
	}
	free(TAKE_PTR(move->pidfds));
	move->count = 0;
}

static bool is_in_login(const struct loose *process, const void *login)
{
	return process->from_cron &&
		loose_is_of(process, &((const struct login *)login)->job->group);
}

static bool is_stopped_by_us(const struct cron_move *move, pid_t pid)
{
	for (size_t i = 0; i < move->count; i++)
		if (process_pid(move->pidfds[i]) == pid)
			return true;
	return false;
}

/* Returns whether it has found any more. A large job goes in several moves. */
static bool stop_new_processes(struct agent *agent, struct login *login)
{
	struct cron_move *move = &login->cron;
	AUTO_FREE int *pidfds = NULL;
	size_t count = loose_open(agent, is_in_login, login, &pidfds), before = move->count;

	if (before == 0 && count > 0) {
		move->began_ns = monotonic_ns();
		session_of(login->job)->cron_stopped = true;
		store_save(agent, login->job);
	}
	for (size_t i = 0; i < count; i++) {
		if (move->count < SCOPE_PIDS_LIMIT &&
		    !is_stopped_by_us(move, process_pid(pidfds[i])) &&
		    process_signal(pidfds[i], SIGSTOP) == 0)
			ARRAY_APPEND(move->pidfds, move->count, pidfds[i]);
		else
			close(pidfds[i]);
	}
	return move->count > before;
}

static void give_up(struct agent *agent, struct login *login, const char *why)
{
	agent_warn(agent, "cron", "[users] Cron=yes is NOT ENFORCED: %s", why);
	login->cron.retry_ns = monotonic_ns() + RETRY_NS;
	cron_let_go(login);
}

static void on_moved(void *context, void *owner, const struct systemd_request *request, int r,
		     const struct error *error)
{
	struct agent *agent = context;
	struct login *login = owner;

	agent->notify->process_loose(agent);
	/* One that was just exiting fails the move of the rest, which is made again. */
	if (r < 0 && r != -ESRCH) {
		give_up(agent, login, error->text);
		return;
	}
	agent_clear_warning(agent, "cron");
	login_follow_slice(agent, login);
	if (r == 0)
		event_record(
			agent, (struct event){ .type = "cron", .group = &login->job->group },
			"what cron or at has started for %s is moved to %s, by [users] Cron=yes",
			login->job->group.name, request->unit);
	cron_let_go(login);
}

static void start_move(struct agent *agent, struct login *login)
{
	struct systemd_request request = { .kind = SYSTEMD_START_SCOPE,
					   .description = "a cron or at job" };
	struct cron_move *move = &login->cron;
	size_t count = 0;

	for (size_t i = 0; i < move->count; i++) {
		if (process_has_exited(move->pidfds[i]))
			continue;
		*(count ? &request.more_pids[count - 1] : &request.pid) =
			process_pid(move->pidfds[i]);
		count++;
	}
	if (count == 0) {
		cron_let_go(login);
		return;
	}
	snprintf(request.unit, sizeof(request.unit), SCOPE_PREFIX "%d-%" PRIu64 ".scope",
		 request.pid, (uint64_t)(move->began_ns / NS_PER_MS));
	snprintf(request.slice, sizeof(request.slice), "%s", login->slice.group.name);
	snprintf(request.cgroup, sizeof(request.cgroup), "%s/%s", login->slice.group.cgroup,
		 request.unit);
	host.systemd->call(agent->systemd, &move->call, &request, on_moved, login);
}

static bool should_move(const struct agent *agent, const struct login *login)
{
	const struct user_rules *rules = &agent->settings->users;

	return rules->cron && agent->systemd && (rules->enforce || !rules->gpus) &&
		!login->limits.exempt;
}

/* Every user with limits has a weight. */
static bool has_its_limits(const struct agent *agent, const struct login *login)
{
	return !agent->settings->users.enforce ||
		(login->identified && !login->slice.call &&
		 login->slice.group.limits.written.of[LIMIT_WEIGHT] != NO_VALUE);
}

/* Returns when to go on. */
static uint64_t move_in(struct agent *agent, struct login *login, bool has_loose)
{
	struct cron_move *move = &login->cron;
	uint64_t now = monotonic_ns();
	bool found_more;

	if (move->call && now >= move->began_ns + STOP_PATIENCE_NS)
		give_up(agent, login, "systemd does not answer");
	if (move->call)
		return move->began_ns + STOP_PATIENCE_NS;
	if (!should_move(agent, login) || !has_loose) {
		cron_let_go(login);
		return NO_VALUE;
	}
	if (now < move->retry_ns)
		return move->retry_ns;
	found_more = stop_new_processes(agent, login);
	if (now >= move->began_ns + LIMITS_PATIENCE_NS ||
	    (!found_more && has_its_limits(agent, login)))
		start_move(agent, login);
	return now + POLL_NS;
}

/* Returns whether any has yet to be counted. */
static bool claim_new_users(struct agent *agent, struct logins *logins)
{
	AUTO_LOOSE struct loose_list loose = sample_loose(agent);
	bool claimed = false, waiting = false;

	for (size_t i = 0; i < loose.count; i++) {
		const struct loose *process = &loose.list[i];
		struct login *login;

		if (process->group.job || process->uid == NOBODY)
			continue;
		login = login_for_cron(agent, logins, process->uid);
		if (login &&
		    host.probes->take_cron(agent->probes, group_id(&login->job->group),
					   process->uid) == 0)
			claimed = true;
		else
			waiting = true;
	}
	if (claimed)
		watch_services(agent, logins);
	return waiting;
}

static void on_due(struct agent *agent, void *state)
{
	struct logins *logins = state;
	uint64_t next_ns = claim_new_users(agent, logins) ? monotonic_ns() + NS_PER_SEC : NO_VALUE;
	AUTO_LOOSE struct loose_list loose = sample_loose(agent);
	struct login *login;

	LIST_FOREACH(login, &logins->list, link) {
		bool has_loose = false;

		if (!login->job)
			continue;
		for (size_t i = 0; i < loose.count; i++)
			has_loose |= is_in_login(&loose.list[i], login);
		login->job->group.usage.has_outside |= has_loose;
		next_ns = earlier(next_ns, move_in(agent, login, has_loose));
	}
	timer_set(logins->cron_timer, next_ns);
}

/* The last agent has died with some stopped, before their move or after it. */
static void continue_stopped(struct agent *agent, struct login *login)
{
	AUTO_PATH_LIST struct path_list scopes = {};

	login->cron.count = loose_open(agent, is_in_login, login, &login->cron.pidfds);
	cron_let_go(login);
	list_matching(login->slice.group.cgroup, SCOPE_PREFIX "*.scope", &scopes);
	for (size_t i = 0; i < scopes.count; i++)
		cgroup_signal(scopes.paths[i], SIGCONT);
	session_of(login->job)->cron_stopped = false;
}

void cron_open(struct agent *agent, struct logins *logins)
{
	struct path_list *list = &logins->cron_services;
	struct login *login;

	for (size_t i = 0; i < ARRAY_SIZE(services); i++)
		ARRAY_APPEND(list->paths, list->count,
			     xasprintf("%s/system.slice/%s", cgroup_top(), services[i]));
	logins->cron_timer = timer_new(agent, on_due, logins);
	LIST_FOREACH(login, &logins->list, link)
		if (session_of(login->job)->cron_stopped)
			continue_stopped(agent, login);
}

void cron_close(struct logins *logins)
{
	path_list_free(&logins->cron_services);
	timer_free(logins->cron_timer);
}
