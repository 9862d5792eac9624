/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A record's bytes and waits in words, for `show` and `report`. The caller frees them. */

#include "base/json.h"

char *job_io_text(const json_t *job);
char *job_waits_text(const json_t *job);
