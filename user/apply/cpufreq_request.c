// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/cpufreq_request.h"

#include "base/file.h"

bool cpufreq_is_no_max(const char *name, const char *value)
{
	return streq(name, MAX_FREQ_FILE) && strtoull(value, NULL, 10) == NO_MAX_KHZ;
}

int cpufreq_lift_max(const char *dir)
{
	int r = attribute_write(dir, MAX_FREQ_FILE, "%d", NO_MAX_KHZ);
	uint64_t khz;

	/* Clamping is the driver's part. One that takes the number as it is gets a real one. */
	if (r == 0 && attribute_read_u64(dir, MAX_FREQ_FILE, &khz) == 0 && khz == NO_MAX_KHZ &&
	    attribute_read_u64(dir, "cpuinfo_max_freq", &khz) == 0)
		return attribute_write(dir, MAX_FREQ_FILE, "%" PRIu64, khz);
	return r;
}
