// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "command/view.h"

#include <math.h>
#include <stdarg.h>
#include <time.h>

#include "base/text.h"

#define LABEL_WIDTH 11
#define HANGING_INDENT 4
#define NARROWEST_WRAP 20

static const struct short_text unknown = { "-" };

int view_request(const struct arguments *arguments, json_t *request,
		 void (*print)(const json_t *result))
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *result = NULL;
	struct error error;
	int r = client_call(&client, request, &result, &error);

	json_decref(request);
	if (r < 0)
		return report_failure(r, &error);
	if (option_given(arguments, "json"))
		print_json(result);
	else
		print(result);
	return EXIT_SUCCESS;
}

size_t line_break(const char *printable, size_t width)
{
	size_t fitting = text_bytes_fitting(printable, width);
	const char *space = printable[fitting] ? memrchr(printable, ' ', fitting + 1) : NULL;

	return space ? (size_t)(space - printable) : strlen(printable);
}

static void wrap(size_t column, size_t indent, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);
	const char *rest = printable;
	size_t width = terminal_width(stdout);

	while (width >= column + NARROWEST_WRAP) {
		size_t length = line_break(rest, width - column);

		if (!rest[length])
			break;
		printf("%.*s\n%*s", (int)length, rest, (int)indent, "");
		rest += length + 1;
		column = indent;
	}
	puts(rest);
}

void print_wrapped(size_t column, const char *text)
{
	wrap(column, column, text);
}

void print_hanging(const char *text)
{
	wrap(0, HANGING_INDENT, text);
}

void print_unbroken_field(const char *label, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);

	printf("%-*s %s\n", LABEL_WIDTH - 1, label, printable);
}

void print_field(const char *label, const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	va_list values;

	va_start(values, format);
	text = xvasprintf(format, values);
	va_end(values);
	print_wrapped(printf("%-*s ", LABEL_WIDTH - 1, label), text);
}

void print_event(const json_t *event)
{
	AUTO_FREE char *type = text_printable(field_text(event, "type"));
	bool of_job = json_get_u64(event, "job") != NO_VALUE;
	int column =
		printf("%s  %s %-4s %-10s ", field_date(event, "time").text, of_job ? "job" : "   ",
		       of_job ? field_job(event, "job").text : "", type);

	print_wrapped(column, field_text(event, "message"));
}

static PRINTF_LIKE(1) struct short_text format_short(const char *format, ...)
{
	struct short_text result;
	va_list values;

	va_start(values, format);
	vsnprintf(result.text, sizeof(result.text), format, values);
	va_end(values);
	return result;
}

bool field_is_set(const json_t *record, const char *key)
{
	const json_t *value = json_object_get(record, key);

	return value && !json_is_null(value);
}

const char *field_text(const json_t *record, const char *key)
{
	return json_get_text(record, key) ?: unknown.text;
}

struct short_text field_count(const json_t *record, const char *key)
{
	if (!json_is_integer(json_object_get(record, key)))
		return unknown;
	return format_short("%" PRId64, json_get_int(record, key));
}

struct short_text field_job(const json_t *record, const char *key)
{
	const char *reference = json_get_text(record, "job_reference");

	return reference ? format_short("%s", reference) : field_count(record, key);
}

struct short_text field_size(const json_t *record, const char *key)
{
	return format_size(json_get_u64(record, key));
}

struct short_text field_seconds(const json_t *record, const char *key)
{
	double seconds = json_get_real(record, key);

	return seconds >= 0 ? format_duration((uint64_t)(seconds * NS_PER_SEC)) : unknown;
}

struct short_text field_date(const json_t *record, const char *key)
{
	double seconds = json_get_real(record, key);
	struct short_text result = unknown;
	struct tm local;

	if (seconds >= 0 && localtime_r(&(time_t){ (time_t)seconds }, &local))
		strftime(result.text, sizeof(result.text), "%F %T", &local);
	return result;
}

struct short_text field_percent(const json_t *record, const char *key)
{
	double fraction = json_get_real(record, key);

	return isnan(fraction) ? unknown : format_short("%.0f%%", fraction * 100);
}

struct short_text field_real(const json_t *record, const char *key)
{
	double value = json_get_real(record, key);

	return isnan(value) ? unknown : format_short("%.2f", value);
}

struct short_text field_energy(const json_t *record, const char *key)
{
	return format_joules(json_get_real(record, key));
}
