// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Pages in tmpfs stay charged to the memory cgroup of whoever wrote them, so no file is looked at.
 */

#include "agent/sample/sample.h"
#include "policy/outside.h"

#define LEFTOVERS_LIMIT 256

/* Reading an heir's total often keeps one deletion apart from the next. This bounds the cost. */
#define READ_SPACING_NS (50 * NS_PER_MS)

#define for_each_leftover(each, node)                   \
	for (struct leftover *each = (node)->leftovers; \
	     each && each < (node)->leftovers + (node)->leftover_count; each++)

static void drop(struct node_snapshot *node, size_t index)
{
	free(node->leftovers[index].name);
	free(node->leftovers[index].cgroup);
	node->leftovers[index] = node->leftovers[--node->leftover_count];
}

static bool matters(const struct node_snapshot *node, uint64_t bytes)
{
	return leftover_matters(bytes, cpumask_count(&node->online));
}

/* A user's slice can be empty for a moment, and then be a job again. */
static bool is_in_use_again(const struct node_snapshot *node, const struct leftover *leftover)
{
	for_each_job(job, node)
		if (job->id != leftover->job &&
		    job->group.usage.memcg.serial == leftover->memcg.serial)
			return true;
	return false;
}

static uint64_t own_bytes(const struct node_snapshot *node, const struct leftover *outer)
{
	uint64_t bytes = outer->tree_bytes;

	for_each_leftover(inner, node) if (inner->outer_serial == outer->memcg.serial) bytes =
		subtract_or_zero(bytes, inner->tree_bytes);
	return bytes;
}

static int compare_sizes(const void *a, const void *b)
{
	const struct leftover *first = a, *second = b;

	return COMPARE(second->bytes, first->bytes) ?: COMPARE(first->job, second->job);
}

/* The nearest cgroup around its own that is left. A later one of the same name has none of them. */
static struct memcg_id find_heir(struct agent *agent, const struct leftover *leftover)
{
	AUTO_FREE char *path = xstrdup(leftover->cgroup);
	struct memcg_id found;

	for (char *slash; (slash = strrchr(path, '/')) && skip_prefix(path, CGROUP_ROOT "/");) {
		*slash = '\0';
		if (host.probes->find_memcg(agent->probes, path, &found) == 0 &&
		    found.serial < leftover->memcg.serial)
			return found;
	}
	return (struct memcg_id){};
}

static bool has_heir(const struct leftover *leftover, struct memcg_id heir)
{
	return heir.address && leftover->heir.serial == heir.serial;
}

/* Fits the leftovers that one cgroup has inherited to its total. Returns whether any changed. */
static bool share_out(struct agent *agent, struct memcg_id heir)
{
	struct node_snapshot *node = agent->node;
	uint64_t total_bytes, named_bytes = 0, unnamed_bytes = 0;
	AUTO_FREE uint64_t *parts = xcalloc(node->leftover_count + 1, sizeof(*parts));
	bool has_newcomer = false, guessed, changed = false;
	size_t count = 1; /* the first part is what is no leftover's */

	if (host.probes->read_inherited(agent->probes, heir, &total_bytes) < 0)
		return false;
	for_each_leftover(each, node)
	{
		if (!has_heir(each, heir))
			continue;
		named_bytes += parts[count++] = each->bytes;
		has_newcomer |= each->counted_serial != heir.serial;
		unnamed_bytes = MAX(unnamed_bytes, each->unnamed_bytes);
	}
	/* A newcomer's pages may have arrived before it did. */
	parts[0] = has_newcomer ? subtract_or_zero(total_bytes, named_bytes) : unnamed_bytes;
	guessed = share_out_fall(parts, count, total_bytes);
	unnamed_bytes = total_bytes;
	for (size_t i = 1; i < count; i++)
		unnamed_bytes = subtract_or_zero(unnamed_bytes, parts[i]);
	count = 1;
	for_each_leftover(each, node)
	{
		if (!has_heir(each, heir))
			continue;
		changed |= each->bytes != parts[count];
		each->tree_bytes = each->bytes = parts[count++];
		each->counted_serial = heir.serial;
		each->unnamed_bytes = unnamed_bytes;
		each->estimated |= guessed;
	}
	return changed || has_newcomer;
}

static bool is_first_of_its_heir(const struct node_snapshot *node, const struct leftover *leftover)
{
	for_each_leftover(each, node) if (has_heir(each, leftover->heir)) return each == leftover;
	return false;
}

void sample_leftovers(struct agent *agent)
{
	struct node_snapshot *node = agent->node;
	bool inherited = false, changed = false;

	for (size_t i = node->leftover_count; i-- > 0;)
		if (is_in_use_again(node, &node->leftovers[i]))
			drop(node, i);
	for_each_leftover(each, node) if (host.probes->read_shared(agent->probes, each->memcg,
								   &each->tree_bytes) == -ESTALE)
		each->heir = find_heir(agent, each);
	for_each_leftover(each, node)
	{
		inherited |= each->heir.address != 0;
		if (!each->heir.address)
			each->bytes = own_bytes(node, each);
		else if (is_first_of_its_heir(node, each))
			changed |= share_out(agent, each->heir);
	}
	for (size_t i = node->leftover_count; i-- > 0;)
		if (!matters(node, node->leftovers[i].bytes))
			drop(node, i);
	if (node->leftover_count)
		qsort(node->leftovers, node->leftover_count, sizeof(*node->leftovers),
		      compare_sizes);
	node->leftovers_due_ns =
		inherited ? monotonic_ns() + node->leftover_count * READ_SPACING_NS : 0;
	/* What a job's own cgroup holds, the next agent can read for itself. */
	if (changed)
		leftovers_save(node);
}

void sample_leftovers_close(struct node_snapshot *node)
{
	while (node->leftover_count)
		drop(node, 0);
	free(node->leftovers);
}

static uint64_t serial_around(const struct node_snapshot *node, const struct job *job)
{
	const struct job *nearest = NULL;

	for_each_busy_job(outer, node)
		if (outer->source->holds_jobs && job_is_inside(job, outer) &&
		    (!nearest || job_is_inside(outer, nearest)))
			nearest = outer;
	return nearest ? nearest->group.usage.memcg.serial : 0;
}

/* For a job whose cgroup went before it was read: the hooks' last figure, if the heir has that. */
static void estimate(struct agent *agent, struct leftover *leftover)
{
	struct memcg_id heir = find_heir(agent, leftover);
	uint64_t unnamed_bytes = 0;

	if (heir.address)
		host.probes->read_inherited(agent->probes, heir, &unnamed_bytes);
	for_each_leftover(each, agent->node) if (has_heir(each, heir)) unnamed_bytes =
		subtract_or_zero(unnamed_bytes, each->bytes);
	leftover->bytes = MIN(leftover->bytes, unnamed_bytes);
	leftover->estimated = true;
}

static void keep(struct node_snapshot *node, struct leftover leftover, const struct job *job)
{
	if (node->leftover_count >= LEFTOVERS_LIMIT) {
		if (leftover.bytes <= node->leftovers[node->leftover_count - 1].bytes)
			return;
		drop(node, node->leftover_count - 1);
	}
	leftover.name = xstrdup(job->group.name);
	leftover.cgroup = xstrdup(job->group.cgroup);
	leftover.outer_serial = serial_around(node, job);
	ARRAY_APPEND(node->leftovers, node->leftover_count, leftover);
	node->leftovers_due_ns = monotonic_ns();
	leftovers_save(node);
}

void sample_leftover_of(struct agent *agent, struct job *job)
{
	struct node_snapshot *node = agent->node;
	const struct usage *usage = &job->group.usage;
	struct leftover leftover = { .job = job->id,
				     .uid = job->uid,
				     .cgroup = job->group.cgroup,
				     .memcg = usage->memcg,
				     .tree_bytes = usage->last_shmem_bytes };
	int r;

	/* A cgroup that is merely no longer watched still uses what it has. */
	if (!leftover.memcg.address || !leftover.cgroup ||
	    (job->source->is_external && usage->tasks > 0))
		return;
	r = host.probes->read_shared(agent->probes, leftover.memcg, &leftover.tree_bytes);
	if ((r < 0 && r != -ESTALE) || !matters(node, leftover.tree_bytes))
		return;
	/* The last agent may have died between this and the job's end. */
	for (size_t i = node->leftover_count; i-- > 0;)
		if (node->leftovers[i].job == job->id)
			drop(node, i);
	sample_leftovers(agent);
	leftover.bytes = own_bytes(node, &leftover);
	if (r == -ESTALE)
		estimate(agent, &leftover);
	if (!matters(node, leftover.bytes))
		return;
	job->tmpfs_left_bytes = leftover.bytes;
	keep(node, leftover, job);
}
