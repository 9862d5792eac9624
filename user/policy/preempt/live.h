/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * Admission and preemption on one node: who starts, who waits, and who makes room. The planner
 * proposes victims, and this layer keeps the promises of docs/preemption.md whatever it proposes.
 * Amounts are MiB, and thousandths of a CPU and of a watt.
 */

#include "policy/preempt/queue_rules.h"

#define RESOURCE_WATTS RESOURCE_EXTRA
#define LIVE_RESOURCES 3
#define MILLI_CPUS 1000
#define MILLI_WATTS 1000

struct tenant_id {
	uint64_t job; /* 0: nobody */
	uint64_t step;
};

enum phase {
	PHASE_WAITING, /* never started */
	PHASE_RUNNING,
	PHASE_FREEZING, /* as a victim; the kernel has yet to confirm it */
	PHASE_FROZEN,
	PHASE_DYING,
};

/* The right by which one job displaces another. */
enum cause {
	CAUSE_NONE,
	CAUSE_PRIORITY,
	CAUSE_SHARE,
	CAUSE_GUARANTEE,
	CAUSE_PRESSURE, /* no job's: real use is near the node's memory */
};

/* What one round leaves for the next. It starts as zero, and the caller only keeps it. */
struct tenant_notes {
	enum cause cause; /* set from the warning until the withdrawal or resumption */
	struct tenant_id claimant;
	uint64_t warned_ns;
	bool owed; /* waiting, and victims have been taken for it */
	struct amount due; /* what it gets back on resuming, and holds while it grows into it */
};

enum order_kind {
	ORDER_NONE,
	ORDER_START, /* or resume */
	ORDER_WITHDRAW,
	ORDER_FREEZE,
	ORDER_KILL,
};

enum wait_kind {
	WAIT_NONE,
	WAIT_ROOM, /* nobody that it may displace holds enough */
	WAIT_BEHIND, /* a job ahead of it may not be passed */
	WAIT_MIN_RUN, /* its victims have not run for long enough */
	WAIT_VICTIMS, /* room is being made */
	WAIT_HEADROOM, /* resuming would bring real use too near the node's memory */
	WAIT_GATE,
};

/* A round's decision about one tenant, with the numbers behind it. */
struct order {
	enum order_kind kind;
	bool warn; /* comes before `kind` */
	bool victim; /* of this round, whether or not its grace is over */
	bool lethal; /* a victim that is to be killed rather than frozen */
	int64_t push_mib; /* of its resident memory, to go to swap once it is frozen */

	enum wait_kind wait;
	size_t place; /* in line, from 1 */
	struct tenant_id obstacle; /* whom it waits behind or for */

	struct amount need, free; /* a waiter's */

	struct amount claim, claim_free; /* what a victim's claimant needs, and finds free */
	struct amount size; /* a victim's */
	struct amount used, limit; /* of a victim's user or queue, for those causes */
};

/* A step, or a job that has none. */
struct tenant {
	struct tenant_id id;
	size_t queue;
	uint64_t uid;
	int64_t priority;
	bool foreign; /* holds what is measured, belongs to no queue, and is never a victim */
	bool protected;
	bool gated; /* cannot start yet, for a reason that displacing others would not remove */
	bool impatient; /* it starts now or never, so nobody is displaced for it */
	bool unfreezable;
	bool unkillable; /* so it is frozen, whatever its queue's action */
	enum phase phase;
	uint64_t since_ns; /* when it arrived, started, resumed or was frozen */
	struct amount asked, measured;
	int64_t pinned_mib; /* the part of its memory that swap cannot take */
	struct tenant_notes notes;
	struct order order; /* the round's result */
};

struct live_node {
	uint64_t now_ns;
	struct amount capacity; /* R, the CPUs, and the watts that jobs may draw together */
	int64_t machine_mib, outside_mib, swap_free_mib;
	double memory_margin; /* of R: measured queues give way when less than this is unused */
	const struct queue_rules *queues;
	size_t queue_count;
	struct tenant *tenants; /* by job, then step */
	size_t tenant_count;
};

/* The node as the round found it. */
struct live_summary {
	struct amount free;
	struct amount spare; /* of that, what the round has neither given nor kept for anybody */
	int64_t unused_mib; /* by measurement alone */
	size_t line_length;
	uint64_t next_ns; /* when a grace or a MinRunTime ends; NO_VALUE if none matters */
};

/* Sets each tenant's order and updates its notes. ret_queue_use, unless NULL, is by queue. */
struct live_summary live_round(struct live_node *node, struct amount *ret_queue_use);

struct amount queue_guarantee(const struct queue_rules *rules, struct amount capacity);

/*
 * Sets what each of a job's steps asks for, of a resource that the job has asked for as a whole.
 * The first step is the job's command.
 */
void divide_request(struct tenant *steps, size_t count, int resource, int64_t whole);

static inline bool same_tenant(struct tenant_id a, struct tenant_id b)
{
	return a.job == b.job && a.step == b.step;
}
