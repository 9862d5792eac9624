// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/preempt/ledger.h"

#include <math.h>

/* Measurement takes a couple of samples to show what a job that has just started will use. */
#define LEAST_RAMP_NS (3 * NS_PER_SEC)

struct amount queue_guarantee(const struct queue_rules *rules, struct amount capacity)
{
	struct amount guarantee = NO_AMOUNT;

	for (int i = 0; i < LIVE_RESOURCES; i++)
		guarantee.of[i] = llround((double)capacity.of[i] * rules->guarantee);
	return amount_in_shares(guarantee);
}

struct amount lack_of(struct amount need, struct amount available)
{
	struct amount lack = NO_AMOUNT;

	for (int i = 0; i < LIVE_RESOURCES; i++)
		if (need.of[i] > 0)
			lack.of[i] = MAX(need.of[i] - available.of[i], 0);
	return lack;
}

bool amounts_overlap(struct amount a, struct amount b)
{
	for (int i = 0; i < LIVE_RESOURCES; i++)
		if (a.of[i] > 0 && b.of[i] > 0)
			return true;
	return false;
}

void ledger_charge(struct member *member, struct amount amount)
{
	amount = amount_in_shares(amount);
	member->user->used = amount_add(member->user->used, amount);
	member->queue->total.used = amount_add(member->queue->total.used, amount);
}

void ledger_credit(struct member *member, struct amount amount)
{
	ledger_charge(member, amount_subtract(NO_AMOUNT, amount));
}

bool share_allows(const struct member *member, struct amount more)
{
	return !amount_above(&member->queue->calculator, amount_add(member->user->used, more),
			     member->user->limit);
}

bool guarantee_allows(const struct queue_account *queue, struct amount more)
{
	more = amount_in_shares(more);
	return amount_is_zero(
		lack_of(more, amount_subtract(queue->total.limit, queue->total.used)));
}

static bool holds_its_request(const struct live_node *node, const struct sched_job *job,
			      int resource)
{
	return resources[resource].discrete ||
		(job->asked.of[resource] > 0 && node->queues[job->queue].basis == BASIS_REQUESTED);
}

struct amount held_while_frozen(const struct sched_job *job)
{
	struct amount held = NO_AMOUNT;

	for (int i = 0; i < LIVE_RESOURCES; i++)
		if (resources[i].freed_by != FREED_BY_FREEZE &&
		    !(resources[i].freed_by == FREED_BY_CHECKPOINT && job->checkpointed))
			held.of[i] = resources[i].discrete ? job->asked.of[i] : job->measured.of[i];
	return held;
}

struct amount usable_part(const struct sched_job *job, struct amount freed)
{
	freed.of[RESOURCE_GPU] = MAX(freed.of[RESOURCE_GPU] - job->unusable_gpus, 0);
	return freed;
}

struct amount live_running_size(const struct live_node *node, const struct sched_job *job)
{
	const struct queue_rules *rules = &node->queues[job->queue];
	bool growing = node->now_ns < job->since_ns + MAX(rules->min_run_ns, LEAST_RAMP_NS);
	struct amount size = job->measured;

	for (int i = 0; i < shared_resource_count(); i++) {
		int64_t asked = job->asked.of[i];

		/* Memory can pass the request, if ceilings allow; CPU time only seems to. */
		if (holds_its_request(node, job, i))
			size.of[i] = i == RESOURCE_CPU ? asked : MAX(asked, size.of[i]);
		else if (growing)
			size.of[i] = MAX(size.of[i], job->notes.due.of[i]);
	}
	return size;
}

/* What it held when it was frozen, unless it has a request, which may have been updated since. */
static struct amount size_to_resume(const struct live_node *node, const struct sched_job *job)
{
	struct amount size = job->notes.due;

	for (int i = 0; i < shared_resource_count(); i++)
		if (holds_its_request(node, job, i))
			size.of[i] = job->asked.of[i];
	return size;
}

static void enter_member(struct ledger *ledger, struct member *member)
{
	const struct sched_job *job = member->job;
	struct amount resident = held_while_frozen(job);
	struct amount leaving = NO_AMOUNT;

	switch (job->phase) {
	case PHASE_WAITING:
		member->need = job->asked;
		break;
	case PHASE_RUNNING:
		member->holds = live_running_size(ledger->node, job);
		break;
	case PHASE_FREEZING:
		leaving = amount_positive(amount_subtract(job->notes.due, resident));
		leaving.of[RESOURCE_GPU] = job->asked.of[RESOURCE_GPU] - resident.of[RESOURCE_GPU];
		member->holds = resident;
		break;
	case PHASE_FROZEN:
		member->holds = resident;
		member->need =
			amount_clip(size_to_resume(ledger->node, job), ledger->node->capacity);
		member->need = amount_positive(amount_subtract(member->need, resident));
		member->need.of[RESOURCE_WATTS] = job->asked.of[RESOURCE_WATTS];
		break;
	case PHASE_DYING:
		leaving = live_running_size(ledger->node, job);
		break;
	}
	if (!amount_is_zero(member->holds))
		ledger->lowest_priority = MIN(ledger->lowest_priority, job->priority);
	member->swappable_mib = MAX(resident_mib(member) - job->pinned_mib, 0);
	member->job->order.holds = amount_add(member->holds, leaving);
	ledger->free = amount_subtract(ledger->free, job->order.holds);
	ledger->coming = amount_add(ledger->coming, usable_part(job, leaving));
}

static float weight_of(const struct queue_rules *rules, uint64_t uid)
{
	for (size_t i = 0; i < rules->weight_count; i++)
		if (rules->weights[i].uid == uid)
			return rules->weights[i].weight;
	return 1;
}

/* A factor of one or more is no limit, even on a queue that has borrowed. */
static struct amount loss_limit(struct amount whole, float factor)
{
	struct amount limit = amount_scale(whole, factor);

	for (int i = 0; i < RESOURCES_LIMIT; i++)
		if (factor >= 1 || i >= shared_resource_count())
			limit.of[i] = INT64_MAX;
	return limit;
}

static void open_queue(const struct live_node *node, const struct queue_rules *rules,
		       struct queue_account *queue)
{
	queue->rules = rules;
	queue->calculator = (struct calculator){ rules->planner.calculator,
						 counted_resource_count(node->capacity),
						 amount_in_shares(node->capacity) };
	queue->total.limit = queue_guarantee(rules, node->capacity);
	queue->budget =
		amount_clip(loss_limit(node->capacity, rules->planner.total_preemption_per_round),
			    loss_limit(queue->total.limit, rules->planner.max_allowable_limit));
}

static void measure_fullness(const struct calculator *calculator, struct account *account)
{
	account->fullness = amount_share(calculator, account->used) /
		MAX(amount_share(calculator, account->limit), 1e-9);
}

static void set_limits(struct queue_account *queue, const float *weights)
{
	const struct queue_rules *rules = queue->rules;
	struct user_limit_rule rule = { rules->user_percent, rules->user_factor, queue->total.limit,
					queue->calculator.total,
					rules->planner.minimum_allocation };
	AUTO_FREE struct amount *used = xcalloc(2 * queue->user_count, sizeof(*used));
	struct amount *limits = used + queue->user_count;

	for (size_t i = 0; i < queue->user_count; i++)
		used[i] = queue->users[i].used;
	user_limits(&queue->calculator, &rule, used, weights, queue->user_count, limits);
	for (size_t i = 0; i < queue->user_count; i++) {
		queue->users[i].limit = limits[i];
		measure_fullness(&queue->calculator, &queue->users[i]);
	}
	measure_fullness(&queue->calculator, &queue->total);
	queue->below_threshold = queue->total.fullness < rules->planner.minimum_threshold;
}

/* The members are one queue's, sorted by user. */
static void open_accounts(struct member **members, size_t count)
{
	struct queue_account *queue = members[0]->queue;
	AUTO_FREE float *weights = NULL;
	size_t users = 1;

	for (size_t i = 1; i < count; i++)
		users += members[i]->job->uid != members[i - 1]->job->uid;
	queue->users = xcalloc(users, sizeof(*queue->users));
	weights = xcalloc(users, sizeof(*weights));
	for (size_t i = 0; i < count; i++) {
		if (i == 0 || members[i]->job->uid != members[i - 1]->job->uid) {
			weights[queue->user_count] = weight_of(queue->rules, members[i]->job->uid);
			queue->users[queue->user_count].number = queue->user_count;
			queue->user_count++;
		}
		members[i]->user = &queue->users[queue->user_count - 1];
		ledger_charge(members[i], members[i]->holds);
		members[i]->user->gpus += members[i]->job->order.holds.of[RESOURCE_GPU];
	}
	set_limits(queue, weights);
}

static int by_queue_then_user(const void *left, const void *right)
{
	const struct sched_job *a = (*(struct member *const *)left)->job;
	const struct sched_job *b = (*(struct member *const *)right)->job;

	return COMPARE(a->queue, b->queue) ?: COMPARE(a->uid, b->uid);
}

void ledger_open(struct live_node *node, struct ledger *ret)
{
	AUTO_FREE struct member **ours = xcalloc(node->job_count, sizeof(struct member *));
	struct amount usable = amount_subtract(node->capacity, node->withheld), foreign = NO_AMOUNT;
	size_t count = 0;

	usable.of[RESOURCE_MEMORY] =
		MIN(usable.of[RESOURCE_MEMORY], node->machine_mib - node->outside_mib);
	*ret = (struct ledger){
		.node = node,
		.members = xcalloc(node->job_count, sizeof(struct member)),
		.queues = xcalloc(node->queue_count, sizeof(struct queue_account)),
		.free = amount_subtract(usable, node->unlisted_holds),
		.unused_mib = usable.of[RESOURCE_MEMORY] - node->unlisted_resident_mib,
		.swap_mib = node->swap_free_mib,
		.lowest_priority = INT64_MAX,
		.decisions = 1,
		.next_ns = NO_VALUE,
	};
	for (size_t i = 0; i < node->queue_count; i++)
		open_queue(node, &node->queues[i], &ret->queues[i]);
	for (size_t i = 0; i < node->job_count; i++) {
		struct member *member = &ret->members[i];

		member->job = &node->jobs[i];
		member->job->order = (struct order){ 0 };
		ret->unused_mib -= resident_mib(member);
		if (member->job->foreign) {
			member->job->order.holds = member->job->measured;
			foreign = amount_add(foreign, member->job->measured);
			continue;
		}
		member->queue = &ret->queues[member->job->queue];
		enter_member(ret, member);
		ours[count++] = member;
	}
	ret->free = ret->unheld = amount_subtract(ret->free, foreign);
	ret->ceiling = amount_subtract(usable, foreign);
	qsort(ours, count, sizeof(struct member *), by_queue_then_user);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && ours[end]->queue == ours[first]->queue)
			end++;
		open_accounts(ours + first, end - first);
	}
}

void ledger_close(struct ledger *ledger)
{
	for (size_t i = 0; i < ledger->node->queue_count; i++)
		free(ledger->queues[i].users);
	free(ledger->queues);
	free(ledger->members);
	free(ledger->waiters);
	free(ledger->candidates);
}
