/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the guard says. The caller frees each text. */

#include "agent/enforce/guard.h"

/* "node1 is running out of memory (45M available)" */
char *describe_trouble(const struct node_snapshot *node, const struct trouble *trouble);

/* The same, and then what the culprit has to do with it. */
char *describe_blame(const struct node_snapshot *node, const struct trouble *trouble,
		     const struct culprit *culprit);

/* What will become of one that is frozen. */
char *describe_prospect(const struct guard_outlook *outlook, const struct culprit *culprit);

/* What would be done, with Enforce=no. */
char *describe_intent(const struct guard_outlook *outlook, const struct culprit *culprit);
