/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What a [queue] section says about admission and preemption. See docs/reference/preemption.md. */

#include "policy/preempt/planner.h"

enum preempt_action {
	ACTION_SUSPEND,
	ACTION_AUTO,
	ACTION_KILL,
	ACTION_NONE,
};

enum size_basis {
	BASIS_REQUESTED,
	BASIS_MEASURED,
};

enum victim_choice {
	VICTIMS_PROMISES,
	VICTIMS_PLANNER,
};

struct user_weight {
	uint64_t uid;
	float weight;
};

struct queue_rules {
	double guarantee; /* of the node, from 0 to 1 */
	enum preempt_action action; /* what is done to this queue's jobs */
	enum size_basis basis;
	enum victim_choice victims;
	uint64_t grace_ns, min_run_ns;
	uint64_t pass_ns; /* how long a waiting job may be passed; NO_VALUE: for ever */
	bool fair;
	struct planner_settings planner;
	double user_percent;
	float user_factor;
	uint64_t max_user_gpus; /* NO_VALUE: no limit */
	struct user_weight *weights;
	size_t weight_count;
};
