// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include "agent/core/helper.h"
#include "agent/report/report.h"

#define METRICS_HELPER "ballast-metrics"

void metrics_reload(struct agent *agent)
{
	const struct metrics_settings *settings = &agent->settings->metrics;
	AUTO_FREE char *ms = xasprintf("%" PRIu64, settings->interval_ns / NS_PER_MS);
	const char *detail = settings->jobs ? "jobs" : "totals";
	const char *const http[] = { METRICS_HELPER,	   "http", detail, settings->listen,
				     settings->user ?: "", NULL };
	const char *const textfile[] = { METRICS_HELPER,     "textfile", detail,
					 settings->textfile, ms,	 NULL };

	if (!agent->metrics_server) {
		agent->metrics_server = helper_new(agent, "MetricsListen", NULL, NULL);
		agent->metrics_writer = helper_new(agent, "MetricsTextfile", NULL, NULL);
	}
	helper_run(agent->metrics_server, *settings->listen ? http : NULL);
	helper_run(agent->metrics_writer, settings->textfile ? textfile : NULL);
}

void metrics_close(struct agent *agent)
{
	helper_free(TAKE_PTR(agent->metrics_server));
	helper_free(TAKE_PTR(agent->metrics_writer));
}
