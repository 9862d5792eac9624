// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Warns the victims that a trial has found, and takes them when their time comes. */

#include "policy/preempt/trial.h"

/* With no Grace and no MinRunTime, the planner could swap two jobs as fast as rounds come. */
#define LEAST_PLANNED_RUN_NS NS_PER_SEC

/* Records the victim as this waiter's, unless an earlier one has it. Returns when its grace ends.
 */
static uint64_t warn(struct trial *trial, const struct pick *pick)
{
	struct sched_job *job = pick->victim->job;
	uint64_t grace_ns = pick->victim->queue->rules->grace_ns;
	struct order *order = &job->order;

	if (!order->victim) {
		order->victim = true;
		order->lethal = pick->lethal;
		order->warn = job->notes.cause == CAUSE_NONE;
		order->size = pick->victim->holds;
		order->used = pick->used;
		order->limit = pick->limit;
		order->claim = trial->waiter ? trial->waiter->need : trial->lack;
		order->claim_free = amount_positive(trial->ledger->unheld);
		if (order->warn)
			job->notes.warned_ns = trial->ledger->node->now_ns;
		job->notes.cause = pick->cause;
		job->notes.claimant =
			trial->waiter ? trial->waiter->job->id : (struct sched_id){ 0 };
	}
	return trial->waiter && job->phase == PHASE_RUNNING ? job->notes.warned_ns + grace_ns : 0;
}

/* Nobody is warned until all may be, nor taken until all may be, so that none suffers in vain. */
static struct timing warn_together(struct trial *trial, struct timing when)
{
	for (size_t i = 0; i < trial->count; i++)
		when.mature_ns = MAX(when.mature_ns, member_mature_ns(trial->picks[i].victim));
	if (when.mature_ns > trial->ledger->node->now_ns)
		return (struct timing){ when.mature_ns, when.mature_ns };
	for (size_t i = 0; i < trial->count; i++) {
		uint64_t grace_end_ns = warn(trial, &trial->picks[i]);

		when.ready_ns = MAX(when.ready_ns, grace_end_ns);
	}
	return when;
}

/* Books what the victims free, swapping out no more than is needed, and acts if it is time. */
static void book_victims(struct trial *trial, bool act)
{
	struct ledger *ledger = trial->ledger;
	int64_t to_swap_out_mib =
		MIN(trial_lack_after(trial, trial->freed).of[RESOURCE_MEMORY], ledger->swap_mib);

	ledger->decisions++;
	ledger->coming = amount_add(ledger->coming, trial->freed);
	ledger->copied_mib += trial->copied_mib;
	for (const struct pick *pick = trial->picks; pick < trial->picks + trial->count; pick++) {
		struct member *victim = pick->victim;
		struct sched_job *job = victim->job;
		int64_t swap_out_mib = MIN(to_swap_out_mib, pick_swappable_mib(pick));

		to_swap_out_mib -= swap_out_mib;
		victim->taken = true;
		victim->swappable_mib = pick_swappable_mib(pick) - swap_out_mib;
		ledger->swap_mib -= swap_out_mib;
		ledger->coming.of[RESOURCE_MEMORY] += swap_out_mib;
		if (!act)
			continue;
		job->order.swap_out_mib += swap_out_mib;
		job->order.checkpoint |= pick_is_checkpointed(pick);
		if (job->phase == PHASE_RUNNING)
			job->notes.due = victim->holds;
		if (pick->lethal)
			job->order.kind = ORDER_KILL;
		else if (job->phase == PHASE_RUNNING)
			job->order.kind = ORDER_FREEZE;
	}
	free(TAKE_PTR(trial->picks));
}

enum wait_kind preempt_for(struct ledger *ledger, struct member *waiter, struct amount available)
{
	struct trial trial = { .ledger = ledger,
			       .waiter = waiter,
			       .lack = lack_of(waiter->need, available),
			       .spare_mib = MAX(available.of[RESOURCE_MEMORY] -
							waiter->need.of[RESOURCE_MEMORY],
						0),
			       .within_share = share_allows(waiter, waiter->need),
			       .within_guarantee = guarantee_allows(waiter->queue, waiter->need) };
	uint64_t now_ns = ledger->node->now_ns;
	struct timing when = { 0 };

	if (!trial_find_for_waiter(&trial))
		return WAIT_CAPACITY;
	for (size_t i = 0; i < trial.count; i++)
		if (member_mature_ns(trial.picks[i].victim) > now_ns)
			waiter->job->order.obstacle = trial.picks[i].victim->job->id;
	if (amounts_overlap(ledger->coming, waiter->need))
		when = ledger->coming_when;
	when = warn_together(&trial, when);
	book_victims(&trial, when.ready_ns <= now_ns);
	if (when.ready_ns <= now_ns)
		waiter->job->notes.owed = true;
	else
		ledger->next_ns = MIN(ledger->next_ns, when.ready_ns);
	ledger->coming_when.mature_ns = MAX(ledger->coming_when.mature_ns, when.mature_ns);
	ledger->coming_when.ready_ns = MAX(ledger->coming_when.ready_ns, when.ready_ns);
	return when.mature_ns > now_ns ? WAIT_MIN_RUN : WAIT_VICTIMS;
}

/* One that this round starts is as young as can be. */
static uint64_t planned_mature_ns(const struct ledger *ledger, const struct member *victim)
{
	const struct sched_job *job = victim->job;

	return (job->order.kind == ORDER_START ? ledger->node->now_ns : job->since_ns) +
		MAX(victim->queue->rules->min_run_ns, LEAST_PLANNED_RUN_NS);
}

uint64_t planned_ready_ns(const struct ledger *ledger, const struct member *victim)
{
	const struct sched_notes *notes = &victim->job->notes;
	uint64_t warned_ns = notes->cause == CAUSE_NONE ? ledger->node->now_ns : notes->warned_ns;

	return MAX(warned_ns + victim->queue->rules->grace_ns, planned_mature_ns(ledger, victim));
}

/* Its memory is left to later rounds, which swap it out or, under auto, may kill it for that. */
void take_for(struct ledger *ledger, struct member *waiter, struct member *victim,
	      uint64_t ready_ns)
{
	const struct sched_job *job = victim->job;
	struct order *order = &waiter->job->order;
	struct trial trial = { .ledger = ledger, .waiter = waiter, .spare_mib = INT32_MAX };
	struct pick pick = { victim, CAUSE_PLANNER,
			     .lethal = !job->unkillable &&
				     (victim->queue->rules->action == ACTION_KILL ||
				      job->unfreezable),
			     .checkpoint = order->lack.of[RESOURCE_GPU] > 0 &&
				     trial_can_checkpoint(&trial, victim) };
	uint64_t now_ns = ledger->node->now_ns, mature_ns = planned_mature_ns(ledger, victim);

	waiter->backed = true;
	if (mature_ns > now_ns) {
		order->wait = WAIT_MIN_RUN;
		order->obstacle = job->id;
		ledger->next_ns = MIN(ledger->next_ns, mature_ns);
		return;
	}
	if (order->wait != WAIT_MIN_RUN)
		order->wait = WAIT_VICTIMS;
	trial_add_pick(&trial, &pick);
	warn(&trial, &pick);
	book_victims(&trial, ready_ns <= now_ns);
	if (ready_ns <= now_ns)
		waiter->job->notes.owed = true;
	else
		ledger->next_ns = MIN(ledger->next_ns, ready_ns);
}

void relieve_pressure(struct ledger *ledger, int64_t lack_mib, int64_t margin_mib)
{
	struct trial trial = { .ledger = ledger, .lack = { { [RESOURCE_MEMORY] = lack_mib } } };

	trial_find_for_pressure(&trial, margin_mib);
	for (size_t i = 0; i < trial.count; i++)
		warn(&trial, &trial.picks[i]);
	book_victims(&trial, true);
}
