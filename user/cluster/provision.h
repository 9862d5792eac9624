/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Making a cluster's users in etcd, and a directory of their passwords. */

#include "cluster/accounts.h"

#define ROOT_FILE ROOT_USER ".password"

struct account_plan {
	struct account *accounts;
	size_t count;
};

struct provision_outcome {
	size_t made, changed, unchanged; /* users */
	bool authentication; /* it is on */
};

/*
 * Nothing changes unless every password file is sound. A file is written before its user is made,
 * so a run that is cut short can be repeated. To enable authentication adds root to the plan.
 */
int provision(struct gateway *gateway, struct account_plan *plan, const char *directory,
	      bool enable, struct provision_outcome *outcome, struct error *error);
