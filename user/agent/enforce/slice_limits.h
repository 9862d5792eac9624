/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A systemd slice's limits, which go through systemd, and whose originals come back afterwards. */

#include "agent/jobs/job.h"

struct slice {
	/* The owner sets limits.given, and usage.anon_bytes, below which no ceiling goes. */
	struct group group;
	uint64_t job; /* whose events these are; 0: the node's */
	struct limit_values sent; /* in the call that is under way */
	struct systemd_call *call;
};

void slice_init(struct slice *slice, const char *cgroup);
void slice_clear(struct slice *slice);

/* Whether anything of ours is on the slice, or on its way. */
bool slice_is_changed(const struct agent *agent, const struct slice *slice);

/* The owner calls it once a second. It is in reconciler.c, for which the rest is. */
void slice_reconcile(struct agent *agent, struct slice *slice);
void slice_limits_write(struct agent *agent, struct slice *slice);
struct group *slice_subject(const struct agent *agent, const struct slice *slice);
