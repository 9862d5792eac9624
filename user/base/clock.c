// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/clock.h"

#include <time.h>

#include "base/file.h"

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SEC + now.tv_nsec;
}

uint64_t monotonic_ns(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

uint64_t realtime_ns(void)
{
	return read_clock(CLOCK_REALTIME);
}

int64_t boot_time_ns(void)
{
	return (int64_t)(read_clock(CLOCK_REALTIME) - read_clock(CLOCK_BOOTTIME));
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
