// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/loop/cluster.h"

#include "agent/loop/loop.h"
#include "apply/gpu_control.h"
#include "base/json_file.h"
#include "base/paths.h"
#include "base/units.h"

#define HANDOVER_FILE "grant.json" /* in the run directory, so a reboot ends it */
#define HANDOVER_VERSION 1

static void update_cap(struct cluster *cluster)
{
	const struct share *share = &cluster->share;
	uint64_t now = monotonic_ns();

	cluster->cap_watts = share->safe_watts > 0 ? share_cap(share, now) : 0;
	timer_set(cluster->expiry, now < share->expiry_ns ? share->expiry_ns : NO_VALUE);
}

static void follow_share(struct agent *agent, const char *who)
{
	double before_watts = agent->cluster->cap_watts;

	update_cap(agent->cluster);
	if (agent->cluster->cap_watts != before_watts)
		power_take_cap(agent, agent->cluster->cap_watts, who);
}

void cluster_withdraw(struct agent *agent, const char *why)
{
	AUTO_FREE char *who = xasprintf("SafeShare, since %s", why);

	share_withdraw(&agent->cluster->share);
	follow_share(agent, who);
}

void cluster_grant(struct agent *agent, double watts)
{
	share_grant(&agent->cluster->share, watts, monotonic_ns());
	follow_share(agent, "the cluster's grant");
}

static void on_expiry(struct agent *agent, void *unused)
{
	cluster_withdraw(agent, "ballast-cluster has not renewed its grant");
}

void cluster_hand_over(const struct agent *agent)
{
	const struct share *share = &agent->cluster->share;
	AUTO_JSON json_t *stored = json_pack("{si}", "version", HANDOVER_VERSION);
	AUTO_FREE char *path = run_path(HANDOVER_FILE);

	if (share->safe_watts == 0 || agent->options.observe)
		return;
	json_put_real(stored, "grant_watts", share->grant_watts);
	json_put_u64(stored, "expiry_ns", share->expiry_ns);
	/* If this fails, the next starts at the safe share. */
	json_write_file(path, stored, 0644, SURVIVES_CRASH);
}

/* Good for one agent only: after it, a lower grant may have been confirmed. */
static void take_over(struct share *share)
{
	AUTO_FREE char *path = run_path(HANDOVER_FILE);
	AUTO_JSON json_t *stored = json_read_versioned(path, HANDOVER_VERSION);

	if (host.files->unlink(path) < 0 || !(json_get_real(stored, "grant_watts") > 0))
		return;
	share->grant_watts = json_get_real(stored, "grant_watts");
	share->expiry_ns =
		earlier(json_get_int(stored, "expiry_ns"), monotonic_ns() + GRANT_LIFE_NS);
}

void cluster_open(struct agent *agent)
{
	struct cluster *cluster = agent->cluster = xcalloc(1, sizeof(*cluster));

	cluster->share = share_at_boot(agent->settings->cluster.safe_watts);
	cluster->expiry = timer_new(agent, on_expiry, NULL);
	if (!agent->options.observe)
		take_over(&cluster->share);
}

void cluster_close(struct agent *agent)
{
	AUTO_FREE struct cluster *cluster = TAKE_PTR(agent->cluster);

	if (cluster)
		timer_free(cluster->expiry);
}

void cluster_reload(struct agent *agent, uint64_t account)
{
	const struct cluster_settings *settings = &agent->settings->cluster;
	struct cluster *cluster = agent->cluster;

	if (cluster->share.safe_watts == 0)
		cluster->share = share_at_boot(settings->safe_watts);
	cluster->share.safe_watts = settings->safe_watts;
	cluster->account = account;
	update_cap(cluster);
	if (settings->safe_watts > 0 && !account)
		agent_warn(agent, "cluster_account",
			   "the node stays at its safe share, since [cluster] User=%s is not an "
			   "unprivileged account; make it with useradd --system, and reload",
			   settings->user);
	else
		agent_clear_warning(agent, "cluster_account");
}

static bool limits_hardware(const char *dir, const char *name)
{
	return streq(name, "scaling_max_freq") || strstr(dir, "/powercap/") ||
		streq(name, JOURNAL_GPU_LIMIT);
}

static bool limits_hardware_or_jobs(const char *dir, const char *name)
{
	return limits_hardware(dir, name) || streq(name, "cpu.max") ||
		skip_prefix(name, "cpu.cfs_");
}

journal_filter *cluster_stop(struct agent *agent)
{
	bool by_quota;

	if (agent->cluster->cap_watts == 0)
		return NULL;
	cluster_withdraw(agent, "the agent is stopping");
	by_quota = power_leave_unattended(agent);
	event_record(agent, (struct event){ .type = "power" },
		     "the limits for a safe share of %s stay in force; ballast restore lifts them",
		     format_watts(agent->cluster->cap_watts).text);
	return by_quota ? limits_hardware_or_jobs : limits_hardware;
}
