// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* RAPL limits just above the cap, which hold it between readings and after a crash. */
#include "agent/enforce/enforce.h"
#include "apply/rapl_limit.h"
#include "base/units.h"

struct backstop {
	struct rapl_zones packages;
	double *limits_watts; /* 0: not set */
	bool given_up; /* for want of limits that can be written */
};

void backstop_open(struct agent *agent)
{
	struct backstop *backstop = agent->backstop = xcalloc(1, sizeof(*backstop));

	backstop->packages = rapl_find(SYSFS_ROOT, RAPL_PACKAGES);
	backstop->limits_watts = xcalloc(backstop->packages.count, sizeof(double));
}

void backstop_close(struct agent *agent)
{
	AUTO_FREE struct backstop *backstop = TAKE_PTR(agent->backstop);

	if (!backstop)
		return;
	rapl_free(&backstop->packages);
	free(backstop->limits_watts);
}

double backstop_watts(const struct agent *agent)
{
	double watts = 0;

	for (size_t i = 0; agent->backstop && i < agent->backstop->packages.count; i++)
		watts += agent->backstop->limits_watts[i];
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
		backstop->limits_watts[i] = 0;
		if (rapl_limit_clear(agent->journal, backstop->packages.zones[i].dir, &error) < 0)
			event_record(agent, (struct event){ .type = "error" }, "%s", error.text);
	}
}

void backstop_follow(struct agent *agent, const struct power_verdict *verdict, double cap_watts,
		     double node_watts)
{
	struct backstop *backstop = agent->backstop;
	size_t count = backstop ? backstop->packages.count : 0;
	bool was_set = backstop_watts(agent) > 0;
	AUTO_FREE double *watts = NULL;
	struct error error;
	double sum_watts;
	int r = 0;

	if (count == 0 || backstop->given_up || !agent->settings->power.backstop ||
	    rapl_read(&backstop->packages, monotonic_ns(), &sum_watts, &error) < 0 ||
	    isnan(node_watts))
		return;
	watts = xcalloc(count, sizeof(double));
	for (size_t i = 0; i < count; i++)
		watts[i] = backstop->packages.zones[i].watts;
	power_backstop_limits(verdict, cap_watts, node_watts, watts, count);
	for (size_t i = 0; r == 0 && i < count; i++)
		r = rapl_limit_follow(agent->journal, backstop->packages.zones[i].dir, watts[i],
				      &backstop->limits_watts[i], &error);
	if (r < 0) {
		backstop->given_up = true;
		backstop_clear(agent);
		event_record(agent, (struct event){ .type = "power_backstop" },
			     "the power cap has no RAPL backstop, and works without one: %s",
			     error.text);
	} else if (!was_set) {
		event_record(agent, (struct event){ .type = "power_backstop" },
			     "RAPL limits of %s in all back up the cap of %s",
			     format_watts(backstop_watts(agent)).text,
			     format_watts(cap_watts).text);
	}
}
