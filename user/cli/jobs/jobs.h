/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "base/json.h"
#include "base/table.h"

/* One row a job, for `jobs` and `top`. */
const struct table_column *job_columns(const json_t *jobs); /* with GPUs if any has them */
void add_job_row(struct table *table, const json_t *job);
double job_memory_use(const json_t *job); /* as a part of its limit, or NAN */
const char *job_row_state(const json_t *job); /* an array's is that of its waiting tasks */

/* Cells that `history` has too. */
void add_gpu_count(struct table *table, const json_t *job);
void add_gpu_peak_and_energy(struct table *table, const json_t *job);

/* "Job 7 waits for …", or NULL if it does not wait. The caller frees it. */
char *describe_wait(const json_t *job);
