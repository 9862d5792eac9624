/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The file of `ballast plan cluster`: budgets, and what the nodes report.
 * See docs/reference/cluster.md. */

#include "config/site.h"

/* Nodes of which it says nothing are idle, with IdleWatts for a safe share. */
int scenario_load(struct site *site, const char *path, struct error *error);
