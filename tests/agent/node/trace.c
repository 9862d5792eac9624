// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * What has happened, a line at a time: what the scenario did (">"), and what the agent did to the
 * node and told its clients. Reads, and the agent's own files, are left out.
 */

#include <stdarg.h>
#include <syslog.h>

#include "agent/node/parts.h"

#define LINE_COLUMNS 100
#define MARGIN_COLUMNS 18

static char **lines;
static size_t line_count;
static bool follows_events;

void sim_trace(const char *kind, const char *format, ...)
{
	static bool listening;
	AUTO_FREE char *text = NULL;
	va_list arguments;

	/* So that what the agent has said comes before what it does next. */
	if (follows_events && !listening) {
		listening = true;
		sim_receive();
		listening = false;
	}
	va_start(arguments, format);
	text = xvasprintf(format, arguments);
	va_end(arguments);
	for (size_t end = strlen(text); end > 0 && text[end - 1] == ' '; end--)
		text[end - 1] = '\0';
	ARRAY_APPEND(lines, line_count,
		     xasprintf("%4" PRIu64 ".%03" PRIu64 " %-8s %s", sim.elapsed_ns / NS_PER_SEC,
			       sim.elapsed_ns / NS_PER_MS % 1000, kind, text));
}

void sim_log(int priority, const char *line)
{
	if (sim_agent_state != AGENT_DYING && (priority <= LOG_WARNING || !follows_events))
		sim_trace(priority <= LOG_WARNING ? "warning" : "log", "%s", line);
}

struct paragraph {
	FILE *out;
	size_t column;
};

static void add_word(struct paragraph *paragraph, const char *word)
{
	if (paragraph->column + 1 + strlen(word) > LINE_COLUMNS)
		paragraph->column = fprintf(paragraph->out, "\n%*s", MARGIN_COLUMNS + 1, "") - 1;
	paragraph->column += fprintf(paragraph->out, " %s", word);
}

static bool is_among(const char *key, const char *const *keys)
{
	while (*keys && !streq(*keys, key))
		keys++;
	return *keys;
}

/* These differ from build to build, or from run to run. */
static bool is_incidental(const char *key)
{
	return is_among(key, (const char *const[]){ "pid", "version", "config_hash", NULL });
}

/* What tells a job's fate. Anything but a job's record is always shown in full. */
static bool is_of_brief_record(const char *key)
{
	static const char *const keys[] = {
		"id",	     "step",	"name",	       "state",		"reason",
		"exit_code", "request", "priority",    "limits",	"limits_pending",
		"cpu_ns",    "place",	"suspensions", "energy_joules", "elapsed_seconds",
		NULL,
	};

	return is_among(key, keys);
}

static int compare_keys(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Keys are sorted, since their order means nothing. */
static void add_value(struct paragraph *paragraph, const char *path, json_t *value, bool in_full)
{
	bool is_brief = !in_full && json_object_get(value, "limits_pending");
	AUTO_FREE const char **keys = NULL;
	size_t count = 0, i;
	const char *key;
	json_t *member;

	if (!json_object_size(value) && !json_is_object(json_array_get(value, 0))) {
		AUTO_FREE char *text =
			json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(13));
		AUTO_FREE char *word = xasprintf("%s%s%s", path, *path ? "=" : "", text);

		if (in_full || !json_is_null(value))
			add_word(paragraph, word);
		return;
	}
	json_array_foreach(value, i, member) {
		AUTO_FREE char *label = xasprintf("%s[%zu]:", path, i);

		paragraph->column = LINE_COLUMNS;
		add_word(paragraph, label);
		add_value(paragraph, "", member, in_full);
		paragraph->column = LINE_COLUMNS;
	}
	json_object_foreach(value, key, member)
		if (is_brief ? is_of_brief_record(key) : *path || !is_incidental(key))
			ARRAY_APPEND(keys, count, key);
	if (count)
		qsort(keys, count, sizeof(*keys), compare_keys);
	for (i = 0; i < count; i++) {
		AUTO_FREE char *inner = xasprintf("%s%s%s", path, *path ? "." : "", keys[i]);

		add_value(paragraph, inner, json_object_get(value, keys[i]), in_full);
	}
}

void sim_trace_json(const char *kind, const char *title, json_t *value, bool in_full)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	struct paragraph paragraph = { text_stream(&text, &size), MARGIN_COLUMNS + strlen(title) };

	if (follows_events)
		add_value(&paragraph, "", value, in_full);
	fclose(paragraph.out);
	sim_trace(kind, "%s%s", title, text);
}

void trace_events(void)
{
	follows_events = true;
}

bool sim_traces_events(void)
{
	return follows_events;
}

char *trace_text(size_t last_lines)
{
	char *text = NULL;
	size_t size;
	FILE *out = text_stream(&text, &size);

	for (size_t i = subtract_or_zero(line_count, last_lines); i < line_count; i++)
		fprintf(out, "%s\n", lines[i]);
	fclose(out);
	return text;
}

const char *trace_so_far(void)
{
	return sim_keep(trace_text(SIZE_MAX));
}

size_t trace_count(const char *text)
{
	size_t count = 0;

	for (size_t i = 0; i < line_count; i++)
		count += strstr(lines[i], text) != NULL;
	return count;
}

void sim_trace_clear(void)
{
	while (line_count)
		free(lines[--line_count]);
	free(TAKE_PTR(lines));
}
