/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Supervises a command from its request to its record, through restarts of the agent. */

#include "base/json.h"
#include "cli/run/child.h"

/*
 * Runs the command as the request says, and returns what ballast run should exit with. A record
 * that it gets goes to `report`, unless that is NULL.
 */
int supervise_command(const json_t *request, char **command, FILE *report);
