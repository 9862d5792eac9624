// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* RAPL limits just above the cap, so that the hardware holds it between readings and after a crash.
 */
#include "agent/events.h"
#include "agent/power_state.h"
#include "apply/rapl_limit.h"
#include "base/units.h"

#define LIMIT_PRECISION 0.01

void power_backstop_open(struct agent *agent)
{
	struct power_backstop *backstop = &agent->power->backstop;

	backstop->packages = rapl_find(SYSFS_ROOT, RAPL_PACKAGES);
	backstop->limits_watts = xcalloc(backstop->packages.count, sizeof(double));
}

void power_backstop_close(struct power_backstop *backstop)
{
	rapl_free(&backstop->packages);
	free(backstop->limits_watts);
}

static bool is_set(const struct power_backstop *backstop)
{
	return backstop->packages.count > 0 && backstop->limits_watts[0] > 0;
}

/* An earlier agent's limits too. */
void power_backstop_clear(struct agent *agent)
{
	struct power_backstop *backstop = &agent->power->backstop;
	struct error error;

	if (is_set(backstop))
		event_record(agent, (struct event){ .type = "power_backstop" },
			     "the RAPL limits are put back as they were");
	for (size_t i = 0; i < backstop->packages.count; i++) {
		backstop->limits_watts[i] = 0;
		if (rapl_limit_clear(agent->journal, backstop->packages.zones[i].dir, &error) < 0)
			event_record(agent, (struct event){ .type = "error" }, "%s", error.text);
	}
}

static int set_limits(struct agent *agent, const double *limits_watts, struct error *error)
{
	struct power_backstop *backstop = &agent->power->backstop;
	bool was_set = is_set(backstop);
	double sum_watts = 0;

	for (size_t i = 0; i < backstop->packages.count; i++) {
		double *held = &backstop->limits_watts[i];

		if (fabs(limits_watts[i] - *held) > LIMIT_PRECISION * *held) {
			int r = rapl_limit_set(agent->journal, backstop->packages.zones[i].dir,
					       limits_watts[i], error);

			if (r < 0)
				return r;
			*held = limits_watts[i];
		}
		sum_watts += *held;
	}
	if (!was_set)
		event_record(agent, (struct event){ .type = "power_backstop" },
			     "RAPL limits of %s in all back up the cap of %s",
			     format_watts(sum_watts).text,
			     format_watts(agent->power->cap_watts).text);
	return 0;
}

void power_backstop_follow(struct agent *agent, uint64_t now)
{
	struct power *power = agent->power;
	struct power_backstop *backstop = &power->backstop;
	size_t count = backstop->packages.count;
	AUTO_FREE double *watts = NULL;
	struct error error;
	double sum_watts;

	if (count == 0 || backstop->given_up || !agent->settings->power.backstop ||
	    rapl_read(&backstop->packages, now, &sum_watts, &error) < 0 || isnan(power->watts))
		return;
	watts = xcalloc(count, sizeof(double));
	for (size_t i = 0; i < count; i++)
		watts[i] = backstop->packages.zones[i].watts;
	/* The estimate, unlike a late meter's reading, is of the same interval as the packages'. */
	power_backstop_limits(
		&power->verdict, power->cap_watts,
		estimator_predict(&power->estimator, &power->estimator.recent[0]).watts, watts,
		count);
	if (set_limits(agent, watts, &error) == 0)
		return;
	backstop->given_up = true;
	power_backstop_clear(agent);
	event_record(agent, (struct event){ .type = "power_backstop" },
		     "the power cap has no RAPL backstop, and works without one: %s", error.text);
}
