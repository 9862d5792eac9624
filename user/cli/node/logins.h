/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The lines of ballast status about logins: pending limits, penalties, and the caller's burst. */

#include "base/json.h"

void print_logins(const json_t *status);
