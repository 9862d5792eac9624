/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Which jobs a submitted job waits for, and when that is met. See docs/reference/submit.md. */

#include "base/error.h"

#define DEPENDENCIES_LIMIT 1024
#define DEPENDENCY_TEXT_LIMIT_BYTES (16 * KIB)

enum dependency_kind {
	AFTER_START,
	AFTER_OK,
	AFTER_NOT_OK,
	AFTER_ANY,
	AFTER_SAME_NAME, /* singleton: the end of each older job of its user's with its name */
};

enum dependency_state {
	DEPENDENCY_PENDING,
	DEPENDENCY_MET,
	DEPENDENCY_NEVER,
};

/* Each ends with NULL. */
extern const char *const dependency_kind_names[], *const dependency_state_names[];

struct dependency {
	enum dependency_kind kind;
	enum dependency_state state;
	uint64_t job, index; /* as typed: JOB_INDEX, or with NO_VALUE just JOB */
	uint64_t id; /* of the job or array that this is; 0 until the agent has found it */
	bool is_slurms; /* it was typed as slurm-JOB */
};

struct dependencies {
	struct dependency *list;
	size_t count;
	bool any; /* one is enough */
};

/* How far a job or a whole array has come. */
struct progress {
	bool started; /* each of its tasks has, or has ended without */
	bool over;
	bool failed; /* some task has ended, and not as completed */
};

/* "afterok:7:8,afterany:9_2", or with ? between them. Free ret->list in any case. */
int dependencies_parse(const char *text, struct dependencies *ret, struct error *error);

enum dependency_state dependency_judge(enum dependency_kind kind, struct progress progress);
enum dependency_state dependencies_state(const struct dependencies *dependencies);

/* What it "waits for …", or why it "can never start: …". The caller frees it. */
char *dependencies_explain(const struct dependencies *dependencies);
