/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Carries out what a live round has decided, and tells each job's owner. */

#include "agent/tenants.h"

void orders_obey(struct tenancy *tenancy);

/* Launches a waiting step. */
void admit_step(struct step *step);

/* Before a round: takes note of freezes that have completed or failed. */
void follow_freezes(struct job *job);
