/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the commands that change the operator's orders share. */

#include "cluster/session.h"

#define OPTION_WAIT                                                                  \
	{                                                                            \
		"wait", "T", "wait this long for the nodes to confirm, or else fail" \
	}
#define OPTION_CENTER                                                                   \
	{                                                                               \
		"center", "NAME", "a Center of the layout (default: the whole cluster)" \
	}

/* Edits session->state.orders. It is called again if another operator was quicker. */
typedef int orders_edit(struct session *session, void *context, struct error *error);

/*
 * Stores the edit, unless it makes a budget (more) too small for its safe shares. Then shows the
 * budgets. Returns the exit status.
 */
int orders_change(const struct arguments *arguments, orders_edit *edit, void *context);
