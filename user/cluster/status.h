/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "cluster/state.h"

/* The budgets and the reservations, with the nodes if they are wanted. */
void show_cluster(const struct cluster_state *state, bool with_nodes, bool as_json);
