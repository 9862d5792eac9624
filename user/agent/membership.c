// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/membership.h"

#include "agent/events.h"
#include "agent/power_state.h"
#include "base/file.h"
#include "base/json_file.h"
#include "base/paths.h"
#include "base/units.h"
#include "policy/cluster/share.h"
#include "policy/power/unattended.h"

#define HANDOVER_FILE "grant.json" /* in the run directory, so a reboot ends it */
#define HANDOVER_VERSION 1
/* Under a cap of just what the model foresees, the controller's own caution would slow the jobs. */
#define DEMAND_MARGIN 1.1
#define NO_ACCOUNT ((uid_t)-1)

struct membership {
	struct share share; /* with no safe share, the node is no member */
	double cap_watts;
	uid_t account;
	const struct connection *grantor;
	sd_event_source *expiry_timer;
};

bool membership_is_grantor(const struct connection *connection)
{
	return connection->agent->membership &&
		connection->agent->membership->grantor == connection;
}

double membership_cap_watts(const struct agent *agent)
{
	return agent->membership ? agent->membership->cap_watts : 0;
}

static void settle_cap(struct membership *membership)
{
	const struct share *share = &membership->share;
	uint64_t now = monotonic_ns();

	membership->cap_watts = share->safe_watts > 0 ? share_cap(share, now) : 0;
	timer_set(membership->expiry_timer, now < share->expiry_ns ? share->expiry_ns : NO_VALUE);
}

static void follow_share(struct agent *agent, const char *who)
{
	double before_watts = agent->membership->cap_watts;

	settle_cap(agent->membership);
	if (agent->membership->cap_watts != before_watts)
		power_take_cap(agent, who);
}

static void withdraw(struct agent *agent, const char *why)
{
	AUTO_FREE char *who = xasprintf("SafeShare, since %s", why);

	share_withdraw(&agent->membership->share);
	follow_share(agent, who);
}

static int on_expiry(sd_event_source *timer, uint64_t usec, void *agent)
{
	withdraw(agent, "ballast-cluster has not renewed its grant");
	return 0;
}

void membership_lose(const struct connection *connection)
{
	struct membership *membership = connection->agent->membership;

	if (!membership || membership->grantor != connection)
		return;
	membership->grantor = NULL;
	withdraw(connection->agent, "ballast-cluster has gone");
}

void membership_hand_over(const struct agent *agent)
{
	const struct share *share = &agent->membership->share;
	AUTO_JSON json_t *stored = json_pack("{si}", "version", HANDOVER_VERSION);
	AUTO_FREE char *path = run_path(HANDOVER_FILE), *line = NULL;

	if (share->safe_watts == 0 || agent->options.observe)
		return;
	json_put_real(stored, "grant_watts", share->grant_watts);
	json_put_u64(stored, "expiry_ns", share->expiry_ns);
	line = json_line(stored);
	file_replace(path, line, 0644,
		     SURVIVES_CRASH); /* or else the next starts at the safe share */
}

/* Good for one agent only: after it, a lower grant may have been confirmed. */
static void take_over(struct share *share)
{
	AUTO_FREE char *path = run_path(HANDOVER_FILE);
	AUTO_JSON json_t *stored = json_read_file(path);

	if (host.files->unlink(path) < 0 || json_get_int(stored, "version") != HANDOVER_VERSION ||
	    !(json_get_real(stored, "grant_watts") > 0))
		return;
	share->grant_watts = json_get_real(stored, "grant_watts");
	share->expiry_ns =
		earlier(json_get_int(stored, "expiry_ns"), monotonic_ns() + GRANT_LIFE_NS);
}

void membership_open(struct agent *agent)
{
	struct membership *membership = agent->membership = xcalloc(1, sizeof(*membership));

	membership->share = share_at_boot(agent->settings->cluster.safe_watts);
	membership->expiry_timer = timer_new(agent, on_expiry, agent);
	if (!agent->options.observe)
		take_over(&membership->share);
}

void membership_close(struct agent *agent)
{
	AUTO_FREE struct membership *membership = TAKE_PTR(agent->membership);

	if (membership)
		sd_event_source_disable_unref(membership->expiry_timer);
}

void membership_reload(struct agent *agent)
{
	const struct cluster_settings *settings = &agent->settings->cluster;
	struct membership *membership = agent->membership;
	uint64_t uid = 0;

	if (settings->safe_watts > 0)
		host.accounts->find_id(settings->user, false, &uid);
	if (membership->share.safe_watts == 0)
		membership->share = share_at_boot(settings->safe_watts);
	membership->share.safe_watts = settings->safe_watts;
	membership->account = uid ?: NO_ACCOUNT;
	settle_cap(membership);
	if (settings->safe_watts > 0 && membership->account == NO_ACCOUNT)
		agent_warn(agent, "cluster_account",
			   "the node stays at its safe share, since [cluster] User=%s is not an "
			   "unprivileged account; make it with useradd --system, and reload",
			   settings->user);
	else
		agent_clear_warning(agent, "cluster_account");
}

static int check_grantor(struct call *call)
{
	const struct membership *membership = call->agent->membership;

	if (membership->share.safe_watts == 0)
		return error_set(
			&call->error, -ENOENT,
			"the agent is in no cluster; set SafeShare under [cluster], and reload it");
	/* Not root either: a grant that the leader does not know of would break its sum. */
	if (call->uid != membership->account)
		return error_set(&call->error, -EPERM, "only the account %s may set a grant",
				 call->agent->settings->cluster.user);
	if (membership->grantor && membership->grantor != call->connection)
		return error_set(&call->error, -EBUSY,
				 "another ballast-cluster is connected to the agent");
	return 0;
}

static int check_meter(struct call *call)
{
	const struct power *power = call->agent->power;
	const char *scope = meter_scope(power->meter.source);

	if (!scope)
		return error_set(&call->error, -EINVAL, "the node has no power meter: %s",
				 power->meter_trouble.text);
	if (streq(scope, "cpu") && call->agent->settings->power.other_watts == 0)
		return error_set(
			&call->error, -EINVAL,
			"the meter sees only CPUs and memory; set OtherWatts to what the rest of "
			"the node draws, or name a whole-node PowerMeter");
	return 0;
}

static void add_margin(json_t *object, const char *key)
{
	json_put_real(object, key, json_get_real(object, key) * DEMAND_MARGIN);
}

static json_t *report_node(struct agent *agent)
{
	json_t *report = json_object(), *level;
	size_t i;

	json_put_real(report, "cap_watts", agent->membership->cap_watts);
	json_put_real(report, "safe_watts", agent->membership->share.safe_watts);
	json_put_real(report, "watts", agent->power->watts);
	power_put_demand(report, agent, agent->power->own_cap_watts ?: INFINITY);
	add_margin(report, "max_watts");
	json_array_foreach(json_object_get(report, "demand"), i, level)
		add_margin(level, "watts");
	return report;
}

int handle_grant(struct call *call)
{
	struct agent *agent = call->agent;
	struct membership *membership = agent->membership;
	double watts = NAN;
	int r = check_grantor(call)					 ?:
		call_number(call, "watts", 1, SHARE_WATTS_LIMIT, &watts) ?:
									   check_meter(call);

	if (r < 0)
		return r;
	membership->grantor = call->connection;
	if (isnan(watts)) {
		withdraw(agent, "ballast-cluster is out of touch");
	} else {
		share_grant(&membership->share, watts, monotonic_ns());
		follow_share(agent, "the cluster's grant");
	}
	call->result = report_node(agent);
	return 0;
}

static bool limits_hardware(const char *dir, const char *name)
{
	return streq(name, "scaling_max_freq") || strstr(dir, "/powercap/");
}

static bool limits_hardware_or_jobs(const char *dir, const char *name)
{
	return limits_hardware(dir, name) || streq(name, "cpu.max") ||
		skip_prefix(name, "cpu.cfs_");
}

static bool limit_unattended(struct agent *agent)
{
	struct power *power = agent->power;
	AUTO_POWER_VIEW struct power_view view = power_view(agent);
	AUTO_FREE uint64_t *ceilings_khz = xcalloc(view.snapshot.policy_count, sizeof(uint64_t));
	AUTO_FREE struct power_limit *limits = xcalloc(view.snapshot.job_count, sizeof(*limits));
	struct power_plan plan = { ceilings_khz, limits };
	struct power_rules rules = power_rules_of(agent);
	bool by_quota = false;

	power->verdict.planned_watts =
		power_plan_unattended(&power->estimator, &rules, &view.snapshot, &plan);
	power_enforce(agent, &view, &plan);
	power_backstop_follow(agent, monotonic_ns());
	for (size_t i = 0; i < view.snapshot.job_count; i++)
		by_quota |= limits[i].quota_cpus != NO_QUOTA;
	return by_quota;
}

journal_filter *membership_stop(struct agent *agent)
{
	bool by_quota = true;

	if (agent->membership->cap_watts == 0)
		return NULL;
	withdraw(agent, "the agent is stopping");
	if (agent->power->estimator.started)
		by_quota = limit_unattended(agent);
	event_record(agent, (struct event){ .type = "power" },
		     "the limits for a safe share of %s stay in force; ballast restore lifts them",
		     format_watts(agent->membership->cap_watts).text);
	return by_quota ? limits_hardware_or_jobs : limits_hardware;
}
