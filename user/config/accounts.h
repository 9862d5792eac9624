/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The users and groups that the settings name. */

#include "config/diagnostics.h"

/*
 * Warns "there is no user NAME", with a likely spelling and then the consequence. It is no mistake,
 * since a directory server may be down as the node boots.
 */
void account_warn_unknown(struct diagnostics *diagnostics, const char *place, const char *name,
			  bool is_group, const char *consequence);
