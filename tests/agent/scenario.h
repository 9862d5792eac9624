/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * Scenarios on the made-up node, as cmocka tests. A program runs those that are linked into it, or
 * with an argument such as 'preempt*' only those whose names match.
 */

#include <signal.h>

#include "agent/node/node.h"
#include "support/testing.h"

/* SCENARIO(name) { boot(); start_agent(""); ... } */
#define SCENARIO(name)                                            \
	static void name(void);                                   \
	__attribute__((constructor)) static void add_##name(void) \
	{                                                         \
		scenario_add(#name, name);                        \
	}                                                         \
	static void name(void)

void scenario_add(const char *name, void (*play)(void));

/* `then` may be NULL, and is called after each scenario, while its node is still there. */
int scenarios_run(int argc, char **argv, void (*then)(const char *name));

#define assert_job(job, path, expected) assert_string_equal(job_field(job, path), expected)
#define assert_file(path, expected) assert_string_equal(read_file("%s", path), expected)

#define assert_refused(result, part)                   \
	do {                                           \
		assert_null(result);                   \
		assert_contains(last_refusal(), part); \
	} while (0)

/* The cgroup of a job that ballast run started, on v2 without systemd. */
#define JOB_CGROUP(id) CGROUPS "/ballast/" #id

#define ALICES_SLICE "user-2001.slice"

/* Settings under which a job is preempted at once. */
#define EAGER_QUEUE "[queue default] MaxUserPriority=10 Grace=0 MinRunTime=0\n"
