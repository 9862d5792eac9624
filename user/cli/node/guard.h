/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "base/json.h"

/* The guard's line of ballast status, or NULL if it neither enforces nor sees trouble. */
char *describe_guard(const json_t *status);
