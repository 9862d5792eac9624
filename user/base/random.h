/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include <stdint.h>

/* For spreading out retries, not for secrets. It never blocks, and gives 0 for a limit of 0. */
uint64_t random_below(uint64_t limit);
