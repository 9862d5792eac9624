// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/dependency.h"

#define NAMED_AT_MOST 3
#define DIGITS_LIMIT 18

const char *const dependency_kind_names[] = { "after",	  "afterok",   "afternotok",
					      "afterany", "singleton", NULL };
const char *const dependency_state_names[] = { "pending", "met", "never", NULL };

static bool parse_job(const char *word, struct dependency *dependency)
{
	const char *text = skip_prefix(word, "slurm-") ?: word;
	size_t digits = strspn(text, "0123456789");
	const char *index = text[digits] == '_' ? text + digits + 1 : NULL;
	size_t index_digits = index ? strspn(index, "0123456789") : 0;

	dependency->is_slurms = text != word;
	dependency->job = strtoull(text, NULL, 10);
	dependency->index = index ? strtoull(index, NULL, 10) : NO_VALUE;
	return digits && MAX(digits, index_digits) <= DIGITS_LIMIT &&
		(index ? index_digits && !index[index_digits] : !text[digits]);
}

static int parse_clause(char *clause, struct dependencies *all, struct error *error)
{
	const char *word = strsep(&clause, ":");
	enum dependency_kind kind = 0;

	while (dependency_kind_names[kind] && strcasecmp(word, dependency_kind_names[kind]) != 0)
		kind++;
	if (!dependency_kind_names[kind])
		return error_set(
			error, -EINVAL,
			"\"%.64s\" is not after, afterok, afternotok, afterany or singleton", word);
	if (!clause != (kind == AFTER_SAME_NAME))
		return error_set(
			error, -EINVAL,
			clause ? "%s takes no job" : "%s needs a job's id, as in afterok:7", word);
	do {
		struct dependency dependency = { kind, .index = NO_VALUE };
		char *job = strsep(&clause, ":");

		if (job && !parse_job(job, &dependency))
			return error_set(
				error, -EINVAL,
				"\"%.64s\" is not a job's id, such as 7 or, for a task, 7_2%s", job,
				strchr(job, '+') ? "; a delay needs --begin" : "");
		if (all->count == DEPENDENCIES_LIMIT)
			return error_set(error, -EINVAL, "a job may depend on %d others at most",
					 DEPENDENCIES_LIMIT);
		ARRAY_APPEND(all->list, all->count, dependency);
	} while (clause);
	return 0;
}

int dependencies_parse(const char *text, struct dependencies *ret, struct error *error)
{
	AUTO_FREE char *copy = xstrdup(text);
	int r = 0;

	*ret = (struct dependencies){ .any = strchr(text, '?') };
	for (char *rest = copy; r == 0 && rest;)
		r = parse_clause(strsep(&rest, ",?"), ret, error);
	for (size_t i = 0; r == 0 && ret->any && i < ret->count; i++)
		if (strchr(text, ',') || ret->list[i].kind == AFTER_SAME_NAME)
			r = error_set(error, -EINVAL,
				      "? (one is enough) goes with neither a comma (all are "
				      "needed) nor singleton");
	return r;
}

enum dependency_state dependency_judge(enum dependency_kind kind, struct progress progress)
{
	if (kind == AFTER_OK && progress.failed)
		return DEPENDENCY_NEVER;
	if (!progress.over)
		return kind == AFTER_START && progress.started ? DEPENDENCY_MET :
								 DEPENDENCY_PENDING;
	return kind == AFTER_NOT_OK && !progress.failed ? DEPENDENCY_NEVER : DEPENDENCY_MET;
}

enum dependency_state dependencies_state(const struct dependencies *dependencies)
{
	enum dependency_state deciding = dependencies->any ? DEPENDENCY_MET : DEPENDENCY_NEVER;
	bool pending = false;

	for (size_t i = 0; i < dependencies->count; i++) {
		if (dependencies->list[i].state == deciding)
			return deciding;
		pending |= dependencies->list[i].state == DEPENDENCY_PENDING;
	}
	return pending ? DEPENDENCY_PENDING : dependencies->any ? DEPENDENCY_NEVER : DEPENDENCY_MET;
}

static void print_dependency(FILE *out, const struct dependency *dependency)
{
	static const char *const awaited[] = { "to start", "to complete", "to fail", "to end",
					       "to end" };

	fprintf(out, "job %s%" PRIu64, dependency->is_slurms ? "slurm-" : "", dependency->job);
	if (dependency->index != NO_VALUE)
		fprintf(out, "_%" PRIu64, dependency->index);
	fprintf(out, " %s", awaited[dependency->kind]);
	if (dependency->state == DEPENDENCY_NEVER)
		fputs(dependency->kind == AFTER_OK ? ", which it did not" : ", but it completed",
		      out);
}

char *dependencies_explain(const struct dependencies *dependencies)
{
	enum dependency_state state = dependencies_state(dependencies);
	const char *joint = dependencies->any ? ", or " : ", and ";
	size_t size, count = 0;
	char *text = NULL;
	FILE *out = text_stream(&text, &size);

	fputs(state == DEPENDENCY_NEVER ? "can never start: it needed " : "waits for ", out);
	for (size_t i = 0; i < dependencies->count; i++) {
		if (dependencies->list[i].state != state || ++count > NAMED_AT_MOST)
			continue;
		fputs(count > 1 ? joint : "", out);
		print_dependency(out, &dependencies->list[i]);
	}
	if (count > NAMED_AT_MOST)
		fprintf(out, "%s%zu more", joint, count - NAMED_AT_MOST);
	fclose(out);
	return text;
}
