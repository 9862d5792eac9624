// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "launch/environment.h"

#include "base/thread_hints.h"

/* A job that is submitted from inside another must not keep that one's value. */
static void export_number(const char *name, uint64_t value)
{
	AUTO_FREE char *text = xasprintf("%" PRIu64, value);

	if (value == NO_VALUE)
		unsetenv(name);
	else
		setenv(name, text, 1);
}

void environment_set(const struct payload *payload, const struct launch_facts *facts)
{
	environ = payload->environment;
	setenv("PWD", payload->directory, 1);
	export_number("BALLAST_JOB_ID", facts->of.job);
	export_number("BALLAST_STEP_ID", 0);
	export_number("BALLAST_ARRAY_JOB_ID", facts->of.array_job);
	export_number("BALLAST_ARRAY_TASK_ID", facts->of.array_task);
	thread_hints_export(facts->threads);
}
