/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * Admission and preemption on one node: who starts, who waits, and who is preempted. The planner
 * proposes victims, and this layer keeps the promises of docs/reference/preemption.md whatever it
 * proposes, unless a queue has Victims=planner. Amounts are MiB, and thousandths of a CPU and of a
 * watt.
 */

#include "policy/preempt/queue_rules.h"
#include "policy/preempt/resources.h"

struct sched_id {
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

/* The right by which one job preempts another. */
enum cause {
	CAUSE_NONE,
	CAUSE_PRIORITY,
	CAUSE_SHARE,
	CAUSE_GUARANTEE,
	CAUSE_PRESSURE, /* no job's: real use is near the node's memory */
	CAUSE_PLANNER,
};

/* What one round leaves for the next. It starts as zero, and the caller only keeps it. */
struct sched_notes {
	enum cause cause; /* set from the warning until the withdrawal or resumption */
	struct sched_id claimant;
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
	WAIT_CAPACITY, /* nobody that it may preempt holds enough */
	WAIT_BEHIND, /* a job ahead of it may not be passed */
	WAIT_MIN_RUN, /* its victims have not run for long enough */
	WAIT_VICTIMS, /* its victims are being preempted */
	WAIT_HEADROOM, /* resuming would bring real use too near the node's memory */
	WAIT_GATE,
	WAIT_USER_GPUS, /* its user would pass MaxUserGpus, which is in `limit` */
};

/* A round's decision about one job, with the numbers behind it. */
struct order {
	enum order_kind kind;
	bool warn; /* comes before `kind` */
	bool victim; /* of this round, whether or not its grace is over */
	bool lethal; /* a victim that is to be killed rather than frozen */
	bool checkpoint; /* it gives up its GPUs first, and so does one that is frozen already */
	int64_t swap_out_mib; /* of its resident memory, to go to swap once it is frozen */

	enum wait_kind wait;
	size_t place; /* in the queue, from 1 */
	struct sched_id obstacle; /* whom it waits behind or for, or for whom some is set aside */

	struct amount holds; /* once this round's starts are made */
	struct amount need, free; /* a waiter's */
	struct amount lack; /* of its need; more than `free` suggests if some is kept for others */

	struct amount claim, claim_free; /* what a victim's claimant needs, and finds free */
	struct amount size; /* a victim's */
	struct amount used, limit; /* of a victim's user or queue, for those causes */
};

/* What is scheduled: a step, or a job that has none. */
struct sched_job {
	struct sched_id id;
	size_t queue;
	uint64_t uid;
	int64_t priority;
	bool foreign; /* holds what is measured, belongs to no queue, and is never a victim */
	bool protected;
	bool gated; /* cannot start yet, for a reason that preempting others would not remove */
	bool impatient; /* it starts now or never, so nobody is preempted for it */
	bool unfreezable;
	bool unkillable; /* so it is frozen, whatever its queue's action */
	enum phase phase;
	uint64_t since_ns; /* when it arrived, started, resumed or was frozen */
	struct amount asked, measured;
	int64_t pinned_mib; /* the part of its memory that swap cannot take */
	bool may_checkpoint; /* and so give up its GPUs without being killed */
	bool checkpointed; /* it has, or is doing so */
	int64_t checkpoint_mib; /* that this would add to its memory */
	int64_t room_mib; /* under its user's limit, for all of that user's checkpoints */
	int64_t kept_gpus; /* of its own that are free, while it is gated for the others */
	int64_t unusable_gpus; /* of its own, that no other job could be given */
	struct sched_notes notes;
	struct order order; /* the round's result */
};

struct live_node {
	uint64_t now_ns;
	struct amount
		capacity; /* R, the CPUs and GPUs, and the watts that jobs may draw together */
	struct amount withheld; /* of that, what no job here holds and none can have */
	int64_t machine_mib, outside_mib, swap_free_mib;
	struct amount unlisted_holds; /* of running jobs that are left out of `jobs` */
	int64_t unlisted_resident_mib;
	double memory_margin; /* of R: measured queues give way when less than this is unused */
	const struct queue_rules *queues;
	size_t queue_count;
	struct sched_job *jobs; /* by job, then step */
	size_t job_count;
};

/* The node as the round found it. */
struct live_summary {
	struct amount free;
	struct amount spare; /* of that, what the round has neither given nor kept for anybody */
	struct amount overdrawn; /* by how much what jobs hold passes the capacity */
	int64_t unused_mib; /* by measurement alone */
	size_t waiter_count;
	uint64_t next_ns; /* when a grace or a MinRunTime ends; NO_VALUE if none matters */
};

/* Sets each job's order and updates its notes. ret_queue_use, unless NULL, is by queue. */
struct live_summary live_round(struct live_node *node, struct amount *ret_queue_use);

/* What a job that runs holds. */
struct amount live_running_size(const struct live_node *node, const struct sched_job *job);

/*
 * After a round with unlisted jobs: whether it needed nothing of them, so that a round with all
 * would give the same orders. `overcommitted` says that some job runs in a measured queue.
 */
bool live_round_is_uncontested(const struct live_node *node, const struct live_summary *summary,
			       bool overcommitted);

/* A round that also gives the planner's input for a queue that has Victims=planner. */
void live_planner_input(struct live_node *node, size_t queue, struct snapshot *ret);

/*
 * What a running job takes from the spare if it gets `asked` in place of `granted`. What it uses
 * beyond its grant is its own already, unless others have been granted the same. Even that counts
 * if the request is `imposed`, since a limit must never be refused to whoever reins a job in.
 */
struct amount live_growth(const struct live_summary *summary, struct amount asked,
			  struct amount granted, struct amount used, bool imposed);

/*
 * A round judges each waiter by the node as it found it. An earlier start in the same round may
 * have taken the watts or closed a gate, and the order then lapses until the next.
 */
static inline bool order_is_vetoed(const struct sched_job *job, bool has_watts, bool gated)
{
	return job->order.kind == ORDER_START &&
		(!has_watts || (job->phase == PHASE_WAITING && gated));
}

struct amount queue_guarantee(const struct queue_rules *rules, struct amount capacity);

/*
 * Sets what each of a job's steps asks for, of a resource that the job has asked for as a whole.
 * The first step is the job's command.
 */
void divide_request(struct sched_job *steps, size_t count, int resource, int64_t whole);

static inline bool same_sched_id(struct sched_id a, struct sched_id b)
{
	return a.job == b.job && a.step == b.step;
}
