/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Who a uid is. A directory server can take long to answer, so not on the event loop. */

#include "policy/user_limits.h"

/* Fills in the name and groups of identity->uid. A user who is unknown has neither. */
void identity_look_up(struct user_identity *identity);
void identity_clear(struct user_identity *identity);
