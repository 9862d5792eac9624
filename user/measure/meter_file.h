/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* One file that holds a reading. */

#include "base/error.h"

struct file_reading {
	double watts;
	uint64_t stamp; /* as in Cray's "100 W 1734094386462336 us"; 0: none */
};

/* A file of watts, which root must own, and must have written within max_age_ns. */
int meter_file_read(const char *path, uint64_t max_age_ns, struct file_reading *ret,
		    struct error *error);

/* hwmon's power1_average. A reading that is out of range, as 0 W is, is set all the same. */
int meter_attribute_read(const char *path, struct file_reading *ret, struct error *error);
