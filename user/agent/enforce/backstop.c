// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* RAPL limits just above the cap, which hold it between readings and after a crash. */
#include "agent/enforce/enforce.h"
#include "apply/rapl_limit.h"
#include "base/units.h"
#include "measure/meter.h"

struct backstop {
	struct rapl_zones packages;
	struct rapl_limit *limits; /* one for each of those */
	bool given_up; /* for want of limits that can be written */
};

void backstop_open(struct agent *agent)
{
	struct backstop *backstop = agent->backstop = xcalloc(1, sizeof(*backstop));

	backstop->packages = rapl_find(SYSFS_ROOT, RAPL_PACKAGES);
	backstop->limits = xcalloc(backstop->packages.count, sizeof(struct rapl_limit));
}

void backstop_close(struct agent *agent)
{
	AUTO_FREE struct backstop *backstop = TAKE_PTR(agent->backstop);

	if (!backstop)
		return;
	rapl_free(&backstop->packages);
	free(backstop->limits);
}

double backstop_watts(const struct agent *agent)
{
	double watts = 0;

	for (size_t i = 0; agent->backstop && i < agent->backstop->packages.count; i++)
		watts += agent->backstop->limits[i].watts;
	return watts;
}

/* An earlier agent's limits too. */
void backstop_clear(struct agent *agent)
{
	struct backstop *backstop = agent->backstop;
	struct error error;

	if (backstop_watts(agent) > 0)
		event_record(agent, (struct event){ .type = "power_backstop" },
			     "the RAPL limits are put back as they were");
	for (size_t i = 0; backstop && i < backstop->packages.count; i++) {
		backstop->limits[i] = (struct rapl_limit){ 0 };
		if (rapl_limit_clear(agent->journal, backstop->packages.zones[i].dir, &error) < 0)
			event_record(agent, (struct event){ .type = "error" }, "%s", error.text);
	}
}

/* A die that mirrors another has that one's limit too, so it gets no share of its own. */
static int set_limits(struct agent *agent, const struct power_verdict *verdict, double cap_watts,
		      double node_watts, struct error *error)
{
	struct backstop *backstop = agent->backstop;
	const struct rapl_zone *zones = backstop->packages.zones;
	AUTO_FREE double *watts = xcalloc(backstop->packages.count, sizeof(double));
	size_t count = 0;
	int r = 0;

	for (size_t i = 0; i < backstop->packages.count; i++)
		if (!zones[i].is_mirror)
			watts[count++] = zones[i].watts;
	power_backstop_limits(verdict, cap_watts, node_watts, watts, count);
	for (size_t i = 0, next = 0; r == 0 && i < backstop->packages.count; i++)
		if (!zones[i].is_mirror)
			r = rapl_limit_follow(agent->journal, zones[i].dir, watts[next++],
					      &backstop->limits[i], error);
	return r;
}

static void announce(struct agent *agent, double cap_watts)
{
	const char *caveat = NULL;

	for (size_t i = 0; i < agent->backstop->packages.count; i++)
		caveat = caveat ?: agent->backstop->limits[i].caveat;
	event_record(agent, (struct event){ .type = "power_backstop" },
		     "RAPL limits of %s in all back up the cap of %s%s%s",
		     format_watts(backstop_watts(agent)).text, format_watts(cap_watts).text,
		     caveat ? "; " : "", caveat ?: "");
}

void backstop_keep_up(struct agent *agent)
{
	if (agent->backstop && !agent->backstop->given_up && agent->settings->power.backstop)
		rapl_keep_up(&agent->backstop->packages, monotonic_ns());
}

void backstop_follow(struct agent *agent, const struct power_verdict *verdict, double cap_watts,
		     double node_watts)
{
	struct backstop *backstop = agent->backstop;
	size_t count = backstop ? backstop->packages.count : 0;
	bool was_set = backstop_watts(agent) > 0;
	struct error error;
	double sum_watts;

	if (count == 0 || backstop->given_up || !agent->settings->power.backstop ||
	    rapl_read(&backstop->packages, monotonic_ns(), &sum_watts, &error) < 0 ||
	    isnan(node_watts))
		return;
	if (set_limits(agent, verdict, cap_watts, node_watts, &error) < 0) {
		backstop->given_up = true;
		backstop_clear(agent);
		event_record(agent, (struct event){ .type = "power_backstop" },
			     "the power cap has no RAPL backstop, and works without one: %s",
			     error.text);
	} else if (!was_set) {
		announce(agent, cap_watts);
	}
}
