/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* For a difference between kernels that cannot be probed. Vendors backport, so old must be safe. */

#include "base/util.h"

/* With a release such as "5.19". One that cannot be read counts as older. */
bool kernel_is_before(const char *release);
