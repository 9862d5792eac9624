// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/jobs/marks.h"

#include "base/field.h"
#include "base/units.h"

static uint64_t task_count(const struct marks *marks)
{
	return marks->waiting + marks->running + marks->completed + marks->failed;
}

void marks_append(struct marks *marks, uint32_t count, struct mark mark)
{
	struct mark_run *last = marks->run_count ? &marks->runs[marks->run_count - 1] : NULL;

	if (last && last->mark.state == mark.state && last->mark.number == mark.number)
		last->count += count;
	else if (count)
		ARRAY_APPEND(marks->runs, marks->run_count,
			     (struct mark_run){ task_count(marks), count, mark });
	if (mark.state == STATE_WAITING)
		marks->waiting += count;
	else if (!mark_is_final(mark))
		marks->running += count;
	else if (mark.state == STATE_COMPLETED)
		marks->completed += count;
	else
		marks->failed += count;
}

void marks_clear(struct marks *marks)
{
	free(marks->runs);
	*marks = (struct marks){};
}

static int compare_to_run(const void *key, const void *element)
{
	const struct mark_run *run = element;
	uint64_t position = *(const uint64_t *)key;

	return position < run->first ? -1 : position >= run->first + run->count;
}

static const struct mark_run *run_at(const struct marks *marks, uint64_t position)
{
	return bsearch(&position, marks->runs, marks->run_count, sizeof(*marks->runs),
		       compare_to_run);
}

struct mark marks_get(const struct marks *marks, uint64_t position)
{
	return run_at(marks, position)->mark;
}

void marks_set(struct marks *marks, uint64_t position, struct mark mark)
{
	CLEANUP(marks_clear) struct marks old = *marks;

	*marks = (struct marks){};
	for_each_run(run, &old) {
		if (compare_to_run(&position, run) != 0) {
			marks_append(marks, run->count, run->mark);
			continue;
		}
		marks_append(marks, position - run->first, run->mark);
		marks_append(marks, 1, mark);
		marks_append(marks, run->first + run->count - position - 1, run->mark);
	}
}

void marks_end_waiting(struct marks *marks, enum job_state state)
{
	CLEANUP(marks_clear) struct marks old = *marks;

	*marks = (struct marks){};
	for_each_run(run, &old)
		marks_append(marks, run->count,
			     run->mark.state == STATE_WAITING ? mark_of(state, NO_VALUE) :
								run->mark);
}

uint64_t marks_next_waiting(const struct marks *marks, uint64_t position)
{
	for (const struct mark_run *run = run_at(marks, position);
	     run && run < marks->runs + marks->run_count; run++)
		if (run->mark.state == STATE_WAITING)
			return MAX(position, run->first);
	return NO_VALUE;
}

char *marks_format(const struct marks *marks)
{
	char *text = NULL;
	size_t size;
	FILE *out = text_stream(&text, &size);

	for_each_run(run, marks) {
		fprintf(out, "%s%u*%s", run->first ? " " : "", run->count,
			job_state_names[run->mark.state]);
		if (run->mark.number != NO_NUMBER)
			fprintf(out, "=%d", run->mark.number);
	}
	fclose(out);
	return text;
}

int marks_parse(const char *text, uint64_t tasks, struct marks *ret)
{
	AUTO_FREE char *copy = xstrdup(text);
	struct error unused;

	*ret = (struct marks){};
	for (char *rest = copy, *word; (word = strsep(&rest, " "));) {
		const char *digits = strsep(&word, "*"), *name = strsep(&word, "=");
		int64_t count = 0, number = NO_NUMBER;
		unsigned state = 0;

		if (parse_integer(digits, 1, (int64_t)(tasks - task_count(ret)), &count, &unused) <
			    0 ||
		    choice_named(job_state_names, name, &state) < 0 ||
		    (word && parse_integer(word, 0, UINT8_MAX, &number, &unused) < 0))
			return -EBADMSG;
		marks_append(ret, count, mark_of(state, number));
	}
	return task_count(ret) == tasks ? 0 : -EBADMSG;
}
