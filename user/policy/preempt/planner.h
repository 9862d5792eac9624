/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* One round of intra-queue preemption, by YARN's rules: a snapshot in, victims out. See
 * docs/reference/planner.md. */

#include "policy/preempt/amount.h"

enum order_policy {
	USERLIMIT_FIRST,
	PRIORITY_FIRST,
};

struct planner_settings {
	enum calculator_kind calculator;
	enum order_policy order_policy;
	float total_preemption_per_round;
	float max_allowable_limit;
	float minimum_threshold;
	bool conservative_drf;
	struct amount minimum_allocation;
};

/* No amount in a snapshot is negative. */
struct container {
	int64_t id;
	int64_t priority; /* smaller is more important */
	uint32_t partition;
	bool master;
	bool selected; /* by an earlier, cross-queue stage */
	bool killable;
	bool chosen; /* the round's result */
	struct amount size;
};

struct demand {
	uint32_t partition;
	struct amount amount;
};

struct app {
	int64_t id; /* smaller is older */
	int64_t priority; /* larger is more important */
	uint32_t user; /* below the queue's user_count */
	struct demand *pending;
	size_t pending_count;
	struct container *containers;
	size_t container_count;
};

struct named_limit {
	uint32_t user;
	struct amount limit;
};

/* A queue's figures in one partition. */
struct allotment {
	uint32_t partition;
	struct amount guaranteed, used, pending, inter_queue_target;
	struct amount *user_limits; /* by user; NULL if the queue has weights */
	/* With weights: a limit for every user in every partition could dwarf the snapshot. */
	struct amount limit_per_weight;
	struct named_limit *exceptions; /* ascending by user */
	size_t exception_count;
};

struct app_queue {
	struct planner_settings *own_settings; /* unless NULL, it has a round to itself */
	bool fair;
	bool preemption_disabled;
	size_t user_count;
	float *weights; /* by user; NULL unless their limits follow from a rule */
	struct allotment *allotments; /* at most one for each partition */
	size_t allotment_count;
	struct app *apps;
	size_t app_count;
};

struct snapshot {
	struct planner_settings settings;
	int resource_count;
	struct amount *partition_totals;
	size_t partition_count;
	struct app_queue *queues;
	size_t queue_count;
};

/* Frees all its arrays, each of which came from malloc(). */
void snapshot_free(struct snapshot *snapshot);

/* How the round sees one app in one partition. */
struct app_share {
	struct app *app;
	struct amount used, masters, selected;
	struct amount ideal, need, spare, take; /* need is as it was before matching */
	bool matched; /* some of its need became another's take */
};

struct user_share {
	struct amount used, masters, selected;
	struct amount limit, cap, given;
};

enum queue_verdict {
	QUEUE_PLANNED,
	QUEUE_DISABLED,
	QUEUE_ONE_APP,
	QUEUE_NO_DEMAND,
	QUEUE_BELOW_THRESHOLD,
};

/* The working of one queue in one partition. */
struct queue_plan {
	const struct app_queue *queue;
	const struct allotment *allotment;
	enum queue_verdict verdict;
	struct app_share *apps; /* most deserving first; all zero but for use, unless planned */
	struct user_share *users;
};

static inline const struct planner_settings *settings_of(const struct snapshot *snapshot,
							 const struct app_queue *queue)
{
	return queue->own_settings ?: &snapshot->settings;
}

/* What a round may take before any is spent: that of a queue with its own settings, or of NULL. */
struct amount round_budget(const struct snapshot *snapshot, const struct app_queue *alone);

/* The plan lasts only for the call. Its queue's containers in its partition are chosen by then. */
typedef void plan_visitor(const struct queue_plan *plan, void *context);

/*
 * Sets `chosen` in the snapshot's containers. `explain`, unless it is NULL, is shown each plan,
 * partition by partition and then queue by queue. Queues with their own settings come last.
 */
void plan_round(struct snapshot *snapshot, plan_visitor *explain, void *context);

enum mark_action {
	MARK_NOTHING,
	MARK_WARN,
	MARK_KILL,
};

/* The wait before a kill, for one container after a round. *mark_ns is NO_VALUE without a mark. */
enum mark_action mark_advance(uint64_t *mark_ns, bool chosen, uint64_t now_ns, uint64_t wait_ns);

struct user_limit_rule {
	double percent; /* the least share of an active user */
	float factor; /* of the guarantee, that one user may have; -1: up to the maximum */
	struct amount guaranteed, maximum, minimum_allocation;
};

/* The limit of a user of weight 1, from what all the queue's users use and weigh. */
struct amount user_limit_per_weight(const struct calculator *partition,
				    const struct user_limit_rule *rule, const struct amount *used,
				    const float *weights, size_t user_count);

struct amount user_limit_in(const struct planner_settings *settings, const struct app_queue *queue,
			    const struct allotment *allotment, uint32_t user);

/* The limit of each of a queue's users, from what each uses and weighs. */
void user_limits(const struct calculator *partition, const struct user_limit_rule *rule,
		 const struct amount *used, const float *weights, size_t user_count,
		 struct amount *ret_limits);
