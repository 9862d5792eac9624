/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* ballast doctor --probe. cli/probe has its parts. */

#include "cli/admin/doctor_checks.h"
#include "command/command.h"

/* Returns the exit status, or dies of the signal that interrupted it. */
int run_probe(const struct arguments *arguments, struct doctor *doctor);
