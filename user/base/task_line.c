// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/task_line.h"

#include <ctype.h>
#include <stddef.h>

#include "base/json.h"

#define LINE_START "{\"task\":["

/* The line has these in order, after the name. New ones go at the end. */
static const struct field {
	const char *key;
	size_t offset;
	uint64_t per_unit; /* in the object, a fraction with six decimals; 0: a whole number */
} fields[] = {
	{ "pid", offsetof(struct task, pid), 0 },
	{ "tid", offsetof(struct task, tid), 0 },
	{ "uid", offsetof(struct task, uid), 0 },
	{ "job", offsetof(struct task, job), 0 },
	{ "step", offsetof(struct task, step), 0 },
	{ "threads", offsetof(struct task, threads), 0 },
	{ "cpu_ns", offsetof(struct task, cpu_ns), 0 },
	{ "cpu_load", offsetof(struct task, load_ppm), 1000000 },
	{ "rss_bytes", offsetof(struct task, rss_bytes), 0 },
	{ "anon_bytes", offsetof(struct task, anon_bytes), 0 },
	{ "swap_bytes", offsetof(struct task, swap_bytes), 0 },
	{ "rss_peak_bytes", offsetof(struct task, rss_peak_bytes), 0 },
	{ "exit_code", offsetof(struct task, exit_code), 0 },
	{ "exit_time", offsetof(struct task, exit_time_ns), NS_PER_SEC },
};

static uint64_t *field_in(const struct task *task, const struct field *field)
{
	return (uint64_t *)((char *)task + field->offset);
}

static char *write_text(char *out, const char *text)
{
	return mempcpy(out, text, strlen(text));
}

static char *write_digits(char *out, uint64_t value, size_t at_least)
{
	char digits[20], *end = digits + sizeof(digits), *first = end;

	for (; value || (size_t)(end - first) < at_least; value /= 10)
		*--first = (char)('0' + value % 10);
	return mempcpy(out, first, end - first);
}

static char *write_number(char *out, uint64_t value, uint64_t per_unit)
{
	if (value == NO_VALUE)
		return write_text(out, "null");
	if (!per_unit)
		return write_digits(out, value, 1);
	out = write_digits(out, value / per_unit, 1);
	*out++ = '.';
	return write_digits(out, value % per_unit / (per_unit / 1000000), 6);
}

static size_t plain_length(const char *text)
{
	size_t length = 0;

	while (text[length] >= ' ' && text[length] <= '~' && text[length] != '"' &&
	       text[length] != '\\')
		length++;
	return length;
}

static char *write_name(char *out, const char *name)
{
	AUTO_JSON json_t *string = NULL;

	if (name[plain_length(name)] == '\0')
		return write_text(write_text(write_text(out, "\""), name), "\"");
	string = json_text(name);
	return out + json_dumpb(string, out, TASK_LINE_BYTES, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
}

char *task_write_line(char *out, const struct task *task)
{
	out = write_name(write_text(out, LINE_START), task->comm);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		*out++ = ',';
		out = write_number(out, *field_in(task, &fields[i]), 0);
	}
	return write_text(out, "]}\n");
}

char *task_write_object(char *out, const struct task *task)
{
	out = write_name(write_text(out, "{\"comm\": "), task->comm);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		out = write_text(write_text(write_text(out, ", \""), fields[i].key), "\": ");
		out = write_number(out, *field_in(task, &fields[i]), fields[i].per_unit);
	}
	return write_text(out, "}");
}

/* Each of these two returns the rest of the line, or NULL. */
static const char *read_name(const char *in, char *name)
{
	size_t length = *in == '"' ? plain_length(in + 1) : 0;
	AUTO_JSON json_t *string = NULL;
	json_error_t where;

	if (*in == '"' && in[length + 1] == '"' && length < TASK_NAME_BYTES) {
		*(char *)mempcpy(name, in + 1, length) = '\0';
		return in + length + 2;
	}
	string = json_loads(in, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &where);
	if (!json_is_string(string) || json_string_length(string) >= TASK_NAME_BYTES)
		return NULL;
	memcpy(name, json_string_value(string), json_string_length(string) + 1);
	return in + where.position;
}

static const char *read_number(const char *in, uint64_t *value)
{
	*value = NO_VALUE;
	if (*in == ']') /* an older agent's line, which has fewer */
		return in;
	if (*in++ != ',')
		return NULL;
	if (!isdigit((unsigned char)*in))
		return skip_prefix(in, "null");
	for (*value = 0; isdigit((unsigned char)*in); in++)
		*value = *value * 10 + (*in - '0');
	return in;
}

bool task_read_line(const char *line, struct task *ret)
{
	const char *rest = skip_prefix(line, LINE_START);

	if (rest)
		rest = read_name(rest, ret->comm);
	for (size_t i = 0; rest && i < ARRAY_SIZE(fields); i++)
		rest = read_number(rest, field_in(ret, &fields[i]));
	return rest && (*rest == ']' || *rest == ',');
}

struct task_place task_place(const struct task *task)
{
	struct task_place place = { "-" };

	if (task->step != NO_VALUE && task->step != 0)
		snprintf(place.text, sizeof(place.text), "%" PRIu64 ".%" PRIu64, task->job,
			 task->step);
	else if (task->job != NO_VALUE)
		snprintf(place.text, sizeof(place.text), "%" PRIu64, task->job);
	return place;
}
