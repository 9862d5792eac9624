// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "history/event_log.h"

#include <stdarg.h>

#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "protocol.h"

#define FILE_LIMIT_BYTES (64 * MIB)
#define FILE_HEADER "{\"format\":\"ballast-events\",\"version\":1}\n"

struct event_log {
	struct kept_event ring[EVENTS_KEPT];
	uint64_t count; /* ever kept */
	json_t *counts;
	char *path;
	int fd; /* -1: the file must be written afresh */
	size_t lines_appended;
};

uint64_t event_log_start(const struct event_log *events)
{
	return subtract_or_zero(events->count, EVENTS_KEPT);
}

uint64_t event_log_end(const struct event_log *events)
{
	return events->count;
}

static const struct kept_event *keep(struct event_log *events, const json_t *event)
{
	struct kept_event *slot = &events->ring[events->count++ % EVENTS_KEPT];

	free(slot->line);
	*slot = (struct kept_event){ json_get_u64(event, "job"), json_get_u64(event, "uid"),
				     json_get_real(event, "time"), json_line(event) };
	return slot;
}

static int rewrite_file(struct event_log *events)
{
	AUTO_FREE char *contents = NULL;
	size_t size;
	FILE *stream = text_stream(&contents, &size);
	int r;

	close_and_reset(&events->fd);
	fputs(FILE_HEADER, stream);
	for (uint64_t i = event_log_start(events); i < events->count; i++)
		fputs(events->ring[i % EVENTS_KEPT].line, stream);
	r = fclose(stream) == 0 ? file_replace(events->path, contents, 0600, SURVIVES_CRASH) :
				  -errno;
	if (r < 0)
		return r;
	events->lines_appended = 0;
	events->fd = host.files->open_log(events->path, size);
	return MIN(events->fd, 0);
}

static int append_to_file(struct event_log *events, const char *line)
{
	int r;

	if (events->fd < 0 || ++events->lines_appended > EVENTS_KEPT)
		return rewrite_file(events);
	r = host.files->append(events->fd, line);
	if (r < 0)
		close_and_reset(&events->fd);
	return r;
}

struct event_log *event_log_open(const char *path)
{
	struct event_log *events = xcalloc(1, sizeof(*events));
	AUTO_FREE char *contents = NULL;
	char *rest;

	/* Alerts look for these to rise, so they must first be seen at 0. */
	events->counts = json_pack("{s:i, s:i, s:i, s:i}", "error", 0, "freeze_failed", 0, "oom", 0,
				   "repair", 0);
	events->fd = -1;
	events->path = path ? xstrdup(path) : NULL;
	if (path && file_read(path, FILE_LIMIT_BYTES, &contents, NULL) == -EFBIG)
		log_warning("%s is not read: it is larger than the limit of %s", path,
			    format_size(FILE_LIMIT_BYTES).text);
	if (!contents)
		return events;
	for (char *line = strtok_r(contents, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		AUTO_JSON json_t *event = json_loads(line, 0, NULL);

		/* Neither the header nor a line torn by a crash has one. */
		if (json_get_text(event, "type"))
			keep(events, event);
	}
	return events;
}

void event_log_close(struct event_log *events)
{
	if (!events)
		return;
	for (size_t i = 0; i < EVENTS_KEPT; i++)
		free(events->ring[i].line);
	close_and_reset(&events->fd);
	json_decref(events->counts);
	free(events->path);
	free(events);
}

int event_log_add(struct event_log *events, const json_t *event, const struct kept_event **ret)
{
	const char *type = json_get_text(event, "type");

	*ret = keep(events, event);
	json_put_int(events->counts, type, json_get_int(events->counts, type) + 1);
	return events->path ? append_to_file(events, (*ret)->line) : 0;
}

const struct kept_event *event_log_at(const struct event_log *events, size_t index)
{
	uint64_t number = event_log_start(events) + index;

	return number < events->count ? &events->ring[number % EVENTS_KEPT] : NULL;
}

json_t *event_log_counts(const struct event_log *events)
{
	return events->counts;
}

json_t *event_log_of_job(const struct event_log *events, uint64_t job_id)
{
	json_t *list = json_array();

	for (uint64_t i = event_log_start(events); i < events->count; i++) {
		const struct kept_event *event = &events->ring[i % EVENTS_KEPT];

		if (event->job_id == job_id)
			json_array_append_new(list, json_loads(event->line, 0, NULL));
	}
	return list;
}
