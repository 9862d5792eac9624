/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A cluster's budgets and nodes, for `plan cluster` and `cluster status`. */

#include "config/site.h"

/* An object with `budgets`, of which the first is the whole cluster's, and `nodes`. */
json_t *site_describe(const struct site *site);

void site_print_budgets(const json_t *description);
void site_print_nodes(const json_t *description);
