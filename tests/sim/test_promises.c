// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The seven promises of docs/reference/preemption.md, as invariants of every round of seeded
 * workloads. The checks work from the simulated jobs' own state, and share no code with the
 * scheduler.
 */

#include "sim/workload.h"
#include "support/testing.h"

#define WORKLOADS 1000
#define HORIZON_S 20000

/* Time to push the whole node to swap, for a freeze to fail, and for a killed job to go. */
#define RELEASE_S 10
#define CLAIM_S (5 + 15 + RELEASE_S) /* with MinRunTime and the longest Grace before it */

struct room {
	int64_t mib, cpus;
};

enum sight {
	SAW_FREEZE,
	SAW_PUSH,
	SAW_KILL,
	SAW_WITHDRAWAL,
	SAW_RESUMPTION,
	SAW_PASSING,
	SAW_PRIORITY_CLAIM,
	SAW_SHARE_CLAIM,
	SAW_GUARANTEE_CLAIM,
	SIGHTS,
};

struct history {
	bool warned;
	int warned_s;
	int paid_s; /* when victims were last taken for it; 0: none were */
	int claim_s[SIGHTS]; /* since when it has had a claim that could be met; 0: it has none */
};

struct audit {
	struct workload *workload;
	const struct live_node *node;
	struct room free;
	struct history history[SIM_JOBS_LIMIT];
	size_t *sights;
};

#define for_each_entry(each, audit)                              \
	for (const struct sched_job *each = (audit)->node->jobs; \
	     each < (audit)->node->jobs + (audit)->node->job_count; each++)

#define promise(number, condition, entry)                                                   \
	do {                                                                                \
		if (!(condition))                                                           \
			fail_msg("promise %d, seed %" PRIu64 ", %d s, job %" PRIu64 ": %s", \
				 number, audit->workload->seed, audit->workload->now_s,     \
				 (entry)->id.job, #condition);                              \
	} while (0)

static const struct sim_job *job(const struct audit *audit, const struct sched_job *entry)
{
	return job_of(audit->workload, entry->id);
}

static const struct queue_rules *rules(const struct audit *audit, const struct sched_job *entry)
{
	return &audit->workload->queues[entry->queue];
}

static struct history *history(struct audit *audit, struct sched_id id)
{
	return &audit->history[id.job - 1];
}

static bool waits(const struct sched_job *entry)
{
	return entry->phase == PHASE_WAITING || entry->phase == PHASE_FROZEN;
}

static bool is_taken(const struct sched_job *entry)
{
	return entry->order.kind == ORDER_FREEZE || entry->order.kind == ORDER_KILL;
}

static struct room plus(struct room a, struct room b)
{
	return (struct room){ a.mib + b.mib, a.cpus + b.cpus };
}

static struct room minus(struct room a, struct room b)
{
	return (struct room){ a.mib - b.mib, a.cpus - b.cpus };
}

static bool fits(struct room need, struct room room)
{
	return (need.mib <= 0 || need.mib <= room.mib) &&
		(need.cpus <= 0 || need.cpus <= room.cpus);
}

static struct room held(const struct audit *audit, const struct sched_job *entry)
{
	const struct sim_job *it = job(audit, entry);

	return it->login || waits(entry) ? (struct room){ it->resident_mib, 0 } :
					   (struct room){ it->mem_mib, it->cpus };
}

static struct room need(const struct audit *audit, const struct sched_job *entry)
{
	const struct sim_job *it = job(audit, entry);

	return (struct room){ it->mem_mib - it->resident_mib, it->cpus };
}

/* What taking the entry frees, using up swap. */
static struct room yield(const struct audit *audit, const struct sched_job *entry, bool kill,
			 int64_t *swap_mib)
{
	const struct sim_job *it = job(audit, entry);
	int64_t pushed_mib = CLAMP(it->resident_mib - it->locked_mib, 0, *swap_mib);

	if (kill)
		return held(audit, entry);
	*swap_mib -= pushed_mib;
	return minus(held(audit, entry), (struct room){ it->resident_mib - pushed_mib, 0 });
}

static bool may_not_be_passed(const struct audit *audit, const struct sched_job *entry)
{
	return waits(entry) && entry->order.kind != ORDER_START &&
		(entry->phase == PHASE_FROZEN ||
		 audit->node->now_ns - entry->since_ns >= rules(audit, entry)->pass_ns);
}

static void check_what_fits_starts(struct audit *audit)
{
	struct room left = audit->free;

	for_each_entry(entry, audit) {
		if (entry->order.kind == ORDER_START) {
			promise(1, fits(need(audit, entry), left), entry);
			left = minus(left, need(audit, entry));
		}
	}
	for_each_entry(entry, audit) {
		struct room unclaimed = left;

		if (!waits(entry) || entry->order.kind == ORDER_START || entry->order.victim)
			continue;
		for_each_entry(other, audit) {
			bool served = other->order.wait == WAIT_VICTIMS ||
				other->order.wait == WAIT_MIN_RUN;

			if (other != entry &&
			    (served ||
			     (other->order.place < entry->order.place &&
			      may_not_be_passed(audit, other))))
				unclaimed = minus(unclaimed, need(audit, other));
			audit->sights[SAW_PASSING] +=
				other->order.kind == ORDER_START && other->id.job > entry->id.job;
		}
		promise(1, !fits(need(audit, entry), unclaimed), entry);
	}
}

/* What is free or leaving, with all of this round's victims but one, which may be frozen instead.
 */
static struct room room_with_victims(const struct audit *audit, const struct sched_job *spared,
				     const struct sched_job *frozen_instead)
{
	int64_t swap_mib = audit->node->swap_free_mib;
	struct room room = audit->free;

	for_each_entry(entry, audit) {
		int64_t no_swap = 0;

		if (entry->order.victim && entry != spared)
			room = plus(room,
				    yield(audit, entry,
					  entry->order.lethal && entry != frozen_instead,
					  &swap_mib));
		else if (entry->phase == PHASE_DYING || entry->phase == PHASE_FREEZING)
			room = plus(room,
				    yield(audit, entry, entry->phase == PHASE_DYING, &no_swap));
	}
	return room;
}

static const struct sched_job *claimant_of(const struct audit *audit,
					   const struct sched_job *victim)
{
	for_each_entry(entry, audit)
		if (same_sched_id(entry->id, victim->notes.claimant))
			return entry;
	return NULL;
}

/* The waiters that room is being made for, who are first in line for it. */
static struct room demand(const struct audit *audit)
{
	struct room total = { 0, 0 };

	for_each_entry(entry, audit)
		if (entry->order.kind == ORDER_START || entry->order.wait == WAIT_VICTIMS ||
		    entry->order.wait == WAIT_MIN_RUN)
			total = plus(total, need(audit, entry));
	return total;
}

static struct room use_of(const struct audit *audit, size_t queue, uint64_t uid)
{
	struct room total = { 0, 0 };

	for_each_entry(entry, audit)
		if (!entry->foreign && entry->queue == queue && (!uid || entry->uid == uid))
			total = plus(total, held(audit, entry));
	return total;
}

static struct room guarantee_of(const struct audit *audit, const struct sched_job *entry)
{
	double part = rules(audit, entry)->guarantee;

	return (struct room){ (int64_t)(part * (double)audit->workload->mem_mib),
			      (int64_t)(part * (double)audit->workload->cpus) };
}

static void check_victim(struct audit *audit, const struct sched_job *victim)
{
	const struct sched_job *claimant = claimant_of(audit, victim);
	enum preempt_action action = rules(audit, victim)->action;
	const struct sim_job *it = job(audit, victim);
	bool alone;

	assert_non_null(claimant);
	alone = demand(audit).mib == need(audit, claimant).mib;
	promise(5, waits(claimant) && claimant->order.kind != ORDER_START, victim);
	promise(2, fits(need(audit, claimant), room_with_victims(audit, NULL, NULL)), victim);
	promise(2, !alone || !fits(demand(audit), room_with_victims(audit, victim, NULL)), victim);
	promise(1, !fits(demand(audit), audit->free), victim);
	promise(3,
		(victim->phase == PHASE_FROZEN && history(audit, claimant->id)->paid_s) ||
			victim->queue != claimant->queue || claimant->priority > victim->priority ||
			(claimant->priority == victim->priority && claimant->uid != victim->uid),
		victim);
	promise(4, !it->login && !it->protect, victim);
	promise(4, action == ACTION_AUTO || victim->order.lethal == (action == ACTION_KILL),
		victim);
	if (action == ACTION_AUTO && victim->order.lethal && alone && !victim->unfreezable)
		promise(4, !fits(demand(audit), room_with_victims(audit, NULL, victim)), victim);
	promise(4, victim->order.swap_out_mib <= MAX(it->resident_mib - it->locked_mib, 0), victim);
	promise(4, victim->order.swap_out_mib <= MAX(demand(audit).mib - audit->free.mib, 0),
		victim);
	if (victim->phase == PHASE_RUNNING) {
		promise(6,
			audit->node->now_ns - victim->since_ns >= rules(audit, victim)->min_run_ns,
			victim);
		if (victim->queue != claimant->queue && alone)
			promise(7,
				!fits(use_of(audit, victim->queue, 0), guarantee_of(audit, victim)),
				victim);
	}
	if (is_taken(victim))
		history(audit, claimant->id)->paid_s = audit->workload->now_s;
}

static void check_warnings(struct audit *audit, const struct sched_job *entry)
{
	struct history *past = history(audit, entry->id);
	int now_s = audit->workload->now_s;

	if (entry->order.warn) {
		past->warned = true;
		past->warned_s = now_s;
	}
	if (entry->order.kind == ORDER_WITHDRAW || entry->order.kind == ORDER_START)
		past->warned = false;
	if (is_taken(entry))
		promise(5,
			past->warned &&
				(now_s - past->warned_s) * NS_PER_SEC >=
					rules(audit, entry)->grace_ns,
			entry);
	if (past->warned && entry->phase == PHASE_RUNNING)
		promise(5, entry->order.victim, entry);
}

/* What victims free goes to their claimant: it starts as soon as they have let go. */
static void check_payment(struct audit *audit, const struct sched_job *entry)
{
	struct history *past = history(audit, entry->id);

	for_each_entry(other, audit)
		if (other->phase == PHASE_FREEZING)
			past->paid_s = 0; /* a freeze that fails frees nothing */
	if (entry->order.kind == ORDER_START)
		past->paid_s = 0;
	promise(2, !past->paid_s || audit->workload->now_s - past->paid_s <= RELEASE_S, entry);
}

static double share_of(const struct audit *audit, struct room room)
{
	return MAX((double)room.mib / (double)audit->workload->mem_mib,
		   (double)room.cpus / (double)audit->workload->cpus);
}

/* An equal part, among the queue's users, of its guarantee or of what they use if that is more. */
static double fair_share(const struct audit *audit, const struct sched_job *waiter)
{
	double guarantee = rules(audit, waiter)->guarantee, consumed = 0;
	uint64_t seen = 0;

	for_each_entry(entry, audit) {
		if (entry->foreign || entry->queue != waiter->queue || seen >> entry->uid & 1)
			continue;
		seen |= UINT64_C(1) << entry->uid;
		consumed += share_of(audit, use_of(audit, entry->queue, entry->uid));
	}
	return MIN(MAX(guarantee, consumed) / __builtin_popcountll(seen), guarantee ?: 1);
}

static bool has_right(const struct audit *audit, enum sight claim, const struct sched_job *waiter,
		      const struct sched_job *victim)
{
	struct room lack = minus(need(audit, waiter), audit->free), excess;

	if (claim == SAW_PRIORITY_CLAIM)
		return victim->queue == waiter->queue && victim->priority < waiter->priority;
	if (claim == SAW_SHARE_CLAIM)
		return victim->queue == waiter->queue && victim->priority == waiter->priority &&
			share_of(audit,
				 plus(use_of(audit, waiter->queue, waiter->uid),
				      need(audit, waiter))) < fair_share(audit, waiter) &&
			share_of(audit, use_of(audit, victim->queue, victim->uid)) >
			fair_share(audit, waiter) + 0.01;
	excess = minus(use_of(audit, victim->queue, 0), guarantee_of(audit, victim));
	return victim->queue != waiter->queue &&
		((excess.mib > 0 && lack.mib > 0) || (excess.cpus > 0 && lack.cpus > 0)) &&
		fits(plus(use_of(audit, waiter->queue, 0), need(audit, waiter)),
		     guarantee_of(audit, waiter));
}

/* All lower-priority jobs count together; of a user or queue that is over, any one job does. */
static bool could_be_met(const struct audit *audit, enum sight claim,
			 const struct sched_job *waiter)
{
	int64_t swap_mib = audit->node->swap_free_mib;
	struct room room = audit->free;

	for_each_entry(victim, audit) {
		bool kill = rules(audit, victim)->action != ACTION_SUSPEND;

		if (victim->foreign || victim->protected || victim->phase == PHASE_WAITING ||
		    job(audit, victim)->never_freezes || !has_right(audit, claim, waiter, victim))
			continue;
		room = plus(room, yield(audit, victim, kill, &swap_mib));
		if (fits(need(audit, waiter), room))
			return true;
		if (claim != SAW_PRIORITY_CLAIM) {
			room = audit->free;
			swap_mib = audit->node->swap_free_mib;
		}
	}
	return false;
}

/* A claim that can be met is, in bounded time, unless the line ahead has the first call. */
static void check_claims(struct audit *audit, const struct sched_job *waiter)
{
	bool first = waits(waiter) && waiter->order.kind != ORDER_START;

	for_each_entry(other, audit) {
		bool claims = other->order.wait == WAIT_VICTIMS ||
			other->order.wait == WAIT_MIN_RUN || may_not_be_passed(audit, other);
		bool outranks = other->notes.owed || other->queue != waiter->queue ||
			other->priority >= waiter->priority;

		if (other->phase == PHASE_FREEZING ||
		    (claims && outranks && other->order.place < waiter->order.place))
			first = false;
	}
	for (enum sight claim = SAW_PRIORITY_CLAIM; claim < SIGHTS; claim++) {
		int *since_s = &history(audit, waiter->id)->claim_s[claim];

		if (!first || !could_be_met(audit, claim, waiter)) {
			*since_s = 0;
			continue;
		}
		audit->sights[claim] += !*since_s;
		*since_s = *since_s ?: audit->workload->now_s;
		promise(claim == SAW_GUARANTEE_CLAIM ? 7 : 3,
			audit->workload->now_s - *since_s <= CLAIM_S, waiter);
	}
}

/* A user's newer job takes nothing that their suspended job of the same priority is waiting for. */
static void check_resumption_order(struct audit *audit, const struct sched_job *newer)
{
	if (newer->phase != PHASE_WAITING || newer->order.kind != ORDER_START ||
	    job(audit, newer)->entry.notes.owed)
		return;
	for_each_entry(older, audit) {
		struct room both = plus(need(audit, older), need(audit, newer));

		if (older < newer && older->phase == PHASE_FROZEN &&
		    older->order.kind != ORDER_START && older->queue == newer->queue &&
		    older->uid == newer->uid && older->priority == newer->priority &&
		    older->order.wait != WAIT_VICTIMS && older->order.wait != WAIT_MIN_RUN)
			promise(6,
				both.mib <= audit->free.mib &&
					(!job(audit, newer)->cpus || both.cpus <= audit->free.cpus),
				newer);
	}
}

static void audit_round(struct workload *workload, const struct live_node *node, void *context)
{
	struct audit *audit = context;

	audit->node = node;
	audit->free = (struct room){ MIN(workload->mem_mib,
					 workload->machine_mib - workload->outside_mib),
				     workload->cpus };
	for_each_entry(entry, audit) {
		audit->free = minus(audit->free, held(audit, entry));
		promise(4, node->swap_free_mib >= 0, entry);
	}
	check_what_fits_starts(audit);
	for_each_entry(entry, audit) {
		if (entry->order.victim)
			check_victim(audit, entry);
		check_warnings(audit, entry);
		check_payment(audit, entry);
		check_claims(audit, entry);
		check_resumption_order(audit, entry);
		audit->sights[SAW_FREEZE] += entry->order.kind == ORDER_FREEZE;
		audit->sights[SAW_PUSH] += entry->order.swap_out_mib > 0;
		audit->sights[SAW_KILL] += entry->order.kind == ORDER_KILL;
		audit->sights[SAW_WITHDRAWAL] += entry->order.kind == ORDER_WITHDRAW;
		audit->sights[SAW_RESUMPTION] +=
			entry->order.kind == ORDER_START && entry->phase == PHASE_FROZEN;
	}
}

static void test_promises_hold(void **state)
{
	size_t sights[SIGHTS] = { 0 };
	uint64_t count = workload_count(WORKLOADS);

	for (uint64_t seed = 1; seed <= count; seed++) {
		AUTO_FREE struct workload *workload = workload_random(seed);
		struct audit audit = { .workload = workload, .sights = sights };

		workload->observe = audit_round;
		workload->context = &audit;
		if (!workload_run(workload, HORIZON_S))
			fail_msg("promise 6, seed %" PRIu64 ": a job never finished", seed);
	}
	/* An invariant proves little unless its occasion comes up. */
	for (size_t i = 0; i < SIGHTS; i++)
		assert_in_range(sights[i], count / 20, SIZE_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_promises_hold) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
