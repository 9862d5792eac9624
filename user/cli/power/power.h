/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* How the agent's power figures are shown, by `power`, `power cap`, `status` and `top`. */

#include "command/view.h"

void print_power(const json_t *power);

/* For the summary lines. NULL on a node with neither a meter nor a cap. */
char *describe_power(const json_t *status);
