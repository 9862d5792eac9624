// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/control/reasons.h"

#include "policy/preempt/explain.h"

#define PLACE_LIMIT_BYTES 64

char *name_other(const struct node_snapshot *node, const struct job *reader, struct sched_id id)
{
	struct job *job = job_find_id(node->jobs, id.job);
	struct step *step = job ? job_find_step(job, id.step) : NULL;
	struct label label;

	if (job && job->source->reference && !may_see(node, reader, job))
		return xasprintf("job %s", group_reference(&job->group).text);
	if (!job || !may_see(node, reader, job))
		return xasprintf("job %" PRIu64, id.job);
	if (job->source->holds_jobs)
		return xasprintf("the sessions of %s", owner_name(node, job).text);
	label = group_label(step ? &step->group : &job->group);
	return job->owner_unknown ? xstrdup(label.text) :
				    xasprintf("%s of %s", label.text, owner_name(node, job).text);
}

static struct amount_text format_one(int resource, int64_t value)
{
	struct amount amount = NO_AMOUNT;

	amount.of[resource] = value;
	return format_amount(amount, amount);
}

/* What a preempted step still has in memory is not in its own way. */
static void put_holders(FILE *out, struct reasons *reasons, size_t index, int resource)
{
	const struct live_node *live = &reasons->round->node;
	const struct holders *holders = &reasons->holders[resource];
	const struct job *reader = reasons->round->steps[index]->group.job;
	int64_t own = live->jobs[index].order.holds.of[resource], rest;
	size_t named = 0, others;

	if (holders->count == 0)
		reasons->holders[resource] = find_holders(live, resource);
	rest = holders->total - own;
	for (size_t i = 0; i <= HOLDERS_NAMED && named < HOLDERS_NAMED; i++) {
		struct holder holder = holders->largest[i];
		const struct job *job = job_find_id(reasons->node->jobs, holder.job);
		AUTO_FREE char *name = NULL;

		if (job == reader)
			holder.amount -= own;
		if (holder.amount <= 0 || !may_see(reasons->node, reader, job))
			continue;
		name = name_other(reasons->node, reader, (struct sched_id){ job->id, WHOLE_JOB });
		fprintf(out, "%s %s hold%s %s", named++ ? "," : ";", name,
			job->source->holds_jobs ? "" : "s",
			format_one(resource, holder.amount).text);
		rest -= holder.amount;
	}
	others = holders->count - named - (own > 0 && own == held_by_job(live, index, resource));
	if (others > 0)
		fprintf(out, "%s %zu other %s %s", named ? "," : ";", others,
			others == 1 ? "job holds" : "jobs hold", format_one(resource, rest).text);
}

static void put_cpu_owners(FILE *out, const struct node_snapshot *node, const struct job *reader)
{
	size_t named = 0, others = 0;

	for_each_job(job, node) {
		AUTO_FREE char *name = NULL;

		if (!job->own_cpus)
			continue;
		if (named == HOLDERS_NAMED || !may_see(node, reader, job)) {
			others++;
			continue;
		}
		name = name_other(node, reader, (struct sched_id){ job->id, WHOLE_JOB });
		fprintf(out, "%s %s owns CPU%s %.40s", named++ ? "," : ";", name,
			strpbrk(job->own_cpus, ",-") ? "s" : "", job->own_cpus);
	}
	if (others > 0)
		fprintf(out, "%s %zu other %s CPUs", named ? "," : ";", others,
			others == 1 ? "job owns" : "jobs own");
}

static char *explain_holdings(struct reasons *reasons, size_t index)
{
	const struct sched_job *waiter = &reasons->round->node.jobs[index];
	const struct step *step = reasons->round->steps[index];
	struct amount shortage = order_shortage(&waiter->order);
	char *text = NULL;
	size_t size;
	FILE *out = text_stream(&text, &size);

	if (waiter->order.wait == WAIT_USER_GPUS)
		shortage = NO_AMOUNT;
	if (!waiter->gated) {
		for (int i = 0; i < LIVE_RESOURCES; i++)
			if (shortage.of[i] > 0)
				put_holders(out, reasons, index, i);
		if (shortage.of[RESOURCE_GPU] > 0)
			gpus_put_obstacles(out, reasons->node);
	} else if (step->group.step == 0 && !step->seen.stopped && !waiter->checkpointed) {
		put_cpu_owners(out, reasons->node, step->group.job);
	}
	fclose(out);
	return text;
}

static char *explain_cause(const struct reasons *reasons, size_t index)
{
	const struct node_snapshot *node = reasons->node;
	const struct order *order = &reasons->round->node.jobs[index].order;
	struct step *step = reasons->round->steps[index];
	AUTO_FREE char *obstacle = order->obstacle.job ?
		name_other(node, step->group.job, order->obstacle) :
		xstrdup("a job");
	struct amount lack = amount_in_shares(amount_subtract(order->need, order->free));
	struct error other;
	bool lacks_other = (order->wait == WAIT_GATE && step_is_gated(node, step, &other)) ||
		(reasons->round->has_own_cpus &&
		 !own_cpus_are_free(node, step->group.job, &other)) ||
		(amount_is_zero(amount_positive(lack)) &&
		 !step_has_watts(reasons->power, node, step, &other));

	return order_explain_wait(&reasons->round->node, order, obstacle,
				  lacks_other ? other.text : NULL);
}

static bool have_same_holders(const struct reasons *reasons, size_t index, size_t other)
{
	const struct sched_job *a = &reasons->round->node.jobs[index];
	const struct sched_job *b = &reasons->round->node.jobs[other];
	struct amount short_a = order_shortage(&a->order), short_b = order_shortage(&b->order);

	for (int i = 0; i < LIVE_RESOURCES; i++)
		if ((short_a.of[i] > 0) != (short_b.of[i] > 0))
			return false;
	return a->gated == b->gated &&
		(a->order.wait == WAIT_USER_GPUS) == (b->order.wait == WAIT_USER_GPUS) &&
		(a->uid == b->uid || !reasons->node->settings->private_data);
}

static bool have_same_cause(const struct round *round, size_t index, size_t other)
{
	const struct order *a = &round->node.jobs[index].order, *b = &round->node.jobs[other].order;

	return a->wait == b->wait && same_sched_id(a->obstacle, b->obstacle) &&
		amount_equals(a->need, b->need) && amount_equals(a->limit, b->limit) &&
		steps_ask_alike(round->steps[index], round->steps[other]);
}

const char *explain_wait(struct reasons *reasons, size_t index)
{
	const struct round *round = reasons->round;
	bool same_holders = reasons->cause && step_is_plain_waiter(round->steps[index]) &&
		step_is_plain_waiter(round->steps[reasons->latest]) &&
		have_same_holders(reasons, index, reasons->latest);
	char *end;

	if (!same_holders)
		REPLACE_PTR(reasons->holdings, explain_holdings(reasons, index));
	if (!same_holders || !have_same_cause(round, index, reasons->latest)) {
		REPLACE_PTR(reasons->cause, explain_cause(reasons, index));
		REPLACE_PTR(reasons->text,
			    xmalloc(strlen(reasons->cause) + PLACE_LIMIT_BYTES +
				    strlen(reasons->holdings)));
	}
	reasons->latest = index;
	end = stpcpy(reasons->text, reasons->cause);
	end += snprintf(end, PLACE_LIMIT_BYTES, "; it is number %zu in the queue",
			round->node.jobs[index].order.place);
	stpcpy(end, reasons->holdings);
	return reasons->text;
}

void reasons_free(struct reasons *reasons)
{
	free(reasons->text);
	free(reasons->cause);
	free(reasons->holdings);
}
