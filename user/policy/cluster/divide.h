/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Each node's due: floors first, then demand by priority, then what is left as headroom. */

#include "policy/cluster/cluster.h"

/*
 * By node; the caller frees it. A node that cannot be moved (silent, stuck or off) is due at least
 * what it is charged. The dues fit every budget that those and the safe shares fit.
 */
int64_t *cluster_divide(const struct cluster *cluster);
