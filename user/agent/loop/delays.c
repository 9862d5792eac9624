// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/loop/delays.h"

#include "agent/control/delays.h"
#include "agent/sample/delays.h"
#include "agent/sample/sample.h"

static void count_all(struct agent *agent, enum count_occasion occasion)
{
	const struct node_snapshot *node = snapshot(agent);

	for_each_busy_job(job, agent)
		if (group_is_active(&job->group))
			sample_delays(agent, job, occasion == COUNT_AFTER_ABSENCE);
	delays_count(agent->power, node, NULL, occasion);
}

void delays_tick(struct agent *agent)
{
	count_all(agent, COUNT_AT_TICK);
}

void delays_adopt(struct agent *agent)
{
	count_all(agent, COUNT_AFTER_ABSENCE);
}

void delays_catch_up(struct agent *agent, struct job *job)
{
	const struct node_snapshot *node = snapshot(agent);

	if (!group_is_active(&job->group))
		return;
	sample_delays(agent, job, false);
	delays_count(agent->power, node, job, COUNT_BETWEEN_TICKS);
}

void delays_before_new_cap(struct agent *agent)
{
	sample_jobs(agent);
	count_all(agent, COUNT_BETWEEN_TICKS);
}
