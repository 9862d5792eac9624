// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/affinity.h"

#include "base/file.h"
#include "base/kernel_release.h"
#include "base/process.h"

#define THREADS_LIMIT 8192 /* of one cpuset; any more lose their pins */
#define ANCESTORS_LIMIT 16
#define PASSES_LIMIT 3

/* A record's first line: whether its threads may have been given the whole set. */
#define CHANGING "1 changing"
#define SETTLED "1 settled"

struct thread {
	uint64_t tid; /* first, for compare_u64() */
	uint64_t start_ticks;
	struct cpumask *pin; /* NULL: none */
};

struct survey {
	struct thread *threads; /* by tid */
	size_t count;
	bool changing;
	bool is_fresh; /* made a moment ago, so its tids are still the same threads' */
	size_t pinned;
	size_t unclear; /* pins that the thread's affinity does not show */
	size_t mended;
};

static void survey_free(struct survey *survey)
{
	for (size_t i = 0; i < survey->count; i++)
		free(survey->threads[i].pin);
	free(survey->threads);
}

static void add_thread(struct survey *survey, struct thread thread, const struct cpumask *pin)
{
	thread.pin = pin ? memcpy(xmalloc(sizeof(*pin)), pin, sizeof(*pin)) : NULL;
	survey->pinned += pin != NULL;
	ARRAY_APPEND(survey->threads, survey->count, thread);
}

static void sort_threads(struct survey *survey)
{
	if (survey->count > 0)
		qsort(survey->threads, survey->count, sizeof(struct thread), compare_u64);
}

static struct survey parse(const char *record)
{
	AUTO_FREE char *copy = xstrdup(record ?: "");
	char *rest = copy, *line = strsep(&rest, "\n");
	struct survey survey = { .changing = streq(line, CHANGING) };

	if (!survey.changing && !streq(line, SETTLED))
		return survey;
	while ((line = strsep(&rest, "\n")) && survey.count < THREADS_LIMIT) {
		struct thread thread = { .tid = strtoull(line, &line, 10) };
		struct cpumask pin;

		thread.start_ticks = strtoull(line, &line, 10);
		add_thread(&survey, thread,
			   cpumask_parse(line, &pin) == 0 && cpumask_count(&pin) ? &pin : NULL);
	}
	sort_threads(&survey);
	return survey;
}

static char *format(const struct survey *survey, const char *state)
{
	char *record = NULL;
	size_t size;
	FILE *out = text_stream(&record, &size);

	fputs(state, out);
	for (size_t i = 0; i < survey->count; i++) {
		const struct thread *thread = &survey->threads[i];
		AUTO_FREE char *list = thread->pin ? cpumask_format(thread->pin) : NULL;

		fprintf(out, "\n%" PRIu64, thread->tid);
		if (list)
			fprintf(out, " %" PRIu64 " %s", thread->start_ticks, list);
	}
	fclose(out);
	return record;
}

/*
 * The thread's own entry, or that of the nearest ancestor, whose affinity it was born with. Gives
 * the thread's start time too, if it comes across that.
 */
static const struct thread *find_origin(const struct survey *earlier, uint64_t tid,
					uint64_t *ret_start_ticks)
{
	for (int up = 0; earlier->pinned > 0 && tid > 1 && up < ANCESTORS_LIMIT; up++) {
		const struct thread *known = bsearch(&tid, earlier->threads, earlier->count,
						     sizeof(*known), compare_u64);
		struct process_facts facts = {};
		AUTO_FREE char *dir = NULL;
		uint64_t leader = tid;

		if (known && !known->pin)
			return NULL;
		if (known && earlier->is_fresh)
			facts.start_ticks = known->start_ticks;
		else if (thread_read((pid_t)tid, &facts) < 0)
			return NULL;
		if (up == 0)
			*ret_start_ticks = facts.start_ticks;
		if (known && known->start_ticks == facts.start_ticks)
			return known;
		dir = xasprintf("/proc/%" PRIu64, tid);
		attribute_read_field(dir, "status", "Tgid", &leader);
		tid = leader != tid ? leader : (uint64_t)facts.parent;
	}
	return NULL;
}

static struct cpumask fit(const struct cpumask *pin, const struct cpumask *set)
{
	struct cpumask fitted = *set, outside = *set;

	cpumask_remove(&outside, pin);
	if (cpumask_intersects(pin, set))
		cpumask_remove(&fitted, &outside);
	return fitted;
}

/* A pin on record holds unless the thread has since been given some other affinity. */
static void survey_thread(struct survey *survey, const struct survey *earlier, pid_t tid,
			  const struct cpumask *set)
{
	struct process_facts facts = { .start_ticks = NO_VALUE };
	const struct thread *origin = find_origin(earlier, tid, &facts.start_ticks);
	struct cpumask affinity = {}, fitted = origin ? fit(origin->pin, set) : *set;
	const struct cpumask *pin = &affinity;
	bool has_whole_set;

	if (host.processes->affinity(tid, &affinity) < 0)
		return;
	has_whole_set = cpumask_equal(&affinity, set);
	if (origin && has_whole_set && earlier->changing && !cpumask_equal(&fitted, set) &&
	    host.processes->set_affinity(tid, &fitted) == 0) {
		affinity = fitted;
		survey->mended++;
	}
	if (origin && cpumask_equal(&affinity, &fitted))
		pin = origin->pin;
	else if (has_whole_set)
		pin = NULL;
	if (pin && facts.start_ticks == NO_VALUE && thread_read(tid, &facts) < 0)
		return;
	survey->unclear += pin && (!cpumask_equal(pin, &affinity) || cpumask_equal(pin, set));
	add_thread(survey, (struct thread){ tid, facts.start_ticks, NULL }, pin);
}

static bool is_v1_cpuset(const char *dir)
{
	AUTO_FREE char *path = xasprintf("%s/cpuset.effective_cpus", dir);

	return path_exists(path);
}

/* A cgroup without a cpuset of its own has the `set` of the one around it. */
static void survey_cgroup(struct survey *survey, const struct survey *earlier, const char *dir,
			  struct cpumask set)
{
	AUTO_PATH_LIST struct path_list inner = {};
	AUTO_FREE char *tids = NULL;
	bool v1 = is_v1_cpuset(dir);
	pid_t tid;

	attribute_read_cpus(dir, v1 ? "cpuset.effective_cpus" : "cpuset.cpus.effective", &set);
	if (cpumask_count(&set) == 0 || attribute_read(dir, v1 ? "tasks" : "cgroup.threads", &tids))
		return;
	for (char *next = tids;
	     survey->count < THREADS_LIMIT && (tid = (pid_t)strtol(next, &next, 10)) > 0;)
		survey_thread(survey, earlier, tid, &set);
	list_subdirectories(dir, &inner);
	for (size_t i = 0; i < inner.count; i++)
		survey_cgroup(survey, earlier, inner.paths[i], set);
}

/* If the record is of a change, the threads that it has unpinned are pinned again. */
static struct survey survey_cpuset(const char *dir, const char *record, bool is_fresh)
{
	struct survey earlier = parse(record);

	earlier.is_fresh = is_fresh;
	/* One that forked before it was mended has passed the whole set on, so look again. */
	for (int pass = 1;; pass++) {
		struct survey survey = { .changing = earlier.changing, .is_fresh = true };

		survey_cgroup(&survey, &earlier, dir, (struct cpumask){});
		sort_threads(&survey);
		survey_free(&earlier);
		if (survey.mended == 0 || pass == PASSES_LIMIT)
			return survey;
		earlier = survey;
	}
}

char *affinity_save(const char *cpuset_dir, const char *record)
{
	CLEANUP(survey_free) struct survey survey = {};

	if (is_v1_cpuset(cpuset_dir) || kernel_is_before("6.2"))
		survey = survey_cpuset(cpuset_dir, record, false);
	return survey.pinned > 0 ? format(&survey, CHANGING) : NULL;
}

char *affinity_restore(const char *cpuset_dir, const char *record)
{
	CLEANUP(survey_free) struct survey survey = {};

	if (record)
		survey = survey_cpuset(cpuset_dir, record, true);
	return survey.unclear > 0 ? format(&survey, SETTLED) : NULL;
}
