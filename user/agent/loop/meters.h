/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Opening the meters, and what the next agent should know of them. */

#include "agent/control/power.h"

/* They are opened beside the loop, since that can take seconds, and then taken over. */
struct opened_meters {
	char *basis; /* the settings that they are for */
	bool is_new; /* or else those in use stay */
	struct node_meters meters;
};

/* `basis_in_use` is a copy of what meters_basis() gave. */
void opened_meters_make(const struct settings *all, const char *basis_in_use,
			struct opened_meters *ret);
void opened_meters_clear(struct opened_meters *opened);
const char *meters_basis(const struct agent *agent);

/* If they are new, everything that was learned of the node's watts is forgotten. */
void meters_take_over(struct agent *agent, struct opened_meters *opened);

/* After a reading: stores the differences, if they have changed enough. */
void meters_save(struct agent *agent);
