/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "base/json.h"
#include "base/table.h"

/* One row a job, for `jobs` and `top`. */
extern const struct table_column job_columns[];
void add_job_row(struct table *table, const json_t *job);
double job_memory_use(const json_t *job); /* as a part of its limit, or NAN */
const char *job_row_state(const json_t *job); /* an array's is that of its waiting tasks */

/* "Job 7 waits for …", or NULL if it does not wait. The caller frees it. */
char *describe_wait(const json_t *job);
