/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The reading of one ballast.conf or cgroup.conf, with the files that it includes. */

#include "base/json.h"
#include "config/holders.h"
#include "config/review.h"

#define HEADING "" /* in place of a key: where the section first began */

struct reading {
	struct settings *settings;
	const struct machine *machine;
	enum review_purpose purpose;
	struct diagnostics *diagnostics;
	json_t *places; /* "FILE:LINE" of each key given so far, by "KIND/NAME/KEY" */
	json_t *spoiled; /* likewise, of those that were misspelt or had a bad value */
	const struct reading *overriding; /* for a cgroup.conf: the ballast.conf that names it */
};

/* reading.c */
void reading_take_settings(struct reading *reading, const char *path);
void reading_take_cgroup_conf(const struct reading *overriding, const char *path);

/* Where a key was given, or NULL. The kind is "" above the first section. */
const char *reading_place(const struct reading *reading, const char *kind, const char *name,
			  const char *key);

/* That is a mistake already, and its absence is not another. */
bool reading_is_spoiled(const struct reading *reading, const char *kind, const char *name,
			const char *key);

static inline const char *node_place(const struct reading *reading, const char *key)
{
	return reading_place(reading, "", NULL, key);
}

/* cross_checks.c: what depends on several keys, or on the node. It also completes the settings. */
void reading_cross_check(struct reading *reading);

/* inspection.c: what the agent starts with, but is likely to be wrong. */
void reading_inspect(struct reading *reading);
