// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/preempt/trial.h"

uint64_t member_mature_ns(const struct member *member)
{
	const struct sched_job *job = member->job;

	return job->phase == PHASE_RUNNING ? job->since_ns + member->queue->rules->min_run_ns : 0;
}

bool pick_is_checkpointed(const struct pick *pick)
{
	return pick->checkpoint && !pick->lethal;
}

static int64_t copied_by(const struct pick *pick)
{
	return pick_is_checkpointed(pick) ? pick->victim->job->checkpoint_mib : 0;
}

/* After a checkpoint it may hold more memory than before, so that part can be negative. */
static struct amount freed_by(const struct pick *pick)
{
	struct amount freed = pick->victim->holds;

	if (pick->victim->taken)
		return NO_AMOUNT;
	if (!pick->lethal)
		freed = amount_subtract(freed, held_while_frozen(pick->victim->job));
	if (pick_is_checkpointed(pick))
		freed.of[RESOURCE_GPU] = pick->victim->holds.of[RESOURCE_GPU];
	freed.of[RESOURCE_MEMORY] -= copied_by(pick);
	return usable_part(pick->victim->job, freed);
}

int64_t pick_swappable_mib(const struct pick *pick)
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
	trial->swappable_mib += pick_swappable_mib(pick);
	trial->copied_mib += copied_by(pick);
	queue->budget = amount_subtract(queue->budget, loss_by(pick));
	ledger_credit(pick->victim, loss_by(pick));
}

static void exclude(struct trial *trial, const struct pick *pick)
{
	struct queue_account *queue = pick->victim->queue;

	trial->freed = amount_subtract(trial->freed, freed_by(pick));
	trial->swappable_mib -= pick_swappable_mib(pick);
	trial->copied_mib -= copied_by(pick);
	queue->budget = amount_add(queue->budget, loss_by(pick));
	ledger_charge(pick->victim, loss_by(pick));
}

struct amount trial_lack_after(const struct trial *trial, struct amount gain)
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
	return trial_lack_after(trial, gain);
}

static bool is_enough(const struct trial *trial)
{
	return amount_is_zero(still_lacking(trial));
}

void trial_add_pick(struct trial *trial, const struct pick *pick)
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

bool trial_can_checkpoint(const struct trial *trial, const struct member *victim)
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
	    (!trial->take_young && member_mature_ns(victim) > trial->ledger->node->now_ns))
		return false;
	*ret = (struct pick){ victim, cause,	  lethal && !victim->taken,
			      false,  over->used, over->limit };
	ret->checkpoint =
		trial->lack.of[RESOURCE_GPU] > 0 && !pooled && trial_can_checkpoint(trial, victim);
	return (ret->lethal || !victim->job->unfreezable) &&
		(!trial->waiter || amount_is_zero(lack_of(loss_by(ret), victim->queue->budget)));
}

static bool helps(const struct trial *trial, const struct pick *pick)
{
	struct amount gain = freed_by(pick);

	if (trial->swappable_mib < trial->ledger->swap_mib)
		gain.of[RESOURCE_MEMORY] += pick_swappable_mib(pick);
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
		pick->checkpoint &= trial_can_checkpoint(trial, pick->victim);
		try_without(trial, pick, &pick->lethal);
	}
}

/* A checkpoint is a risk, which a victim that is taken for something else is spared. */
static void checkpoint_only_where_needed(struct trial *trial)
{
	for (size_t i = trial->count; i-- > 0;) {
		struct pick *pick = &trial->picks[i];

		if (pick_is_checkpointed(pick))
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
		trial_add_pick(trial, &pick);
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
		trial_add_pick(trial, &pick);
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
			trial_add_pick(trial, &pick);
	}
}

bool trial_find_for_waiter(struct trial *trial)
{
	return has_any_right(trial) && finds_victims(trial);
}

void trial_find_for_pressure(struct trial *trial, int64_t margin_mib)
{
	rank_candidates(trial->ledger);
	trial->reach = reach_under_pressure(trial->ledger, margin_mib);
	if (!find_victims(trial, false, true) && !find_victims(trial, true, true))
		stop_one(trial);
}
