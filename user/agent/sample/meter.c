// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The node's watts. */

#include <math.h>

#include "agent/core/work.h"
#include "agent/sample/sample.h"

struct reading {
	enum meter_source source;
	uint64_t max_age_ns;
	double watts;
	void (*done)(struct agent *agent, double watts);
	char path[];
};

double sample_meter_now(struct agent *agent)
{
	struct node_snapshot *node = agent->node;
	double watts = NAN;

	if (node->meter.source == METER_RAPL)
		rapl_read(&node->meter.rapl, monotonic_ns(), &watts, &node->meter_trouble);
	else if (node->meter.path)
		meter_read_gauge(node->meter.source, node->meter.path,
				 agent->settings->power.meter_timeout_ns, &watts,
				 &node->meter_trouble);
	return watts;
}

static int read_gauge(void *data, struct error *error)
{
	struct reading *reading = data;

	return meter_read_gauge(reading->source, reading->path, reading->max_age_ns,
				&reading->watts, error);
}

static void on_read(struct agent *agent, void *owner, void *data, int r, const struct error *error)
{
	const struct reading *reading = data;

	if (r < 0)
		agent->node->meter_trouble = *error;
	reading->done(agent, reading->watts);
}

void sample_meter(struct agent *agent, void (*done)(struct agent *agent, double watts))
{
	static const struct work_steps steps = { LANE_OTHER, read_gauge, on_read, free };
	const struct meter *meter = &agent->node->meter;
	struct reading *reading;

	if (!meter->path) {
		done(agent, sample_meter_now(agent));
		return;
	}
	reading = work_data_new(struct reading, meter->path, meter->source,
				agent->settings->power.meter_timeout_ns, NAN, done);
	work_start(agent, &agent->meter_reading, &steps, NULL, reading);
}
