// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "command/command.h"
#include "metrics/exposition.h"

static int run_metrics(const struct arguments *arguments)
{
	AUTO_FREE char *text = NULL;
	struct error error;
	int r = metrics_collect(true, &text, &error);

	fputs(text, stdout);
	return r < 0 ? report_failure(r, &error) : EXIT_SUCCESS;
}

const struct command metrics_command = {
	.name = "metrics",
	.summary = "Print the Prometheus metrics once",
	.details = "To have the agent publish them, set MetricsListen or MetricsTextfile.",
	.example = "ballast metrics | grep ^ballast_user",
	.run = run_metrics,
};
