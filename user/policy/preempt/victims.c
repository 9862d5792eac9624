// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Who may be preempted for whom, the fewest of them that will do, and what happens to each. */

#include "policy/preempt/ledger.h"

/* With no Grace and no MinRunTime, the planner could swap two jobs as fast as rounds come. */
#define LEAST_PLANNED_RUN_NS NS_PER_SEC

struct pick {
	struct member *victim;
	enum cause cause;
	bool lethal, checkpoint; /* the second counts only without the first */
	struct amount used, limit; /* of the user or queue that is over, before this loss */
};

/* A set of victims under trial. The ledger's accounts and budgets are as if they were taken. */
struct trial {
	struct ledger *ledger;
	struct member *waiter; /* NULL under memory pressure */
	struct amount lack;
	int64_t spare_mib; /* beyond the waiter's need, which checkpoints may fill */
	bool within_share, within_guarantee; /* the waiter, once started */
	size_t reach; /* how many of the candidates may be tried */
	bool may_kill; /* where the action is auto */
	bool take_young; /* whose MinRunTime is not over, and other second choices */

	struct pick *picks;
	size_t count;
	struct amount freed; /* without swap */
	int64_t swappable_mib, copied_mib;
};

static uint64_t mature_at_ns(const struct member *member)
{
	const struct sched_job *job = member->job;

	return job->phase == PHASE_RUNNING ? job->since_ns + member->queue->rules->min_run_ns : 0;
}

static bool is_checkpointed(const struct pick *pick)
{
	return pick->checkpoint && !pick->lethal;
}

static int64_t copied_by(const struct pick *pick)
{
	return is_checkpointed(pick) ? pick->victim->job->checkpoint_mib : 0;
}

/* After a checkpoint it may hold more memory than before, so that part can be negative. */
static struct amount freed_by(const struct pick *pick)
{
	struct amount freed = pick->victim->holds;

	if (pick->victim->taken)
		return NO_AMOUNT;
	if (!pick->lethal)
		freed = amount_subtract(freed, held_while_frozen(pick->victim->job));
	if (is_checkpointed(pick))
		freed.of[RESOURCE_GPU] = pick->victim->holds.of[RESOURCE_GPU];
	freed.of[RESOURCE_MEMORY] -= copied_by(pick);
	return usable_part(pick->victim->job, freed);
}

static int64_t swappable_by(const struct pick *pick)
{
	const struct member *victim = pick->victim;
	/* If its memory would not go to swap, its copy cannot be counted on to. */
	bool is_pinned = victim->swappable_mib == 0 && victim->job->pinned_mib > 0;

	return pick->lethal || is_pinned ? 0 : victim->swappable_mib + copied_by(pick);
}

/* What the victim's user and queue lose: a victim has to win all of it back before it runs again.
 */
static struct amount loss_by(const struct pick *pick)
{
	return pick->victim->taken ? NO_AMOUNT : pick->victim->holds;
}

static void include(struct trial *trial, const struct pick *pick)
{
	struct queue_account *queue = pick->victim->queue;

	trial->freed = amount_add(trial->freed, freed_by(pick));
	trial->swappable_mib += swappable_by(pick);
	trial->copied_mib += copied_by(pick);
	queue->budget = amount_subtract(queue->budget, loss_by(pick));
	ledger_credit(pick->victim, loss_by(pick));
}

static void exclude(struct trial *trial, const struct pick *pick)
{
	struct queue_account *queue = pick->victim->queue;

	trial->freed = amount_subtract(trial->freed, freed_by(pick));
	trial->swappable_mib -= swappable_by(pick);
	trial->copied_mib -= copied_by(pick);
	queue->budget = amount_add(queue->budget, loss_by(pick));
	ledger_charge(pick->victim, loss_by(pick));
}

static struct amount lack_after(const struct trial *trial, struct amount gain)
{
	struct amount lack = lack_of(trial->lack, gain);

	if (trial->copied_mib > 0)
		lack.of[RESOURCE_MEMORY] = MAX(trial->lack.of[RESOURCE_MEMORY] - trial->spare_mib -
						       gain.of[RESOURCE_MEMORY],
					       0);
	return lack;
}

static struct amount still_lacking(const struct trial *trial)
{
	struct amount gain = trial->freed;

	gain.of[RESOURCE_MEMORY] += MIN(trial->swappable_mib, trial->ledger->swap_mib);
	return lack_after(trial, gain);
}

static bool is_enough(const struct trial *trial)
{
	return amount_is_zero(still_lacking(trial));
}

static void add_pick(struct trial *trial, const struct pick *pick)
{
	include(trial, pick);
	ARRAY_APPEND(trial->picks, trial->count, *pick);
}

static void drop_picks(struct trial *trial)
{
	while (trial->count > 0)
		exclude(trial, &trial->picks[--trial->count]);
	free(TAKE_PTR(trial->picks));
}

static enum cause right_within_queue(const struct trial *trial, const struct member *victim)
{
	const struct member *waiter = trial->waiter;
	bool shares_first = waiter->queue->rules->planner.order_policy == USERLIMIT_FIRST;
	int rank = COMPARE(waiter->job->priority, victim->job->priority);
	bool lacks_shared = false;

	for (int i = 0; i < shared_resource_count(); i++)
		lacks_shared |= trial->lack.of[i] > 0 && victim->holds.of[i] > 0;
	if (waiter->queue->below_threshold ||
	    (follows_planner(waiter->queue) && victim->job->phase == PHASE_RUNNING))
		return CAUSE_NONE;
	if (rank > 0 && (!shares_first || waiter->user == victim->user))
		return CAUSE_PRIORITY;
	if ((rank == 0 || shares_first) && trial->within_share && waiter->user != victim->user &&
	    lacks_shared && !share_allows(victim, NO_AMOUNT))
		return CAUSE_SHARE;
	return CAUSE_NONE;
}

/* Another queue gives up only what it has borrowed; watts belong to no queue. */
static enum cause right_across_queues(const struct trial *trial, const struct member *victim)
{
	const struct account *total = &victim->queue->total;
	bool outranks = trial->waiter->job->priority > victim->job->priority;

	if (!amounts_overlap(amount_subtract(total->used, total->limit), trial->lack))
		return outranks && trial->lack.of[RESOURCE_WATTS] > 0 &&
				!amounts_overlap(trial->lack, total->limit) ?
			CAUSE_PRIORITY :
			CAUSE_NONE;
	if (trial->within_guarantee)
		return CAUSE_GUARANTEE;
	return outranks ? CAUSE_PRIORITY : CAUSE_NONE;
}

static enum cause right_to(const struct trial *trial, const struct member *victim)
{
	const struct sched_job *job = victim->job;

	if (!trial->waiter)
		return victim->queue->rules->basis == BASIS_MEASURED ? CAUSE_PRESSURE : CAUSE_NONE;
	if (job->id.job == trial->waiter->job->id.job || victim->served || job->notes.owed)
		return CAUSE_NONE;
	/* Freezing a victim changes the shares that justified it, but its memory is still owed. */
	if (trial->waiter->job->notes.owed && job->phase != PHASE_RUNNING &&
	    same_sched_id(job->notes.claimant, trial->waiter->job->id))
		return job->notes.cause;
	return victim->queue == trial->waiter->queue ? right_within_queue(trial, victim) :
						       right_across_queues(trial, victim);
}

/*
 * Of two waiters that are both owed, the first may start on what the second's victims freed. The
 * second then needs the push that the first's victims were spared.
 */
static bool is_in_pool(const struct trial *trial, const struct member *victim)
{
	const struct sched_job *job = victim->job;

	return trial->take_young && trial->waiter && trial->waiter->job->notes.owed &&
		job->phase == PHASE_FROZEN && !job->notes.owed && !victim->served &&
		victim->queue->rules->action != ACTION_KILL &&
		job->priority <= trial->waiter->job->priority;
}

/* Whether the node and its user have the memory for it, beside the trial's other checkpoints. */
static bool can_checkpoint(const struct trial *trial, const struct member *victim)
{
	const struct sched_job *job = victim->job;
	int64_t unused_mib = victim->holds.of[RESOURCE_MEMORY] - resident_mib(victim);
	int64_t users_mib = job->checkpoint_mib;

	if (!job->may_checkpoint || victim->taken)
		return false;
	for (const struct pick *pick = trial->picks; pick && pick < trial->picks + trial->count;
	     pick++)
		users_mib += pick->victim->job->uid == job->uid ? copied_by(pick) : 0;
	return users_mib <= job->room_mib &&
		job->checkpoint_mib + trial->copied_mib + trial->ledger->copied_mib <=
		MAX(trial->ledger->free.of[RESOURCE_MEMORY], 0) + unused_mib;
}

static bool may_take(const struct trial *trial, struct member *victim, struct pick *ret)
{
	enum preempt_action action = victim->queue->rules->action;
	enum cause cause = right_to(trial, victim);
	bool pooled = cause == CAUSE_NONE && is_in_pool(trial, victim);
	const struct account *over = cause == CAUSE_SHARE ? victim->user : &victim->queue->total;
	bool lethal = !victim->job->unkillable &&
		(action == ACTION_KILL || (action == ACTION_AUTO && trial->may_kill));

	if (pooled) {
		cause = victim->job->notes.cause;
		lethal = false;
	}
	if (cause == CAUSE_NONE || victim->job->order.lethal ||
	    (!trial->take_young && mature_at_ns(victim) > trial->ledger->node->now_ns))
		return false;
	*ret = (struct pick){ victim, cause,	  lethal && !victim->taken,
			      false,  over->used, over->limit };
	ret->checkpoint =
		trial->lack.of[RESOURCE_GPU] > 0 && !pooled && can_checkpoint(trial, victim);
	return (ret->lethal || !victim->job->unfreezable) &&
		(!trial->waiter || amount_is_zero(lack_of(loss_by(ret), victim->queue->budget)));
}

static bool helps(const struct trial *trial, const struct pick *pick)
{
	struct amount gain = freed_by(pick);

	if (trial->swappable_mib < trial->ledger->swap_mib)
		gain.of[RESOURCE_MEMORY] += swappable_by(pick);
	return amounts_overlap(gain, still_lacking(trial));
}

/* From the most deserving down, lets go of each victim that the others make unnecessary. */
static void spare_the_unneeded(struct trial *trial)
{
	for (size_t i = trial->count; i-- > 0;) {
		exclude(trial, &trial->picks[i]);
		if (is_enough(trial))
			memmove(&trial->picks[i], &trial->picks[i + 1],
				(--trial->count - i) * sizeof(struct pick));
		else
			include(trial, &trial->picks[i]);
	}
}

/* Clears one of the pick's flags, unless the victims are then too few. */
static void try_without(struct trial *trial, struct pick *pick, bool *flag)
{
	exclude(trial, pick);
	*flag = false;
	include(trial, pick);
	if (is_enough(trial))
		return;
	exclude(trial, pick);
	*flag = true;
	include(trial, pick);
}

static void kill_only_where_needed(struct trial *trial)
{
	for (size_t i = trial->count; i-- > 0;) {
		struct pick *pick = &trial->picks[i];

		if (!pick->lethal || pick->victim->queue->rules->action != ACTION_AUTO ||
		    pick->victim->job->unfreezable)
			continue;
		pick->checkpoint &= can_checkpoint(trial, pick->victim);
		try_without(trial, pick, &pick->lethal);
	}
}

/* A checkpoint is a risk, which a victim that is taken for something else is spared. */
static void checkpoint_only_where_needed(struct trial *trial)
{
	for (size_t i = trial->count; i-- > 0;) {
		struct pick *pick = &trial->picks[i];

		if (is_checkpointed(pick))
			try_without(trial, pick, &pick->checkpoint);
	}
}

/* A quick way past the victims of the waiters ahead, of which a long queue has many. */
static bool is_spent(const struct trial *trial, const struct member *victim)
{
	return victim->taken &&
		(victim->swappable_mib == 0 || trial->lack.of[RESOURCE_MEMORY] == 0 ||
		 trial->ledger->swap_mib == 0);
}

static bool gather(struct trial *trial)
{
	bool enough = false;
	struct pick pick;

	for (size_t i = 0; i < trial->reach && !enough; i++) {
		struct member *victim = trial->ledger->candidates[i];

		if (is_spent(trial, victim) || !may_take(trial, victim, &pick) ||
		    !helps(trial, &pick))
			continue;
		add_pick(trial, &pick);
		enough = is_enough(trial);
	}
	if (!enough) {
		drop_picks(trial);
		return false;
	}
	spare_the_unneeded(trial);
	return true;
}

/* Replaces several victims by one that is enough alone and no more deserving than they are. */
static void prefer_one(struct trial *trial)
{
	const struct member *last = trial->picks[trial->count - 1].victim;
	struct pick pick;

	for (size_t i = 0; i < trial->count; i++)
		if (trial->picks[i].victim->taken ||
		    trial->picks[i].victim->job->notes.cause != CAUSE_NONE)
			return;
	drop_picks(trial);
	for (size_t i = 0; i < trial->reach; i++) {
		struct member *victim = trial->ledger->candidates[i];

		if (victim->queue != last->queue || victim->job->priority > last->job->priority ||
		    !may_take(trial, victim, &pick))
			continue;
		add_pick(trial, &pick);
		if (is_enough(trial))
			return;
		drop_picks(trial);
	}
	gather(trial);
}

static bool find_victims(struct trial *trial, bool may_kill, bool take_young)
{
	trial->may_kill = may_kill;
	trial->take_young = take_young;
	if (!gather(trial))
		return false;
	if (trial->count > 1)
		prefer_one(trial);
	kill_only_where_needed(trial);
	spare_the_unneeded(trial);
	checkpoint_only_where_needed(trial);
	return true;
}

/* Most of a long queue can get nothing, so that is found out first, in one search. */
static bool find_least_harm(struct trial *trial)
{
	trial->may_kill = trial->take_young = true;
	if (!gather(trial))
		return false;
	drop_picks(trial);
	/* Waiting out a MinRunTime does less harm than a kill. */
	return find_victims(trial, false, false) || find_victims(trial, false, true) ||
		find_victims(trial, true, false) || find_victims(trial, true, true);
}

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
		when.mature_ns = MAX(when.mature_ns, mature_at_ns(trial->picks[i].victim));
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
		MIN(lack_after(trial, trial->freed).of[RESOURCE_MEMORY], ledger->swap_mib);

	ledger->decisions++;
	ledger->coming = amount_add(ledger->coming, trial->freed);
	ledger->copied_mib += trial->copied_mib;
	for (const struct pick *pick = trial->picks; pick < trial->picks + trial->count; pick++) {
		struct member *victim = pick->victim;
		struct sched_job *job = victim->job;
		int64_t swap_out_mib = MIN(to_swap_out_mib, swappable_by(pick));

		to_swap_out_mib -= swap_out_mib;
		victim->taken = true;
		victim->swappable_mib = swappable_by(pick) - swap_out_mib;
		ledger->swap_mib -= swap_out_mib;
		ledger->coming.of[RESOURCE_MEMORY] += swap_out_mib;
		if (!act)
			continue;
		job->order.swap_out_mib += swap_out_mib;
		job->order.checkpoint |= is_checkpointed(pick);
		if (job->phase == PHASE_RUNNING)
			job->notes.due = victim->holds;
		if (pick->lethal)
			job->order.kind = ORDER_KILL;
		else if (job->phase == PHASE_RUNNING)
			job->order.kind = ORDER_FREEZE;
	}
	free(TAKE_PTR(trial->picks));
}

/* Whether any right could apply, so that a long queue of equal jobs costs no search. */
static bool has_any_right(const struct trial *trial)
{
	const struct member *waiter = trial->waiter;

	return waiter->job->priority > trial->ledger->lowest_priority || waiter->job->notes.owed ||
		(trial->within_share && waiter->queue->user_count > 1) ||
		(trial->within_guarantee && trial->ledger->node->queue_count > 1);
}

/* Taking a victim gives no right to another, except for watts. So this needs no ranking. */
static bool could_be_enough(const struct trial *trial)
{
	struct amount most = NO_AMOUNT;

	if (trial->lack.of[RESOURCE_WATTS] > 0 || trial->waiter->job->notes.owed)
		return true;
	for (size_t i = 0; i < trial->reach; i++) {
		const struct member *victim = trial->ledger->candidates[i];

		if (right_to(trial, victim) != CAUSE_NONE)
			most = amount_add(most, victim->holds);
	}
	return amount_is_zero(lack_of(trial->lack, most));
}

/* A user's new jobs of one size and priority have the same rights, so one search serves all. */
static bool finds_victims(struct trial *trial)
{
	const struct member *waiter = trial->waiter;
	const struct sched_job *job = waiter->job;
	struct futile_search *futile = &waiter->user->futile;
	bool is_new = job->phase == PHASE_WAITING && job->id.step == 0 && !job->notes.owed;

	if (is_new && futile->decisions == trial->ledger->decisions &&
	    futile->priority == job->priority && amount_equals(futile->need, waiter->need) &&
	    amount_equals(futile->lack, trial->lack))
		return false;
	list_candidates(trial->ledger);
	trial->reach = trial->ledger->candidate_count;
	if (could_be_enough(trial)) {
		rank_candidates(trial->ledger);
		if (find_least_harm(trial))
			return true;
	}
	if (is_new)
		*futile = (struct futile_search){ trial->ledger->decisions, job->priority,
						  waiter->need, trial->lack };
	return false;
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

	if (!has_any_right(&trial) || !finds_victims(&trial))
		return WAIT_CAPACITY;
	for (size_t i = 0; i < trial.count; i++)
		if (mature_at_ns(trial.picks[i].victim) > now_ns)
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
	struct pick pick = {
		victim, CAUSE_PLANNER,
		.lethal = !job->unkillable &&
			(victim->queue->rules->action == ACTION_KILL || job->unfreezable),
		.checkpoint = order->lack.of[RESOURCE_GPU] > 0 && can_checkpoint(&trial, victim)
	};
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
	add_pick(&trial, &pick);
	warn(&trial, &pick);
	book_victims(&trial, ready_ns <= now_ns);
	if (ready_ns <= now_ns)
		waiter->job->notes.owed = true;
	else
		ledger->next_ns = MIN(ledger->next_ns, ready_ns);
}

/* Stopping everybody would help nobody: the most deserving, who hold a margin's worth, run on. */
static size_t reach_under_pressure(const struct ledger *ledger, int64_t margin_mib)
{
	size_t reach = ledger->candidate_count;

	for (int64_t spared_mib = 0; reach > 0 && spared_mib < margin_mib; reach--) {
		const struct member *member = ledger->candidates[reach - 1];

		if (member->job->phase != PHASE_RUNNING)
			break;
		if (member->queue->rules->basis == BASIS_MEASURED)
			spared_mib += resident_mib(member);
	}
	return reach;
}

/* When nothing frees enough, one more job a round at least stops growing. */
static void stop_one(struct trial *trial)
{
	struct pick pick;

	for (size_t i = 0; i < trial->reach && trial->count == 0; i++) {
		struct member *victim = trial->ledger->candidates[i];

		trial->may_kill = MIN(victim->swappable_mib, trial->ledger->swap_mib) == 0;
		if (victim->job->phase == PHASE_RUNNING && resident_mib(victim) > 0 &&
		    may_take(trial, victim, &pick))
			add_pick(trial, &pick);
	}
}

void relieve_pressure(struct ledger *ledger, int64_t lack_mib, int64_t margin_mib)
{
	struct trial trial = { .ledger = ledger, .lack = { { [RESOURCE_MEMORY] = lack_mib } } };

	rank_candidates(ledger);
	trial.reach = reach_under_pressure(ledger, margin_mib);
	if (!find_victims(&trial, false, true) && !find_victims(&trial, true, true))
		stop_one(&trial);
	for (size_t i = 0; i < trial.count; i++)
		warn(&trial, &trial.picks[i]);
	book_victims(&trial, true);
}
