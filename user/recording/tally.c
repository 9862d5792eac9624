// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "recording/tally.h"

#include <math.h>
#include <search.h>

/* Of the jobs' and the users' busiest, each. It bounds a frame on a node with thousands. */
#define OWNERS_LIMIT 64

/* Where a process stood in the last survey that had it. */
struct mark {
	uint32_t pid;
	uint64_t start_ns, cpu_ns;
};

struct use {
	struct survey_row row;
	uint64_t used_ns; /* since the last survey */
	bool ended, chosen;
};

struct tally {
	void *marks;
	uint64_t surveys, last_ns;
	struct use *uses;
	size_t use_count;
};

struct tally *tally_new(void)
{
	return xcalloc(1, sizeof(struct tally));
}

void tally_free(struct tally *tally)
{
	tdestroy(tally->marks, free);
	free(tally->uses);
	free(tally);
}

static int compare_marks(const void *a, const void *b)
{
	return COMPARE(((const struct mark *)a)->pid, ((const struct mark *)b)->pid);
}

static struct mark *find_mark(const struct tally *tally, uint32_t pid)
{
	struct mark **found = tfind(&(struct mark){ .pid = pid }, &tally->marks, compare_marks);

	return found ? *found : NULL;
}

void tally_add_ended(struct tally *tally, const struct survey_row *row)
{
	AUTO_FREE struct mark *mark = row->pid ? find_mark(tally, row->pid) : NULL;
	struct use use = { *row, subtract_or_zero(row->cpu_ns, mark ? mark->cpu_ns : 0),
			   .ended = true };

	/* The first survey has all but those that were ending, whose time is from before it. */
	if (row->pid && !mark && tally->surveys <= 1)
		use.used_ns = 0;
	if (mark)
		tdelete(mark, &tally->marks, compare_marks);
	ARRAY_APPEND(tally->uses, tally->use_count, use);
}

void tally_add_living(struct tally *tally, const struct survey_row *row)
{
	struct mark *mark = find_mark(tally, row->pid);
	bool is_known = mark && mark->start_ns == row->start_ns;
	uint64_t before_ns = is_known ? mark->cpu_ns : 0;

	if (!mark) {
		mark = xcalloc(1, sizeof(*mark));
		mark->pid = row->pid;
		if (!tsearch(mark, &tally->marks, compare_marks))
			abort();
	}
	/* A sum that is taken while a thread ends can lack that thread. */
	*mark = (struct mark){ row->pid, row->start_ns, MAX(row->cpu_ns, before_ns) };
	if (tally->surveys > 0)
		ARRAY_APPEND(tally->uses, tally->use_count,
			     (struct use){ .row = *row, .used_ns = mark->cpu_ns - before_ns });
}

static int by_name(const void *left, const void *right)
{
	const struct use *a = left, *b = right;

	return COMPARE(a->ended, b->ended)	?:
		COMPARE(a->row.uid, b->row.uid) ?:
						  strncmp(a->row.comm, b->row.comm, COMM_SIZE);
}

static int by_memory(const void *left, const void *right)
{
	const struct survey_row *a = &((const struct use *)left)->row;
	const struct survey_row *b = &((const struct use *)right)->row;

	return COMPARE(b->rss_bytes + b->swap_bytes, a->rss_bytes + a->swap_bytes) ?:
		COMPARE(a->pid, b->pid);
}

static int by_cpu(const void *left, const void *right)
{
	const struct use *a = left, *b = right;

	return COMPARE(b->used_ns, a->used_ns) ?: by_memory(a, b);
}

static void sort_uses(struct tally *tally, int (*compare)(const void *, const void *))
{
	if (tally->uses)
		qsort(tally->uses, tally->use_count, sizeof(*tally->uses), compare);
}

static void add_up_ended(struct tally *tally)
{
	size_t kept = 0;

	sort_uses(tally, by_name);
	for (size_t i = 0; i < tally->use_count; i++) {
		const struct use *use = &tally->uses[i];
		struct use *sum = kept ? &tally->uses[kept - 1] : NULL;

		if (!sum || !use->ended || by_name(sum, use) != 0) {
			tally->uses[kept++] = *use;
			continue;
		}
		sum->used_ns += use->used_ns;
		sum->row.count += use->row.count;
		sum->row.rss_bytes = MAX(sum->row.rss_bytes, use->row.rss_bytes);
		sum->row.pid = 0;
		sum->row.job = sum->row.job == use->row.job ? sum->row.job : 0;
	}
	tally->use_count = kept;
}

struct owners {
	uint32_t ids[OWNERS_LIMIT];
	size_t count;
};

static bool is_first_of(struct owners *owners, uint32_t id)
{
	size_t before = owners->count;

	for (size_t i = 0; i < before; i++)
		if (owners->ids[i] == id)
			return false;
	if (before < OWNERS_LIMIT)
		owners->ids[owners->count++] = id;
	return owners->count > before;
}

/* Leaves the busiest first. What ended counts as large by its peak, which may be what ended it. */
static void choose(struct tally *tally)
{
	struct owners jobs = {}, users = {};
	size_t living = 0, ended = 0;

	sort_uses(tally, by_memory);
	for (size_t i = 0; i < MIN(tally->use_count, TALLY_LARGEST); i++)
		tally->uses[i].chosen = tally->uses[i].row.rss_bytes > 0;
	sort_uses(tally, by_cpu);
	for (size_t i = 0; i < tally->use_count; i++) {
		struct use *use = &tally->uses[i];
		bool is_busy = use->ended ? ended++ < TALLY_ENDED : living++ < TALLY_BUSIEST;

		use->chosen |= is_busy && use->used_ns > 0;
		use->chosen |= use->row.job && is_first_of(&jobs, use->row.job);
		use->chosen |= is_first_of(&users, use->row.uid);
	}
}

static double load_of(uint64_t used_ns, uint64_t span_ns)
{
	return round((double)used_ns / (double)span_ns * 1e4) / 1e4;
}

static void describe(json_t *process, const struct use *use, uint64_t span_ns)
{
	const struct survey_row *row = &use->row;
	char comm[COMM_SIZE] = {};

	memcpy(comm, row->comm, COMM_SIZE - 1);
	json_put_u64(process, "pid", row->pid ?: NO_VALUE);
	json_put_text(process, "comm", comm);
	json_put_u64(process, "uid", row->uid);
	json_put_u64(process, "job", row->job ?: NO_VALUE);
	json_put_u64(process, "ended", use->ended ? row->count : 0);
	json_put_real(process, "cpu_load", load_of(use->used_ns, span_ns));
	json_put_time(process, "cpu_seconds", use->used_ns);
	json_put_u64(process, "rss_bytes", row->rss_bytes);
	json_put_u64(process, "anon_bytes", use->ended ? NO_VALUE : row->anon_bytes);
	json_put_u64(process, "swap_bytes", use->ended ? NO_VALUE : row->swap_bytes);
}

static json_t *describe_all(struct tally *tally, uint64_t span_ns)
{
	json_t *processes = json_array(), *result = json_pack("{s:o}", "processes", processes);
	uint64_t other_ns = 0;

	add_up_ended(tally);
	choose(tally);
	for (size_t i = 0; i < tally->use_count; i++) {
		if (tally->uses[i].chosen)
			describe(json_add_object(processes), &tally->uses[i], span_ns);
		else
			other_ns += tally->uses[i].used_ns;
	}
	json_put_real(result, "other_cpu_load", load_of(other_ns, span_ns));
	return result;
}

json_t *tally_finish(struct tally *tally, uint64_t now_ns)
{
	json_t *result = tally->surveys ? describe_all(tally, now_ns - tally->last_ns) : NULL;

	tally->surveys++;
	tally->last_ns = now_ns;
	free(TAKE_PTR(tally->uses));
	tally->use_count = 0;
	return result;
}
