/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
#include "base/error.h"

/* "50%:30m,25%:2h", or "no", into a struct penalty_tiers. */
int parse_penalty_tiers(const char *text, void *field, struct error *error);
