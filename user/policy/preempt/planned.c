// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Victims=planner: what the planner is told of a queue, and how its choice is carried out. */

#include "policy/preempt/ledger.h"

/* The planner can take a victim in vain, and would take it again as soon as it had resumed. */
#define HOLD_BACK_NS (60 * NS_PER_SEC)

struct taking {
	struct ledger *ledger;
	struct member **firsts; /* by app */
};

static bool runs(const struct member *member)
{
	return member->job->phase == PHASE_RUNNING || member->job->order.kind == ORDER_START;
}

static bool must_be_frozen(const struct member *member)
{
	return member->job->unkillable || member->queue->rules->action == ACTION_SUSPEND;
}

/* The planner would take it for its GPUs, and freezing frees none. */
static bool keeps_its_gpus(const struct member *member)
{
	return member->job->asked.of[RESOURCE_GPU] > 0 && must_be_frozen(member) &&
		!member->job->may_checkpoint;
}

/*
 * To YARN a victim is gone, so one that is frozen holds nothing and asks for all of its size. One
 * that cannot be taken is a master, since only then does the planner look to other apps.
 */
static struct planner_view as_served(const struct member *member)
{
	const struct sched_job *job = member->job;
	struct planner_view view = { 0 };

	if (runs(member))
		view.container = (struct container){
			.size = job->order.holds,
			.selected = member->taken,
			.master = (job->unfreezable && must_be_frozen(member)) ||
				(member->queue->lacks_gpus && keeps_its_gpus(member))
		};
	else if (member->pending)
		view.pending = amount_add(member->need, member->holds);
	return view;
}

/* The planner takes it that a victim frees its size, but a frozen one frees only what can swap. */
static int64_t memory_within_reach_mib(const struct ledger *ledger,
				       const struct queue_account *queue)
{
	int64_t mib = 0, swappable_mib = 0;

	if (queue->rules->action != ACTION_SUSPEND)
		return INT64_MAX;
	for (size_t i = 0; i < ledger->node->job_count; i++) {
		const struct member *member = &ledger->members[i];

		if (member->queue != queue || member->job->protected)
			continue;
		mib += MAX(member->job->order.holds.of[RESOURCE_MEMORY] - resident_mib(member), 0);
		swappable_mib += member->swappable_mib;
	}
	return mib + MIN(swappable_mib, ledger->swap_mib);
}

static int64_t gpus_within_reach(const struct ledger *ledger, const struct queue_account *queue)
{
	int64_t gpus = 0;

	for (size_t i = 0; i < ledger->node->job_count; i++) {
		const struct member *member = &ledger->members[i];

		if (member->queue == queue && !member->job->protected && !keeps_its_gpus(member))
			gpus += usable_part(member->job, member->job->order.holds).of[RESOURCE_GPU];
	}
	return gpus;
}

/* Returns whether any of the queue's waiters is pending. */
static bool find_pending(const struct ledger *ledger, struct queue_account *queue)
{
	int64_t reach_mib = memory_within_reach_mib(ledger, queue);
	int64_t reach_gpus = gpus_within_reach(ledger, queue);
	bool any = false;

	for (size_t i = 0; i < ledger->waiter_count; i++) {
		struct member *waiter = ledger->waiters[i];
		const struct order *order = &waiter->job->order;
		bool own = waiter->queue == queue;

		waiter->pending = (order->wait == WAIT_CAPACITY || order->wait == WAIT_BEHIND) &&
			!waiter->job->impatient && !waiter->taken &&
			!amount_is_zero(amount_in_shares(order->lack)) &&
			(!own ||
			 (order->lack.of[RESOURCE_MEMORY] <= reach_mib &&
			  order->lack.of[RESOURCE_GPU] <= reach_gpus));
		queue->lacks_gpus |= own && waiter->pending && order->lack.of[RESOURCE_GPU] > 0;
		any |= own && waiter->pending;
	}
	return any;
}

static size_t next_matched(const struct queue_plan *plan, size_t from)
{
	while (from < plan->queue->app_count && !plan->apps[from].matched)
		from++;
	return from;
}

static struct member *first_member(const struct taking *taking, const struct queue_plan *plan,
				   size_t rank)
{
	return taking->firsts[plan->apps[rank].app - plan->queue->apps];
}

/* All are taken at once, or the first to go would change the choice of the others. */
static uint64_t all_ready_ns(const struct taking *taking, const struct app_queue *queue)
{
	uint64_t ready_ns = 0;

	for (size_t i = 0; i < queue->app_count; i++) {
		const struct app *app = &queue->apps[i];

		for (size_t j = 0; j < app->container_count; j++) {
			const struct member *member =
				member_of_container(taking->firsts[i], &app->containers[j]);

			if (app->containers[j].chosen)
				ready_ns = MAX(ready_ns, planned_ready_ns(taking->ledger, member));
		}
	}
	return ready_ns;
}

/* The planner pools its victims. They are dealt out to the apps whose need it has matched. */
static void take_chosen(const struct queue_plan *plan, void *context)
{
	const struct taking *taking = context;
	size_t count = plan->queue->app_count, needy = next_matched(plan, 0);
	uint64_t ready_ns = all_ready_ns(taking, plan->queue);
	struct amount given = NO_AMOUNT;

	for (size_t i = count; needy < count && i-- > 0;) {
		const struct app *app = plan->apps[i].app;

		for (size_t j = app->container_count; j-- > 0;) {
			const struct container *container = &app->containers[j];
			struct member *waiter = first_member(taking, plan, needy);

			if (!container->chosen)
				continue;
			while (!waiter->pending)
				waiter++;
			take_for(taking->ledger, waiter,
				 member_of_container(first_member(taking, plan, i), container),
				 ready_ns);
			given = amount_add(given, container->size);
			if (amount_is_zero(lack_of(plan->apps[needy].need, given)) &&
			    next_matched(plan, needy + 1) < count) {
				needy = next_matched(plan, needy + 1);
				given = NO_AMOUNT;
			}
		}
	}
}

void follow_planner(struct ledger *ledger, struct queue_account *queue, struct snapshot *ret_input)
{
	struct snapshot input = { 0 };

	if (find_pending(ledger, queue) || ret_input) {
		AUTO_FREE struct member **firsts = NULL;

		queue->wanted_back = wanted_back(ledger, queue, as_served);
		firsts = describe_queue(ledger, queue, as_served, &input);
		plan_round(&input, take_chosen, &(struct taking){ ledger, firsts });
	}
	for (size_t i = 0; i < ledger->waiter_count; i++) {
		struct member *waiter = ledger->waiters[i];

		if (waiter->queue == queue && !waiter->served && !waiter->backed)
			waiter->job->notes.owed = false;
	}
	if (ret_input)
		*ret_input = input;
	else
		snapshot_free(&input);
}

const struct member *held_back_for(const struct ledger *ledger, const struct member *victim)
{
	const struct sched_job *job = victim->job;

	if (job->notes.cause != CAUSE_PLANNER || job->notes.owed)
		return NULL;
	for (size_t i = 0; i < ledger->waiter_count; i++) {
		const struct member *waiter = ledger->waiters[i];

		if (same_sched_id(waiter->job->id, job->notes.claimant) && !waiter->served &&
		    waiter != victim && !waiter->job->gated &&
		    (waiter->job->notes.owed ||
		     ledger->node->now_ns < job->since_ns + HOLD_BACK_NS))
			return waiter;
	}
	return NULL;
}
