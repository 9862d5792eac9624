// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The request by which ballast-cluster gives the node its share. */

#include "agent/api/handlers.h"

/* Under a cap of just what the model foresees, the controller's own caution would slow the jobs. */
#define DEMAND_MARGIN 1.1

static int check_grantor(struct call *call)
{
	const struct cluster *cluster = call->agent->cluster;

	if (cluster->share.safe_watts == 0)
		return error_set(
			&call->error, -ENOENT,
			"the agent is in no cluster; set SafeShare under [cluster], and reload it");
	/* Not root either: a grant that the leader does not know of would break its sum. */
	if (!cluster->account || call->uid != cluster->account)
		return error_set(&call->error, -EPERM, "only the account %s may set a grant",
				 call->agent->settings->cluster.user);
	if (cluster->grantor && cluster->grantor != call->connection)
		return error_set(&call->error, -EBUSY,
				 "another ballast-cluster is connected to the agent");
	return 0;
}

static int check_meter(struct call *call)
{
	const struct power_meters *meters = &call->agent->power->meters;
	const char *scope = power_meter_scope(meters);

	if (!scope)
		return error_set(&call->error, -EINVAL, "the node has no power meter: %s",
				 power_meter_trouble(meters).text);
	if (power_meter_has_stand_in(meters) && !meters->panel.choice.covers)
		return error_set(&call->error, -EINVAL, "the node's watts are unknown: %s",
				 power_meter_note(meters).text);
	if (power_misses_gpus(call->agent->power))
		return error_set(&call->error, -EINVAL, "the GPUs' watts are unknown: %s",
				 call->agent->node->gpus.trouble ?: "they have not been read");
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

	json_put_real(report, "cap_watts", agent->cluster->cap_watts);
	json_put_real(report, "safe_watts", agent->cluster->share.safe_watts);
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
	struct cluster *cluster = agent->cluster;
	double watts = NAN;
	int r = check_grantor(call)					 ?:
		call_number(call, "watts", 1, SHARE_WATTS_LIMIT, &watts) ?:
									   check_meter(call);

	if (r < 0)
		return r;
	cluster->grantor = call->connection;
	if (isnan(watts))
		cluster_withdraw(agent, "ballast-cluster is out of touch");
	else
		cluster_grant(agent, watts);
	call->result = report_node(agent);
	return 0;
}
