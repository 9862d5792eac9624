// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/guard/stages.h"

/* For what was just done to show, so that nobody else is blamed meanwhile. */
#define SETTLE_NS (300 * NS_PER_MS)
#define CRAMPED_NS NS_PER_SEC
#define DESPERATE_NS (3 * NS_PER_SEC)
#define DOUBLINGS_LIMIT 7
#define SIGNAL_RESUMES_LIMIT 3 /* or signals would be a way out */
#define SIGNAL_GRACE_NS (500 * NS_PER_MS)
#define TURN_DELAYS 12 /* times the wait before a resume */
#define RELEASE_DELAYS 4 /* times ResumeAfter */

/* A page-out cannot be called off, so it goes in pieces. */
#define PIECE_BYTES (256 * MIB)
#define PLENTY_RESERVES 8

uint64_t resume_delay_ns(const struct guard_rules *rules, unsigned freezes)
{
	uint64_t doublings = MIN(subtract_or_zero(freezes, 1), DOUBLINGS_LIMIT);

	return MIN(rules->resume_after_ns, UINT64_MAX >> DOUBLINGS_LIMIT) << doublings;
}

/* How long that has held, but no longer than since `from_ns`. */
static uint64_t lasted_ns(const struct trouble *trouble, uint64_t since_ns, uint64_t from_ns)
{
	return since_ns ? subtract_or_zero(trouble->last.now_ns, MAX(since_ns, from_ns)) : 0;
}

static bool is_short(const struct trouble *trouble)
{
	return trouble->level >= MEMORY_SHORT;
}

static bool is_critical(const struct trouble *trouble)
{
	return trouble->last.available_bytes < trouble->reserve_bytes / 4;
}

/* Those that are held share the spare memory. */
static uint64_t limit_for(const struct guard_outlook *outlook, const struct culprit_state *culprit)
{
	const struct trouble *trouble = outlook->trouble;
	int64_t sharers = 1;

	for (size_t i = 0; i < outlook->count; i++)
		sharers += outlook->culprits[i] != culprit &&
			outlook->culprits[i]->stage == STAGE_HELD;
	return MAX((int64_t)culprit->charged_bytes + spare_memory_bytes(trouble) / sharers,
		   (int64_t)trouble->reserve_bytes / 8);
}

static uint64_t to_page_out_bytes(const struct trouble *trouble,
				  const struct culprit_state *culprit)
{
	uint64_t wanted = subtract_or_zero(PLENTY_RESERVES * trouble->reserve_bytes,
					   trouble->last.available_bytes);
	uint64_t bytes = MIN(MIN(wanted, culprit->resident_bytes), swap_room_bytes(&trouble->last));

	return culprit->page_out_failed || bytes < 2 * MIB ? 0 : MIN(bytes, PIECE_BYTES);
}

static bool is_worth_killing(const struct guard_outlook *outlook,
			     const struct culprit_state *culprit)
{
	return culprit->stage == STAGE_FROZEN && culprit->can_be_killed && !culprit->busy &&
		outlook->rules.kill_after_ns != NO_VALUE &&
		culprit->resident_bytes >= outlook->trouble->reserve_bytes / 4;
}

static bool swap_can_still_help(const struct guard_outlook *outlook)
{
	for (size_t i = 0; i < outlook->count; i++) {
		const struct culprit_state *each = outlook->culprits[i];

		if (each->stage == STAGE_FROZEN &&
		    (each->busy || to_page_out_bytes(outlook->trouble, each)))
			return true;
	}
	return false;
}

/* The one to kill if any must be: of the lowest priority, and then the largest. */
static struct culprit_state *first_victim(const struct guard_outlook *outlook)
{
	struct culprit_state *best = NULL;

	for (size_t i = 0; i < outlook->count; i++) {
		struct culprit_state *each = outlook->culprits[i];

		if (is_worth_killing(outlook, each) &&
		    (!best ||
		     (COMPARE(each->priority, best->priority) ?:
			      COMPARE(best->resident_bytes, each->resident_bytes)) < 0))
			best = each;
	}
	return swap_can_still_help(outlook) ? NULL : best;
}

static struct guard_order kill_order(const struct trouble *trouble)
{
	return (struct guard_order){ GUARD_KILL,
				     MAX(subtract_or_zero(trouble->reserve_bytes * 5 / 2,
							  trouble->last.available_bytes),
					 1) };
}

static bool next_turn_is_due(const struct guard_outlook *outlook, struct culprit_state *culprit)
{
	const struct trouble *trouble = outlook->trouble;
	bool fits = spare_memory_bytes(trouble) >= (int64_t)culprit->next_turn_bytes;
	uint64_t now_ns = trouble->last.now_ns;
	uint64_t waited_ns =
		subtract_or_zero(now_ns, MAX(culprit->turn_given_ns, culprit->since_ns));

	culprit->turn_fits_since_ns = fits ? culprit->turn_fits_since_ns ?: now_ns : 0;
	/* In the end it comes anyway, since those that run may be waiting for it. */
	return culprit->signalled || (!culprit->turns_under_way && waited_ns >= SETTLE_NS) ||
		lasted_ns(trouble, culprit->turn_fits_since_ns, culprit->turn_given_ns) >=
		outlook->rules.resume_after_ns ||
		waited_ns / TURN_DELAYS >= resume_delay_ns(&outlook->rules, culprit->freezes);
}

static struct guard_order next_when_held(const struct guard_outlook *outlook,
					 struct culprit_state *culprit)
{
	const struct trouble *trouble = outlook->trouble;
	uint64_t now_ns = trouble->last.now_ns, limit_bytes = limit_for(outlook, culprit);
	bool cramped = is_short(trouble) || culprit->stuck;

	culprit->cramped_since_ns = cramped ? culprit->cramped_since_ns ?: now_ns : 0;
	culprit->thrashing_since_ns =
		culprit->thrashing ? culprit->thrashing_since_ns ?: now_ns : 0;
	if (now_ns < culprit->spared_until_ns)
		return (struct guard_order){};
	/* Its pages that come back from swap are charged where they were, and so pass the limit. */
	if (lasted_ns(trouble, culprit->cramped_since_ns, 0) >= CRAMPED_NS ||
	    (trouble->level == MEMORY_TROUBLE && (culprit->freezes || is_critical(trouble))))
		return (struct guard_order){ GUARD_FREEZE, 0 };
	if (culprit->turns_under_way > 1 &&
	    lasted_ns(trouble, culprit->thrashing_since_ns, culprit->turn_given_ns) >= CRAMPED_NS)
		return (struct guard_order){ GUARD_END_TURN, 0 };
	if (culprit->next_turn_bytes && next_turn_is_due(outlook, culprit) && !is_short(trouble))
		return (struct guard_order){ GUARD_NEXT_TURN, 0 };
	if (!cramped && !culprit->next_turn_bytes &&
	    lasted_ns(trouble, trouble->room_since_ns,
		      MAX(culprit->since_ns, culprit->turn_given_ns)) /
			    RELEASE_DELAYS >=
		    outlook->rules.resume_after_ns)
		return (struct guard_order){ GUARD_RELEASE, 0 };
	if (now_ns >= culprit->limited_ns + SETTLE_NS &&
	    MAX(limit_bytes, culprit->limit_bytes) - MIN(limit_bytes, culprit->limit_bytes) >
		    trouble->reserve_bytes / 4)
		return (struct guard_order){ GUARD_HOLD, limit_bytes };
	return (struct guard_order){};
}

static struct guard_order next_when_frozen(const struct guard_outlook *outlook,
					   const struct culprit_state *culprit)
{
	const struct trouble *trouble = outlook->trouble;
	const struct guard_order resume = { GUARD_RESUME, limit_for(outlook, culprit) };
	uint64_t page_out_bytes = to_page_out_bytes(trouble, culprit);
	uint64_t waited_ns = lasted_ns(trouble, trouble->no_room_since_ns, culprit->since_ns);
	bool out_of_time = waited_ns >= outlook->rules.kill_after_ns;

	if (lasted_ns(trouble, trouble->room_since_ns, culprit->since_ns) >=
	    resume_delay_ns(&outlook->rules, culprit->freezes))
		return resume;
	if (culprit->signalled)
		return resume;
	if (page_out_bytes)
		return (struct guard_order){ GUARD_PAGE_OUT, page_out_bytes };
	if (culprit == first_victim(outlook) &&
	    trouble->last.now_ns >= outlook->acted_ns + NS_PER_SEC &&
	    (out_of_time ||
	     lasted_ns(trouble, trouble->trouble_since_ns, outlook->acted_ns) >= DESPERATE_NS))
		return kill_order(trouble);
	/* What the node lacks, this one does not have. */
	if (out_of_time && !is_short(trouble) && !is_worth_killing(outlook, culprit))
		return resume;
	return (struct guard_order){};
}

struct guard_order culprit_next(const struct guard_outlook *outlook, struct culprit_state *culprit)
{
	if (culprit->busy || culprit->stage == STAGE_FREE)
		return (struct guard_order){};
	culprit->signalled &= culprit->resumes_for_signals < SIGNAL_RESUMES_LIMIT;
	return culprit->stage == STAGE_HELD ? next_when_held(outlook, culprit) :
					      next_when_frozen(outlook, culprit);
}

bool culprit_is_wanted(const struct guard_outlook *outlook, bool *ret_or_by_size)
{
	const struct trouble *trouble = outlook->trouble;

	*ret_or_by_size = trouble->level == MEMORY_TROUBLE && trouble->sign == SIGN_THRASHING &&
		trouble->last.now_ns >= outlook->acted_ns + DESPERATE_NS;
	/* One that is held stalls, and one that is frozen may yet be paged out or killed. */
	for (size_t i = 0; i < outlook->count; i++)
		*ret_or_by_size &= outlook->culprits[i]->stage != STAGE_HELD &&
			!is_worth_killing(outlook, outlook->culprits[i]);
	/* What is on its way to swap may be enough for everyone else. */
	if (swap_can_still_help(outlook)) {
		*ret_or_by_size = false;
		if (!is_critical(trouble))
			return false;
	}
	return is_short(trouble) && trouble->last.now_ns >= outlook->acted_ns + SETTLE_NS;
}

struct guard_order culprit_first(const struct guard_outlook *outlook,
				 struct culprit_state **culprit)
{
	const struct trouble *trouble = outlook->trouble;
	struct culprit_state *victim = first_victim(outlook), *new = *culprit;

	if (trouble->level != MEMORY_TROUBLE)
		return (struct guard_order){ GUARD_WARN, 0 };
	/* Or everyone who needed a little memory would be frozen in turn, while it holds it all. */
	if (victim && victim->priority <= new->priority &&
	    victim->resident_bytes > new->resident_bytes) {
		*culprit = victim;
		return kill_order(trouble);
	}
	/* With no swap to go to, it would creep past its limit and evict others' programs. */
	if (new->can_be_held && swap_room_bytes(&trouble->last))
		return (struct guard_order){ GUARD_HOLD, limit_for(outlook, new) };
	return (struct guard_order){ GUARD_FREEZE, 0 };
}

void culprit_advance(struct culprit_state *culprit, struct guard_order order, uint64_t now_ns)
{
	enum guard_stage stage = culprit->stage;

	if (order.kind == GUARD_HOLD || (order.kind == GUARD_RESUME && culprit->can_be_held)) {
		stage = STAGE_HELD;
		culprit->limit_bytes = order.bytes;
		culprit->limited_ns = now_ns;
	} else if (order.kind == GUARD_FREEZE) {
		stage = STAGE_FROZEN;
		culprit->freezes++;
	} else if (order.kind == GUARD_RESUME || order.kind == GUARD_RELEASE) {
		stage = STAGE_FREE;
		culprit->charged_bytes = 0;
	}
	if (order.kind == GUARD_RESUME || order.kind == GUARD_NEXT_TURN ||
	    order.kind == GUARD_END_TURN) {
		culprit->turn_given_ns = now_ns;
		culprit->resumes_for_signals += culprit->signalled;
		culprit->spared_until_ns = culprit->signalled ? now_ns + SIGNAL_GRACE_NS : 0;
	}
	if (stage == culprit->stage && order.kind != GUARD_KILL)
		return;
	culprit->stage = stage;
	culprit->since_ns = now_ns;
	culprit->cramped_since_ns = 0;
	culprit->stuck = culprit->thrashing = culprit->signalled = false;
	culprit->page_out_failed &= order.kind == GUARD_KILL;
}
