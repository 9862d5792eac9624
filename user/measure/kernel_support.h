/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What ballast needs of the running kernel. Each check's error names the cause and the remedy. */

#include "base/error.h"

/* The agent refuses to start without these three. */
int kernel_check_version(struct error *error);
int kernel_check_btf(struct error *error);
int kernel_check_lockdown(struct error *error);

/* On cgroup v2: whether the kernel says how long a job's tasks wait for memory. */
int kernel_check_pressure(struct error *error);

bool kernel_was_booted_with(const char *option);
