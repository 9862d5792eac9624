/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* ballast-gpu on its own: one reading, for a person. */

#include "base/util.h"

/* Returns the exit status. */
int look_at_gpus(bool as_json, uint64_t timeout_ns);
