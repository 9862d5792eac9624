/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Making and showing doctor's findings, with or without --probe. */

#include "cli/admin/doctor_checks.h"

/* Reads the settings, and asks the agent for its status. */
void gather_facts(struct doctor *doctor);

/* All but the one of that name, which may be NULL. */
void run_checks(struct doctor *doctor, const char *left_out);

void print_findings(const json_t *findings, size_t first);
void print_totals(const json_t *findings);
int findings_exit_status(const json_t *findings);
