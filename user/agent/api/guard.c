// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The guard's part of the status. */

#include "agent/enforce/guard.h"
#include "agent/api/handlers.h"

static void add_culprit(json_t *list, const struct culprit *culprit)
{
	const struct culprit_state *state = &culprit->state;
	json_t *record = json_add_object(list);

	json_put_text(record, "name", culprit->tree.name);
	json_put_text(record, "state", state->stage == STAGE_HELD ? "held" : "frozen");
	json_put_time(record, "since", realtime_ns() - (monotonic_ns() - state->since_ns));
	json_put_u64(record, "uid", culprit->tree.uid);
	json_put_u64(record, "job", culprit->job ?: NO_VALUE);
	json_put_u64(record, "pid", culprit->job ? NO_VALUE : culprit->tree.pid);
	json_put_text(record, "cgroup", culprit->tree.cgroup);
	json_put_u64(record, "processes", culprit->process_count);
	json_put_u64(record, "processes_waiting", culprit->waiter_count);
	json_put_u64(record, "anon_bytes", state->resident_bytes);
	json_put_u64(record, "swap_bytes", culprit->swap_bytes);
	json_put_u64(record, "freezes", state->freezes);
}

json_t *guard_status(struct call *call)
{
	struct agent *agent = call->agent;
	struct guard *guard = agent->guard;
	json_t *status = json_object(), *list = json_array();
	uint64_t counts[STAGE_FROZEN + 1] = {};

	for_each_culprit(culprit, guard) {
		counts[culprit->state.stage]++;
		if (culprit->state.stage != STAGE_FREE &&
		    (call->sees_all || call->uid == culprit->tree.uid))
			add_culprit(list, culprit);
	}
	json_put_bool(status, "enforce", guard_enforces(agent));
	json_put_bool(status, "psi", guard->trigger != NULL);
	json_put_u64(status, "reserve_bytes",
		     guard_reserve_bytes(agent->settings->guard.reserve_bytes,
					 agent->node->memory.total_bytes -
						 agent->node->memory.hugetlb_bytes));
	/* With no look due, the last is out of date, and no trigger has fired since. */
	json_put_bool(status, "trouble",
		      guard->trouble.level == MEMORY_TROUBLE &&
			      timer_due_ns(guard->timer) != NO_VALUE);
	json_put_u64(status, "held", counts[STAGE_HELD]);
	json_put_u64(status, "frozen", counts[STAGE_FROZEN]);
	json_object_set_new(status, "culprits", list);
	return status;
}
