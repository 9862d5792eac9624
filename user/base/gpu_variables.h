/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The variables that tell programs which GPUs are theirs. */

#include "base/json.h"

/*
 * Sets the agent's `gpu_variables`, which may be NULL, in this process's environment. Those that
 * were inherited from another job are dropped, or emptied if this one gets none.
 */
void gpu_variables_export(const json_t *variables);
