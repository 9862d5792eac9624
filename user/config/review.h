/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Loads the settings, and tells all that is wrong with them. */

#include "config/diagnostics.h"
#include "config/settings.h"

enum review_purpose {
	REVIEW_TO_RUN, /* on this node. The agent finds out by itself which files and ports work */
	REVIEW_THIS_NODE, /* those too, and what only ballast-cluster reads */
	REVIEW_ANY_NODE, /* the same, but what is wrong only on this machine is a warning */
};

struct review {
	enum review_purpose purpose;
	bool needs_cgroup_conf; /* or else one that is not there yet is only a warning */

	struct diagnostics diagnostics;
	bool lacks_cgroup_conf;
};

static inline void review_clear(struct review *review)
{
	diagnostics_clear(&review->diagnostics);
}

#define AUTO_REVIEW CLEANUP(review_clear)

/* A NULL path is the default one, which need not exist. Returns NULL if there is a mistake. */
struct settings *settings_review(const char *path, const struct machine *machine,
				 struct review *review);
