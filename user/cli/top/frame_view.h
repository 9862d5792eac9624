/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A recorded frame in words and tables, for the screen and for plain text. */

#include "base/table.h"
#include "cli/node/status.h"
#include "cli/top/top.h"

/* In place of summary_lines. */
extern const struct summary_line frame_summary_lines[];

extern const struct table_column frame_process_columns[];
void add_frame_process_row(struct table *table, const json_t *process);

/* The caller frees each of these. */
char *describe_frame_processes(const struct top *top); /* the table's heading */
char *describe_job_rates(const json_t *job);
char *describe_frame_event(const json_t *event);

void print_frame(const struct top *top);
