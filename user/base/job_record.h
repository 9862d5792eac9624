/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "base/json.h"

/* Unless the job is that user's, takes out of its record and its steps' what /proc would hide. */
void job_record_hide_command(json_t *record, uint64_t viewer);
