/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* From root, with whatever the agent or PID 1 had, to the job's user and nothing more. */

#include "base/credentials.h"

/* Each soft limit is left at its hard one, so that the job's files can still be read. */
int become_user(const struct credentials *credentials);

/* -ENOENT if the name service says that its account is gone, or is now another's. */
int check_account(const struct credentials *credentials);

/* Last of all. */
void take_soft_limits(const struct credentials *credentials);
