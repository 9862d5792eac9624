/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The parts of the status that a recorded frame has too. */

#include "agent/core/state.h"

json_t *job_counts(struct agent *agent);
json_t *memory_status(struct agent *agent); /* after sample_memory() */
json_t *warning_list(const struct agent *agent);
