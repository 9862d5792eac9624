/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Seeded clusters: a tree of centers, and nodes that report and stand at their safe shares. */

#include "policy/cluster/cluster.h"
#include "support/testing.h"

struct cluster random_cluster(struct random *random, size_t node_count, size_t center_count);
void random_cluster_free(struct cluster *cluster);
#define AUTO_CLUSTER CLEANUP(random_cluster_free)

/* Up to that many levels, within the node's maximum. */
void random_demand(struct random *random, struct node_report *report, int most_levels);

/* One that the safe shares fit. */
void random_budget(struct random *random, struct cluster *cluster, size_t center);
