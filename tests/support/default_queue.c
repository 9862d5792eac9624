// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "support/default_queue.h"

struct queue_rules queue_rules_default(void)
{
	return (struct queue_rules){
		.grace_ns = 15 * NS_PER_SEC,
		.min_run_ns = 5 * NS_PER_SEC,
		.pass_ns = 60 * NS_PER_SEC,
		.planner = { .calculator = CALCULATOR_DOMINANT,
			     .order_policy = PRIORITY_FIRST,
			     .total_preemption_per_round = 1,
			     .max_allowable_limit = 1,
			     .minimum_allocation = { { [RESOURCE_MEMORY] = 1 } } },
		.user_percent = 1,
		.user_factor = 1,
		.max_user_gpus = NO_VALUE,
	};
}
