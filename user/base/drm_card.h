/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Which render nodes in sysfs are GPUs that jobs can be given. */

#include "base/gpu.h"

struct drm_card {
	enum gpu_vendor vendor;
	char *pci;
	char *directory; /* of its PCI device */
	char *hwmon; /* a directory, or NULL */
};

/*
 * `node` is a directory in /sys/class/drm. False for an integrated GPU, and for one that is neither
 * AMD's nor Intel's. The caller clears *ret in any case.
 */
bool drm_card_find(const char *node, struct drm_card *ret);
void drm_card_clear(struct drm_card *card);
