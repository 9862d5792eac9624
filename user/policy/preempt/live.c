// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* One live round: relieve memory pressure, then serve the waiters in order. */

#include "policy/preempt/ledger.h"

static int64_t margin_mib(const struct live_node *node)
{
	return (int64_t)((double)node->capacity.of[RESOURCE_MEMORY] * node->memory_margin);
}

/* Relief and resumption aim beyond the margin, so that the next sample does not undo them. */
static int64_t headroom_mib(const struct live_node *node)
{
	return margin_mib(node) * 3 / 2;
}

static bool runs_by_measure(const struct member *member)
{
	return member->queue && member->queue->rules->basis == BASIS_MEASURED &&
		member->job->phase == PHASE_RUNNING;
}

static void watch_pressure(struct ledger *ledger)
{
	const struct live_node *node = ledger->node;
	int64_t unused_mib = ledger->unused_mib;

	for (size_t i = 0; i < node->job_count; i++) {
		const struct member *member = &ledger->members[i];

		if (runs_by_measure(member))
			ledger->overcommitted_mib += member->holds.of[RESOURCE_MEMORY];
		if (member->job->phase == PHASE_DYING)
			unused_mib += resident_mib(member);
	}
	if (ledger->overcommitted_mib > 0 && unused_mib < margin_mib(node))
		relieve_pressure(ledger, headroom_mib(node) - unused_mib, margin_mib(node));
}

/* A victim of pressure waits for real free memory, unless next to nothing else is left running. */
static bool lacks_headroom(const struct ledger *ledger, const struct member *waiter)
{
	const struct sched_job *job = waiter->job;

	return job->notes.cause == CAUSE_PRESSURE &&
		ledger->overcommitted_mib >= margin_mib(ledger->node) &&
		ledger->unused_mib - waiter->need.of[RESOURCE_MEMORY] < headroom_mib(ledger->node);
}

/*
 * What is kept for waiters ahead that may not be passed. A suspended job is not held back, for
 * they may be waiting for its memory; nor is a queue kept from its guarantee by a borrower.
 */
static struct amount reserved_against(const struct ledger *ledger, struct member *waiter)
{
	bool owner = guarantee_allows(waiter->queue, waiter->need);
	struct amount reserved = NO_AMOUNT;

	if (waiter->job->phase == PHASE_FROZEN)
		return reserved;
	for (size_t i = 0; i < ledger->node->queue_count; i++) {
		const struct queue_account *queue = &ledger->queues[i];
		struct amount kept = queue->reserved;

		if (!owner || queue == waiter->queue)
			kept = amount_add(kept, queue->reserved_borrowing);
		if (amounts_overlap(kept, waiter->need))
			waiter->job->order.obstacle = queue->reserver;
		reserved = amount_add(reserved, kept);
	}
	return reserved;
}

static void keep_for(const struct member *waiter, struct amount amount, struct amount *kept)
{
	*kept = amount_add(*kept, amount);
	if (!waiter->queue->reserver.job)
		waiter->queue->reserver = waiter->job->id;
}

/* Keeping the node idle is pointless for a waiter that could not start even then. */
static void reserve(const struct ledger *ledger, const struct member *waiter)
{
	struct queue_account *queue = waiter->queue;
	struct amount ceiling = amount_subtract(ledger->ceiling, waiter->holds);
	struct amount *kept =
		waiter->within_guarantee ? &queue->reserved : &queue->reserved_borrowing;
	const struct sched_job *job = waiter->job;

	if (job->gated && job->kept_gpus > 0)
		keep_for(waiter, (struct amount){ { [RESOURCE_GPU] = job->kept_gpus } }, kept);
	if ((waiter->overdue || job->phase == PHASE_FROZEN || job->notes.owed) && !job->gated &&
	    job->order.wait != WAIT_USER_GPUS && amount_is_zero(lack_of(waiter->need, ceiling)))
		keep_for(waiter, waiter->need, kept);
}

static void start(struct ledger *ledger, struct member *waiter)
{
	struct sched_job *job = waiter->job;
	struct amount due = job->notes.owed ? waiter->need : NO_AMOUNT;

	if (job->phase == PHASE_FROZEN)
		due = amount_add(waiter->need, waiter->holds);
	waiter->served = true;
	job->order.kind = ORDER_START;
	job->notes = (struct sched_notes){ .due = due };
	job->order.holds = amount_add(waiter->holds, waiter->need);
	ledger->decisions++;
	ledger->free = amount_subtract(ledger->free, waiter->need);
	ledger->unheld = amount_subtract(ledger->unheld, waiter->need);
	ledger->unused_mib -= waiter->need.of[RESOURCE_MEMORY];
	if (waiter->queue->rules->basis == BASIS_MEASURED)
		ledger->overcommitted_mib += due.of[RESOURCE_MEMORY];
	ledger_charge(waiter, waiter->need);
	waiter->user->gpus += waiter->need.of[RESOURCE_GPU];
}

/* The waiter counts on what is coming first, so that what is free now can still go to others. */
static void set_aside(struct ledger *ledger, struct member *waiter)
{
	struct amount later = amount_clip(waiter->need, ledger->coming);

	waiter->served = true;
	ledger->decisions++;
	if (!ledger->set_aside_for.job && !amount_equals(later, waiter->need))
		ledger->set_aside_for = waiter->job->id;
	ledger->coming = amount_subtract(ledger->coming, later);
	ledger->free = amount_subtract(ledger->free, amount_subtract(waiter->need, later));
	ledger_charge(waiter, waiter->need);
	waiter->user->gpus += waiter->need.of[RESOURCE_GPU];
}

static bool passes_user_gpus(const struct member *waiter)
{
	int64_t need = waiter->need.of[RESOURCE_GPU];

	return need > 0 && waiter->job->uid != 0 &&
		(uint64_t)(waiter->user->gpus + need) > waiter->queue->rules->max_user_gpus;
}

static enum wait_kind serve(struct ledger *ledger, struct member *waiter)
{
	struct amount reserved = reserved_against(ledger, waiter);
	struct amount available = amount_subtract(ledger->free, reserved);
	struct amount lack = lack_of(waiter->need, amount_add(available, ledger->coming));
	struct order *order = &waiter->job->order;
	const struct member *claimant;

	order->lack = lack_of(waiter->need, available);
	if (waiter->job->gated)
		return WAIT_GATE;
	if (waiter->taken)
		return WAIT_CAPACITY;
	if (passes_user_gpus(waiter)) {
		order->limit.of[RESOURCE_GPU] = (int64_t)waiter->queue->rules->max_user_gpus;
		return WAIT_USER_GPUS;
	}
	if (lacks_headroom(ledger, waiter))
		return WAIT_HEADROOM;
	if (amount_is_zero(lack) && (claimant = held_back_for(ledger, waiter))) {
		order->lack = NO_AMOUNT;
		order->obstacle = claimant->job->id;
		return WAIT_BEHIND;
	}
	if (amount_is_zero(order->lack))
		return WAIT_NONE;
	if (amount_is_zero(lack))
		return WAIT_VICTIMS;
	if (amounts_overlap(reserved, lack))
		return WAIT_BEHIND;
	return waiter->job->impatient ?
		WAIT_CAPACITY :
		preempt_for(ledger, waiter, amount_add(available, ledger->coming));
}

/*
 * Starting a borrower ahead of an owner would only have the owner preempt somebody. So with
 * `owners_first`, a waiter that fits on borrowed capacity is only kept its place. Returns whether
 * any was, and the waiters have to be served again.
 */
static bool serve_waiters(struct ledger *ledger, bool owners_first)
{
	bool deferred = false;

	for (size_t i = 0; i < ledger->node->queue_count; i++) {
		ledger->queues[i].reserved = ledger->queues[i].reserved_borrowing = NO_AMOUNT;
		ledger->queues[i].reserver = (struct sched_id){ 0 };
	}
	for (size_t i = 0; i < ledger->waiter_count; i++) {
		struct member *waiter = ledger->waiters[i];
		struct sched_job *job = waiter->job;
		enum wait_kind wait;

		if (waiter->served)
			continue;
		job->order.need = waiter->need;
		job->order.free = amount_positive(ledger->unheld);
		job->order.wait = wait = serve(ledger, waiter);
		if (wait == WAIT_NONE && owners_first && !job->notes.owed &&
		    !guarantee_allows(waiter->queue, waiter->need)) {
			keep_for(waiter, waiter->need, &waiter->queue->reserved_borrowing);
			deferred = true;
		} else if (wait == WAIT_NONE) {
			start(ledger, waiter);
		} else if (wait == WAIT_VICTIMS || wait == WAIT_MIN_RUN) {
			set_aside(ledger, waiter);
		} else {
			/* The planner may take several rounds to make room. */
			job->notes.owed &= follows_planner(waiter->queue);
			reserve(ledger, waiter);
		}
	}
	return deferred;
}

/*
 * After the capacity has shrunk, frozen jobs that cannot go to swap may each lack memory that only
 * the others hold. Nothing would ever end, so the first of them runs with what it has.
 */
static void break_deadlock(struct ledger *ledger)
{
	int64_t free_mib = ledger->node->capacity.of[RESOURCE_MEMORY];
	struct member *first = NULL;

	for (size_t i = 0; i < ledger->node->job_count; i++) {
		const struct member *member = &ledger->members[i];
		enum phase phase = member->job->phase;

		if (member->job->foreign)
			continue;
		if (member->served || (phase != PHASE_FROZEN && phase != PHASE_WAITING))
			return;
		free_mib -= member->holds.of[RESOURCE_MEMORY];
	}
	for (size_t i = 0; i < ledger->waiter_count; i++) {
		struct member *waiter = ledger->waiters[i];
		struct amount lack = lack_of(waiter->need, ledger->free);

		if (waiter->job->phase != PHASE_FROZEN || waiter->job->gated ||
		    waiter->holds.of[RESOURCE_MEMORY] == 0)
			continue;
		if (waiter->need.of[RESOURCE_MEMORY] <= MAX(free_mib, 0))
			return;
		lack.of[RESOURCE_MEMORY] = 0;
		if (!first && amount_is_zero(lack) && !passes_user_gpus(waiter))
			first = waiter;
	}
	if (first) {
		first->job->order.wait = WAIT_NONE;
		start(ledger, first);
	}
}

static void withdraw_warnings(struct live_node *node)
{
	for (size_t i = 0; i < node->job_count; i++) {
		struct sched_job *job = &node->jobs[i];

		if (job->phase == PHASE_RUNNING && job->notes.cause != CAUSE_NONE &&
		    !job->order.victim) {
			job->order.kind = ORDER_WITHDRAW;
			job->notes = (struct sched_notes){ .due = job->notes.due };
		}
	}
}

/* Numbers those who still wait, and tells each what is free now. Returns how many there are. */
static size_t close_queue(const struct ledger *ledger)
{
	struct amount free = amount_positive(ledger->unheld);
	size_t count = 0;

	for (size_t i = 0; i < ledger->waiter_count; i++) {
		struct order *order = &ledger->waiters[i]->job->order;

		if (order->wait == WAIT_NONE)
			continue;
		order->place = ++count;
		order->free = free;
		if (order->wait == WAIT_CAPACITY)
			order->obstacle = ledger->set_aside_for;
	}
	return count;
}

static struct live_summary run_round(struct live_node *node, struct amount *ret_queue_use,
				     size_t shown_queue, struct snapshot *ret_input)
{
	struct live_summary summary = { 0 };
	struct ledger ledger;

	ledger_open(node, &ledger);
	summary.free = amount_positive(ledger.free);
	summary.overdrawn = amount_subtract(summary.free, ledger.free);
	summary.unused_mib = ledger.unused_mib;
	for (size_t i = 0; ret_queue_use && i < node->queue_count; i++)
		ret_queue_use[i] = ledger.queues[i].total.used;
	rank_waiters(&ledger);
	watch_pressure(&ledger);
	if (serve_waiters(&ledger, true))
		serve_waiters(&ledger, false);
	for (size_t i = 0; i < node->queue_count; i++)
		if (follows_planner(&ledger.queues[i]))
			follow_planner(&ledger, &ledger.queues[i],
				       i == shown_queue ? ret_input : NULL);
	break_deadlock(&ledger);
	summary.waiter_count = close_queue(&ledger);
	withdraw_warnings(node);
	summary.spare = ledger.free;
	for (size_t i = 0; i < node->queue_count; i++)
		summary.spare = amount_subtract(
			summary.spare,
			amount_add(ledger.queues[i].reserved, ledger.queues[i].reserved_borrowing));
	summary.spare = amount_positive(summary.spare);
	summary.next_ns = ledger.next_ns;
	ledger_close(&ledger);
	return summary;
}

struct live_summary live_round(struct live_node *node, struct amount *ret_queue_use)
{
	return run_round(node, ret_queue_use, 0, NULL);
}

bool live_round_is_uncontested(const struct live_node *node, const struct live_summary *summary,
			       bool overcommitted)
{
	for (size_t i = 0; i < node->queue_count; i++)
		if (node->queues[i].victims == VICTIMS_PLANNER)
			return false;
	for (size_t i = 0; i < node->job_count; i++) {
		const struct sched_job *job = &node->jobs[i];

		if (job->order.victim || job->phase == PHASE_FREEZING ||
		    job->phase == PHASE_FROZEN ||
		    job->order.kind != (job->phase == PHASE_WAITING ? ORDER_START : ORDER_NONE))
			return false;
	}
	return !overcommitted || summary->unused_mib >= margin_mib(node);
}

void live_planner_input(struct live_node *node, size_t queue, struct snapshot *ret)
{
	run_round(node, NULL, queue, ret);
}

struct amount live_growth(const struct live_summary *summary, struct amount asked,
			  struct amount granted, struct amount used, bool imposed)
{
	used = amount_positive(amount_subtract(used, granted));
	if (!imposed)
		used = amount_positive(amount_subtract(used, summary->overdrawn));
	return amount_positive(amount_subtract(asked, amount_add(granted, used)));
}
