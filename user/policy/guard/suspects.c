// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/guard/suspects.h"

#include <math.h>

#define GROWTH_HALF_LIFE_NS (5 * NS_PER_SEC)
#define SUSPECTS_LIMIT 64
#define DEPTH_LIMIT 256 /* parents are read one by one, so they could form a circle */

static int compare_pids(const void *left, const void *right)
{
	const struct watched_process *a = left, *b = right;

	return COMPARE(a->pid, b->pid);
}

struct watched_process *process_table_find(const struct process_table *table, pid_t pid)
{
	if (!table->count)
		return NULL;
	return bsearch(&(struct watched_process){ .pid = pid }, table->list, table->count,
		       sizeof(*table->list), compare_pids);
}

static double size_of(const struct watched_process *process)
{
	return process ? (double)(process->resident_bytes + process->swap_bytes) : 0;
}

void process_table_follow(struct process_table *table, const struct process_table *before)
{
	double kept = exp2(-(double)(table->read_ns - before->read_ns) / GROWTH_HALF_LIFE_NS);

	if (table->count)
		qsort(table->list, table->count, sizeof(*table->list), compare_pids);
	for (size_t i = 0; before->read_ns && i < table->count; i++) {
		struct watched_process *process = &table->list[i];
		const struct watched_process *old = process_table_find(before, process->pid);

		process->growth_bytes = fmax(
			(old ? old->growth_bytes * kept : 0) + size_of(process) - size_of(old), 0);
	}
}

void process_table_forget_growth(struct process_table *table)
{
	for (size_t i = 0; i < table->count; i++)
		table->list[i].growth_bytes = 0;
}

static uint64_t least_growth_bytes(uint64_t reserve_bytes)
{
	return reserve_bytes / 16;
}

bool growth_is_notable(const struct process_table *table, uint64_t reserve_bytes)
{
	double sum = 0;

	for (size_t i = 0; i < table->count; i++)
		sum += table->list[i].taken ? 0 : table->list[i].growth_bytes;
	return sum >= (double)least_growth_bytes(reserve_bytes);
}

/* What is known of each process during one search, by its place in the table. */
struct relation {
	struct relation *parent; /* within the same command, or NULL */
	struct relation *top;
	const struct watched_process *process;
	const struct suspect *suspect; /* that it belongs to */
	bool at_fault;
	unsigned at_fault_below; /* itself included */
	bool joins; /* it lies on the way from one that is at fault to another */
};

/*
 * A shell gives each command a process group. Where it does not, as under `ssh host command`, it
 * still leads the session.
 */
static bool is_same_command(const struct watched_process *parent,
			    const struct watched_process *child)
{
	return parent && parent->pid != 1 && parent->pid != parent->session &&
		parent->group == child->group && parent->uid == child->uid && !parent->job &&
		!parent->taken;
}

static struct relation *relate(const struct process_table *table)
{
	struct relation *relations = xcalloc(table->count + 1, sizeof(*relations));

	for (size_t i = 0; i < table->count; i++) {
		const struct watched_process *process = relations[i].process = &table->list[i];
		const struct watched_process *parent = process_table_find(table, process->parent);

		if (is_same_command(parent, process))
			relations[i].parent = &relations[parent - table->list];
	}
	for (size_t i = 0; i < table->count; i++) {
		struct relation *top = &relations[i];

		for (int depth = 0; top->parent && depth < DEPTH_LIMIT; depth++)
			top = top->parent;
		top->parent = NULL;
		relations[i].top = top;
	}
	return relations;
}

static double weight_of(const struct watched_process *process)
{
	return process->growth_bytes + (double)process->resident_bytes / 64;
}

static bool is_free(const struct relation *relation)
{
	return !relation->suspect && !relation->process->taken;
}

static struct relation *heaviest(struct relation *relations, size_t count)
{
	struct relation *best = NULL;

	for (struct relation *each = relations; each < relations + count; each++)
		if (is_free(each) &&
		    weight_of(each->process) > (best ? weight_of(best->process) : 0))
			best = each;
	return best;
}

/* A loop in a shell, or ninja, makes a command of each copy of the program. */
static bool shares_fault(const struct relation *other, const struct relation *chief)
{
	const struct watched_process *process = other->process, *its = chief->process;
	bool grows = process->growth_bytes > 0 && process->growth_bytes >= its->growth_bytes / 8;
	bool same_program = streq(process->name, its->name);

	if (process->job || process->uid != its->uid)
		return false;
	if (other->top == chief->top)
		return grows || same_program;
	return grows && same_program && other->top->process->parent == chief->top->process->parent;
}

/* Those at fault, what they have started, and the processes that join them, such as make. */
static bool is_in_tree(const struct relation *relation)
{
	for (const struct relation *each = relation; each; each = each->parent)
		if (each->at_fault)
			return true;
	return relation->joins;
}

static void add_member(struct suspect *suspect, struct relation *relation, size_t place)
{
	relation->suspect = suspect;
	suspect->resident_bytes += relation->process->resident_bytes;
	suspect->growth_bytes += (uint64_t)relation->process->growth_bytes;
	if (!suspect->job)
		ARRAY_APPEND(suspect->members, suspect->member_count, place);
}

static void gather_tree(struct suspect *suspect, struct relation *relations, size_t count,
			const struct relation *chief)
{
	struct relation *end = relations + count;

	suspect->command = chief->top->process->pid;
	suspect->starter = chief->top->process->parent;
	for (struct relation *each = relations; each < end; each++) {
		each->at_fault = is_free(each) && shares_fault(each, chief);
		each->at_fault_below = 0;
		each->joins = false;
	}
	for (struct relation *each = relations; each < end; each++)
		for (struct relation *up = each; each->at_fault && up; up = up->parent)
			up->at_fault_below++;
	for (struct relation *each = relations; each < end; each++)
		if (each->parent && each->at_fault_below &&
		    each->at_fault_below < each->top->at_fault_below)
			each->joins = each->parent->joins = true;
	for (struct relation *each = relations; each < end; each++)
		if (is_free(each) && !each->process->job && is_in_tree(each))
			add_member(suspect, each, each - relations);
}

struct suspects suspects_find(const struct process_table *table)
{
	AUTO_FREE struct relation *relations = relate(table);
	struct suspects suspects = { xcalloc(SUSPECTS_LIMIT, sizeof(struct suspect)), 0 };
	const struct relation *chief;

	while (suspects.count < SUSPECTS_LIMIT && (chief = heaviest(relations, table->count))) {
		struct suspect *suspect = &suspects.list[suspects.count++];

		*suspect = (struct suspect){ .job = chief->process->job, .chief = chief->process };
		if (!suspect->job)
			gather_tree(suspect, relations, table->count, chief);
		for (size_t i = 0; suspect->job && i < table->count; i++)
			if (table->list[i].job == suspect->job)
				add_member(suspect, &relations[i], i);
	}
	return suspects;
}

void suspects_free(struct suspects *suspects)
{
	for (size_t i = 0; i < suspects->count; i++)
		free(suspects->list[i].members);
	free(suspects->list);
}

static uint64_t measure(const struct suspect *suspect, bool by_size)
{
	return suspect->innocent ? 0 : by_size ? suspect->resident_bytes : suspect->growth_bytes;
}

/* Priority decides only among those whose part is at least a quarter of the largest. */
static struct suspect *choose(const struct suspects *suspects, bool by_size, uint64_t least,
			      uint64_t least_resident_bytes)
{
	struct suspect *best = NULL, *end = suspects->list + suspects->count;

	for (struct suspect *each = suspects->list; each < end; each++)
		least = MAX(least, measure(each, by_size) / 4);
	for (struct suspect *each = suspects->list; each < end; each++)
		if (measure(each, by_size) >= least &&
		    each->resident_bytes >= least_resident_bytes &&
		    (!best ||
		     (COMPARE(each->priority, best->priority)			  ?:
			      COMPARE(each->within_request, best->within_request) ?:
			      COMPARE(measure(best, by_size), measure(each, by_size))) < 0))
			best = each;
	return best;
}

struct suspect *suspects_choose(const struct suspects *suspects, const struct trouble *trouble,
				bool or_by_size)
{
	uint64_t reserve_bytes = trouble->reserve_bytes;
	struct suspect *grower =
		choose(suspects, false, least_growth_bytes(reserve_bytes), reserve_bytes / 2);

	return grower || !or_by_size ? grower :
				       choose(suspects, true, trouble->last.total_bytes / 4, 0);
}
