/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A systemd slice's limits, which go through systemd, and whose originals come back afterwards. */

#include "agent/jobs/job.h"

struct slice {
	/* The owner sets limits.given, and usage.anon_bytes if it knows that. */
	struct group group;
	void (*on_written)(struct agent *agent, struct slice *slice); /* may be NULL */
	uint64_t job; /* whose events these are; 0: the node's */
	struct limit_values sent; /* in the call that is under way */
	struct systemd_call *call;

	/* While limits.pending. */
	uint64_t held_bytes; /* what it could give up only by a kill */
	uint64_t growth_stop_bytes; /* its memory.high; NO_VALUE on v1, which has none */
};

void slice_init(struct slice *slice, const char *cgroup);
void slice_clear(struct slice *slice);

/* Whether anything of ours is on the slice, or on its way. */
bool slice_is_changed(const struct agent *agent, const struct slice *slice);

/* Whether systemd has taken all that it was last sent. */
bool slice_is_steady(const struct slice *slice);

/* "using 250M, which does not fit the new 200M limit; held at …", or NULL. The caller frees it. */
char *slice_describe_pending(const struct slice *slice);

/* The owner calls it once a second. It is in reconciler.c, for which the rest is. */
void slice_reconcile(struct agent *agent, struct slice *slice);
void slice_limits_write(struct agent *agent, struct slice *slice);
struct group *slice_subject(const struct agent *agent, const struct slice *slice);
