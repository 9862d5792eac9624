/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The stages of planning one queue in one partition, in the order that planner.c runs them. */

#include "policy/preempt/planner.h"

struct round {
	const struct planner_settings *settings;
	struct calculator cluster;
	struct amount budget;
};

/* Fills in the plan's users and its apps, ranked, with what each uses and each user's limit. */
void rank_apps(const struct round *round, struct queue_plan *plan);

/* Sets ideal, need and spare. */
void share_out(const struct round *round, struct queue_plan *plan);

/* Sets take. */
void match_need_to_spare(const struct round *round, struct queue_plan *plan);

/* Lowers take for the containers that are selected already. */
void discount_selected(const struct calculator *partition, struct queue_plan *plan);
