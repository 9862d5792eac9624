/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the guard needs of the made-up node. It has no PSI, so the guard goes by /proc/vmstat. */

#include "base/host_pressure.h"

extern const struct host_pressure sim_pressure;
