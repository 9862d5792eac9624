/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* One open GPU, as the kernel's fdinfo describes it. */

#include "base/util.h"

#define DRM_ENGINES_LIMIT 16

struct drm_engine {
	char name[16];
	uint64_t busy, total; /* nanoseconds and 0, or on xe both in cycles */
	uint64_t capacity;
};

struct drm_client {
	char pci[24]; /* empty, with an id of NO_VALUE, if the kernel is too old to say */
	uint64_t id;
	uint64_t memory_bytes; /* on the device; NO_VALUE: unknown */
	struct drm_engine engines[DRM_ENGINES_LIMIT];
	size_t engine_count;
};

void drm_client_parse(const char *fdinfo, struct drm_client *ret);

/* That of its busiest engine since `before`. A counter that fell keeps its earlier value in `now`.
 */
double drm_client_utilization(struct drm_client *now, const struct drm_client *before,
			      uint64_t interval_ns);

bool drm_client_has_drawn(const struct drm_client *client);
bool drm_client_has_computed(const struct drm_client *client);
