/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * A write to scaling_max_freq makes a lasting request, which cannot be read back: a read gives the
 * lowest of that request, the firmware's, a thermal limit and cpuinfo_max_freq.
 */

#include "base/util.h"

#define GOVERNOR_FILE "scaling_governor"
#define MIN_FREQ_FILE "scaling_min_freq"
#define MAX_FREQ_FILE "scaling_max_freq"
#define SETSPEED_FILE "scaling_setspeed"

/* The kernel's own request before anyone writes one. Unlike cpuinfo_max_freq, it allows for turbo.
 */
#define NO_MAX_KHZ INT32_MAX

/* Whether that value of an attribute is NO_MAX_KHZ. */
bool cpufreq_is_no_max(const char *name, const char *value);

/* Writes NO_MAX_KHZ to the policy in `dir`. */
int cpufreq_lift_max(const char *dir);
