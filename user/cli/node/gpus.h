/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The agent's array of GPUs, in words and as a table. */

#include "base/json.h"
#include "base/table.h"

extern const struct table_column gpu_columns[];
void add_gpu_row(struct table *table, const json_t *gpu);
