// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/diagnostics.h"

#include "base/log.h"

#define ROOM_FOR_A_COUNT 32

void diagnostics_clear(struct diagnostics *diagnostics)
{
	for (size_t i = 0; i < diagnostics->count; i++) {
		free(diagnostics->of[i].place);
		free(diagnostics->of[i].text);
	}
	free(diagnostics->of);
	free(diagnostics->files);
	*diagnostics = (struct diagnostics){};
}

static bool is_further_on(const char *place, const char *other)
{
	const char *colon = place && other ? strrchr(place, ':') : NULL;
	size_t length = colon ? colon + 1 - place : 0;

	return colon && strncmp(place, other, length) == 0 &&
		strtoul(place + length, NULL, 10) > strtoul(other + length, NULL, 10);
}

struct diagnostic *diagnostics_add(struct diagnostics *diagnostics, bool is_warning,
				   const char *place, const char *format, ...)
{
	size_t number = is_warning ? ++diagnostics->warnings : ++diagnostics->mistakes;
	struct diagnostic added = { .is_warning = is_warning };
	size_t at = number <= DIAGNOSTICS_LIMIT ? 0 : diagnostics->count;

	if (number > DIAGNOSTICS_LIMIT + 1)
		return NULL;
	added.place = place ? xstrdup(place) : NULL;
	added.text = number <= DIAGNOSTICS_LIMIT ?
		format_arguments(format) :
		xasprintf("there are more than %d %s, and the rest are not shown",
			  DIAGNOSTICS_LIMIT, is_warning ? "warnings" : "mistakes");
	while (at < diagnostics->count && !is_further_on(diagnostics->of[at].place, place))
		at++;
	ARRAY_APPEND(diagnostics->of, diagnostics->count, added);
	memmove(&diagnostics->of[at + 1], &diagnostics->of[at],
		(diagnostics->count - 1 - at) * sizeof(added));
	diagnostics->of[at] = added;
	return &diagnostics->of[at];
}

bool diagnostics_have_read(const struct diagnostics *diagnostics, const struct stat *file)
{
	for (size_t i = 0; i < diagnostics->file_count; i++)
		if (diagnostics->files[i].device == file->st_dev &&
		    diagnostics->files[i].inode == file->st_ino)
			return true;
	return false;
}

char *diagnostic_line(const struct diagnostic *diagnostic)
{
	return xasprintf("%s%s%s", diagnostic->place ?: "", diagnostic->place ? ": " : "",
			 diagnostic->text);
}

void diagnostics_log_warnings(const struct diagnostics *diagnostics)
{
	for (size_t i = 0; i < diagnostics->count; i++) {
		AUTO_FREE char *line = diagnostic_line(&diagnostics->of[i]);

		if (diagnostics->of[i].is_warning)
			log_warning("%s", line);
	}
}

int diagnostics_to_error(const struct diagnostics *diagnostics, struct error *error)
{
	size_t shown = 0;

	for (size_t i = 0; i < diagnostics->count; i++) {
		AUTO_FREE char *line = diagnostic_line(&diagnostics->of[i]);

		if (diagnostics->of[i].is_warning)
			continue;
		if (shown == 0)
			error_format(error, "%s", line);
		else if (strlen(error->text) + strlen(line) + ROOM_FOR_A_COUNT <
			 sizeof(error->text))
			error_format(error, "%s. %s", error->text, line);
		else
			break;
		shown++;
	}
	if (shown < diagnostics->mistakes)
		error_format(error, "%s. And %s%zu more", error->text,
			     diagnostics_are_full(diagnostics) ? "at least " : "",
			     diagnostics->mistakes - shown);
	return shown ? -EINVAL : 0;
}
