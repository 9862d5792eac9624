/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The agent's array of GPUs, in words and as a table. */

#include "base/json.h"
#include "base/table.h"

extern const struct table_column gpu_columns[];
void add_gpu_row(struct table *table, const json_t *gpu);

/* "8: 6 allocated, 2 free; 71% busy, …", or NULL if there is none. The caller frees it. */
char *summarise_gpus(const json_t *gpus);

/* Why it is lost or lacks a figure, or NULL. The caller frees it. */
char *explain_gpu(const json_t *gpu);
