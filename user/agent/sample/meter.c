// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The node's watts. */

#include <math.h>

#include "agent/core/work.h"
#include "agent/sample/sample.h"

struct reading {
	struct meter meter;
	uint64_t max_age_ns;
	double watts;
	void (*done)(struct agent *agent, double watts);
};

double sample_meter_now(struct agent *agent)
{
	struct node_snapshot *node = agent->node;
	double watts = NAN;

	if (node->meter.source != METER_MODEL)
		meter_read(&node->meter, agent->settings->power.meter_timeout_ns, &watts,
			   &node->meter_trouble);
	return watts;
}

static int read_gauge(void *data, struct error *error)
{
	struct reading *reading = data;

	return meter_read(&reading->meter, reading->max_age_ns, &reading->watts, error);
}

static void on_read(struct agent *agent, void *owner, void *data, int r, const struct error *error)
{
	const struct reading *reading = data;

	if (r < 0)
		agent->node->meter_trouble = *error;
	reading->done(agent, reading->watts);
}

static void free_reading(void *data)
{
	meter_close(&((struct reading *)data)->meter);
	free(data);
}

void sample_meter(struct agent *agent, void (*done)(struct agent *agent, double watts))
{
	static const struct work_steps steps = { LANE_OTHER, read_gauge, on_read, free_reading };
	const struct meter *meter = &agent->node->meter;
	struct reading *reading;

	if (meter->files.count == 0) {
		done(agent, sample_meter_now(agent));
		return;
	}
	reading = xmalloc(sizeof(*reading));
	*reading = (struct reading){ meter_copy(meter), agent->settings->power.meter_timeout_ns,
				     NAN, done };
	work_start(agent, &agent->meter_reading, &steps, NULL, reading);
}
