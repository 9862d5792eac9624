// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/kernel_release.h"

#include "base/file.h"

bool kernel_is_before(const char *release)
{
	AUTO_FREE char *running = NULL;

	return attribute_read("/proc/sys/kernel", "osrelease", &running) < 0 ||
		strverscmp(running, release) < 0;
}
