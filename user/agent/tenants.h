/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The agent's jobs and node, as the live round of user/policy/preempt wants them. */

#include "agent/agent.h"

struct tenancy {
	struct live_node node;
	struct step **steps; /* of each tenant; NULL for a foreign one */
};

/* The node's figures that move while memory is on its way to swap. */
struct memory_outlook {
	int64_t machine_mib, outside_mib, swap_free_mib;
};

void outlook_read(struct agent *agent, struct memory_outlook *ret);
void tenancy_take(struct agent *agent, const struct memory_outlook *outlook, struct tenancy *ret);
void tenancy_free(struct tenancy *tenancy);

#define AUTO_TENANCY CLEANUP(tenancy_free)

/* All that jobs may hold together, watts aside. */
struct amount node_capacity(const struct agent *agent);

/* What admitting the request sets aside. */
struct amount request_amount(const struct job *job, const struct request *request);

/* Every live job has one: see queues.h. */
const struct queue_settings *queue_of(const struct job *job);

/* Whether the power cap has room for the step's job. If not, it says what it "waits for …". */
bool step_has_watts(struct step *step, struct error *ret_reason);

/* The same for what no victim can give: CPUs of its own for a --cpu-freq, or its job running. */
bool step_is_clear_to_start(struct step *step, struct error *ret_reason);

/* Once a tick. */
void smooth_cpu_loads(struct job *job);

/* The group that speaks for a step: for the job's command, the job. */
static inline struct group *step_front(struct step *step)
{
	return step->group.step == 0 ? &step->group.job->group : &step->group;
}

static inline bool step_is_displaced(const struct step *step)
{
	return group_is_active(&step->group) &&
		((step->group.holds | step->group.job->group.holds) & HOLD_PREEMPTION);
}

static inline bool step_awaits_admission(const struct step *step)
{
	return step->group.state == STATE_WAITING && !step->group.cgroup &&
		!group_is_ending(&step->group);
}
