// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/random.h"

#include <sys/random.h>

#include "base/clock.h"

uint64_t random_below(uint64_t limit)
{
	uint64_t value;

	/* Early in a boot the kernel may have nothing to give. */
	if (getrandom(&value, sizeof(value), GRND_NONBLOCK) != sizeof(value))
		value = monotonic_ns();
	return limit ? value % limit : 0;
}
