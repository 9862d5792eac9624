/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * Finds the descriptors that processes hold on /dev/dri. Looking at every descriptor on the node
 * for each reading would cost too much, so after the first a reading looks at a bounded number.
 */

#include "base/util.h"

/* For new processes, and as many again for the others. */
#define SCAN_DESCRIPTORS_PER_READING 1000

struct drm_scan {
	struct scanned_process *processes; /* by pid */
	size_t count, cursor;
	uint64_t reading, listing_due;
	int64_t young_credit, old_credit; /* in descriptors; a large process leaves a debt */
	bool denied; /* some process was not ours to look at */
};

/* `node` is such as "renderD128". */
typedef void drm_descriptor_found(pid_t pid, const char *node, const char *fdinfo, void *context);

/* Reports each descriptor that is known and still open, in order of pid. */
void drm_scan_read(struct drm_scan *scan, drm_descriptor_found *found, void *context);
void drm_scan_clear(struct drm_scan *scan);
