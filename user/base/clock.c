// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/clock.h"

#include <time.h>

#include "base/file.h"

uint64_t monotonic_ns(void)
{
	return host.clock_ns(CLOCK_MONOTONIC);
}

uint64_t realtime_ns(void)
{
	return host.clock_ns(CLOCK_REALTIME);
}

int64_t boot_time_ns(void)
{
	return (int64_t)(host.clock_ns(CLOCK_REALTIME) - host.clock_ns(CLOCK_BOOTTIME));
}

int boot_id_read(struct boot_id *ret)
{
	AUTO_FREE char *text = NULL;
	int r = attribute_read("/proc/sys/kernel/random", "boot_id", &text);

	if (r < 0)
		return r;
	snprintf(ret->text, sizeof(ret->text), "%s", text);
	return 0;
}
