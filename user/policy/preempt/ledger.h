/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Who holds what during one live round, and the parts of that round. */

#include "policy/preempt/live.h"

/* A search for victims that found none. It would again, until the round makes a decision. */
struct futile_search {
	size_t decisions; /* as the ledger had them; 0: there was no such search */
	int64_t priority;
	struct amount need, lack;
};

/* A user in a queue, or a whole queue. `used` follows the round's decisions as they are made. */
struct account {
	struct amount used, limit;
	struct amount queued; /* wanted by waiters that are ranked so far */
	bool ranking_closed; /* no later waiter ranks as within the limit */
	uint32_t number; /* of a user, within the queue */
	int64_t gpus; /* that a user has or is given; unlike `used`, with those of victims */
	double fullness; /* used over limit, at the start of the round */
	struct futile_search futile; /* a user's latest */
};

struct queue_account {
	const struct queue_rules *rules;
	struct calculator calculator;
	struct account total; /* its limit is the guarantee */
	struct account *users;
	size_t user_count;
	struct amount budget; /* what its jobs may still lose in this round */
	struct amount wanted_back; /* as the planner is next to be told */
	bool below_threshold;
	bool lacks_gpus; /* a waiter does, for which the planner is asked to find room */
	struct amount reserved, reserved_borrowing; /* for waiters that may not be passed */
	struct sched_id reserver;
};

struct member {
	struct sched_job *job;
	struct queue_account *queue; /* NULL, like user, for a foreign job */
	struct account *user;
	struct amount holds;

	struct amount need; /* as a waiter */
	bool within_guarantee, within_share, overdue;
	bool served; /* it starts, or victims are being preempted for it */
	bool pending; /* the planner is asked to find room for it */
	bool backed; /* and has chosen victims for it */
	size_t turn; /* among its queue's waiters */
	struct member *held_up_by; /* the least urgent of those up to and including it */

	bool proposed; /* as a victim, by the planner */
	bool taken; /* by an earlier waiter, so only more of its memory is left to take */
	int64_t swappable_mib;
};

/* When the last of some victims may be warned, and when it may be taken. */
struct timing {
	uint64_t mature_ns, ready_ns;
};

struct ledger {
	struct live_node *node;
	struct member *members; /* as the jobs */
	struct queue_account *queues;
	struct amount free; /* may be negative */
	struct amount unheld; /* the same, with what is set aside for waiters */
	struct sched_id set_aside_for; /* the first of those */
	struct amount coming; /* will be free, and is not spoken for */
	struct timing coming_when; /* of the victims that have added to it in this round */
	struct amount ceiling; /* what would be free with all our jobs gone */
	int64_t unused_mib; /* by measurement alone */
	int64_t overcommitted_mib; /* held by running jobs of measured queues */
	int64_t swap_mib;
	int64_t copied_mib; /* by this round's checkpoints */
	struct member **waiters;
	size_t waiter_count;
	struct member **candidates; /* NULL until somebody needs victims */
	size_t candidate_count;
	bool candidates_ranked; /* least deserving first */
	int64_t lowest_priority; /* of those that hold anything */
	size_t decisions; /* from 1; one more whenever an account changes for good */
	uint64_t next_ns;
};

void ledger_open(struct live_node *node, struct ledger *ret);
void ledger_close(struct ledger *ledger);

/* Adds to the use of the member's user and queue. */
void ledger_charge(struct member *member, struct amount amount);
void ledger_credit(struct member *member, struct amount amount);

/* Whether the user, or the queue, stays within its limit if given that much more. */
bool share_allows(const struct member *member, struct amount more);
bool guarantee_allows(const struct queue_account *queue, struct amount more);

/* How much of the need is not there. What is not needed is never lacking. */
struct amount lack_of(struct amount need, struct amount available);

/* Whether both are positive in some resource. */
bool amounts_overlap(struct amount a, struct amount b);

/* A frozen job cannot grow, so of its memory it holds only what is measured to be resident. */
struct amount held_while_frozen(const struct sched_job *job);

/* Of what the job gives up, that which another could have. */
struct amount usable_part(const struct sched_job *job, struct amount freed);

static inline int64_t resident_mib(const struct member *member)
{
	return member->job->measured.of[RESOURCE_MEMORY];
}

static inline bool follows_planner(const struct queue_account *queue)
{
	return queue->rules->victims == VICTIMS_PLANNER;
}

/* ranking.c: lists the waiters in the order that they are served. */
void rank_waiters(struct ledger *ledger);

/* proposal.c. What the planner is told of one member. With no size it is no container. */
struct planner_view {
	struct container container;
	struct amount pending;
};

typedef struct planner_view member_viewer(const struct member *member);

/* Each app's first member is returned, by app; the caller frees that array. */
struct member **describe_queue(const struct ledger *ledger, const struct queue_account *queue,
			       member_viewer *view, struct snapshot *ret);

/* The member that is this container of the app with that first member. */
struct member *member_of_container(struct member *first, const struct container *container);

/* What a queue has borrowed, as far as queues that are short of their guarantee want it. */
struct amount wanted_back(const struct ledger *ledger, const struct queue_account *queue,
			  member_viewer *view);

/* Only the first call of each does anything. Ranking asks the planner, which is dear. */
void list_candidates(struct ledger *ledger);
void rank_candidates(struct ledger *ledger);

/*
 * victims.c: finds victims for what `available` lacks, and warns or takes them as their time comes.
 * What they free is added to `coming`. Returns WAIT_CAPACITY, having changed nothing, if there are
 * none.
 */
enum wait_kind preempt_for(struct ledger *ledger, struct member *waiter, struct amount available);

/* The same for one victim of the planner's, which is taken from ready_ns on, enough or not. */
void take_for(struct ledger *ledger, struct member *waiter, struct member *victim,
	      uint64_t ready_ns);

/* No sooner than this may such a victim be taken. */
uint64_t planned_ready_ns(const struct ledger *ledger, const struct member *victim);

/* The same for memory pressure, which takes its victims at once. */
void relieve_pressure(struct ledger *ledger, int64_t lack_mib, int64_t margin_mib);

/*
 * planned.c: once the waiters are served, takes the planner's choice in a queue that has
 * Victims=planner. ret_input may be NULL.
 */
void follow_planner(struct ledger *ledger, struct queue_account *queue, struct snapshot *ret_input);

/* The job for which a victim of the planner's stays frozen even if it fits, or NULL. */
const struct member *held_back_for(const struct ledger *ledger, const struct member *victim);
