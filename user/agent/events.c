// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/events.h"

#include <stdarg.h>

#include "base/file.h"
#include "base/log.h"

#define EVENTS_KEPT 2000
#define FILE_LIMIT_BYTES (64 * MIB)
#define FILE_HEADER "{\"format\":\"ballast-events\",\"version\":1}\n"

struct kept_event {
	uint64_t job_id, uid; /* NO_VALUE for the node */
	char *line;
};

struct events {
	struct kept_event ring[EVENTS_KEPT];
	uint64_t count; /* ever kept */
	json_t *counts;
	char *path;
	int fd; /* -1: the file must be written afresh */
	size_t lines_appended;
};

static uint64_t oldest(const struct events *events)
{
	return subtract_or_zero(events->count, EVENTS_KEPT);
}

static const struct kept_event *keep(struct events *events, const json_t *event)
{
	struct kept_event *slot = &events->ring[events->count++ % EVENTS_KEPT];

	free(slot->line);
	*slot = (struct kept_event){ json_get_u64(event, "job"), json_get_u64(event, "uid"),
				     json_line(event) };
	return slot;
}

static int rewrite_file(struct events *events)
{
	AUTO_FREE char *contents = NULL;
	size_t size;
	FILE *stream = open_memstream(&contents, &size);
	int r;

	close_and_reset(&events->fd);
	if (!stream)
		return -errno;
	fputs(FILE_HEADER, stream);
	for (uint64_t i = oldest(events); i < events->count; i++)
		fputs(events->ring[i % EVENTS_KEPT].line, stream);
	r = fclose(stream) == 0 ? file_replace(events->path, contents, 0600, SURVIVES_CRASH) :
				  -errno;
	if (r < 0)
		return r;
	events->lines_appended = 0;
	events->fd = host.files->open_log(events->path, size);
	return MIN(events->fd, 0);
}

static int append_to_file(struct events *events, const char *line)
{
	int r;

	if (events->fd < 0 || ++events->lines_appended > EVENTS_KEPT)
		return rewrite_file(events);
	r = host.files->append(events->fd, line);
	if (r < 0)
		close_and_reset(&events->fd);
	return r;
}

struct events *events_open(const char *path)
{
	struct events *events = xcalloc(1, sizeof(*events));
	AUTO_FREE char *contents = NULL;
	char *rest;

	/* Alerts look for these to rise, so they must first be seen at 0. */
	events->counts = json_pack("{s:i, s:i, s:i, s:i}", "error", 0, "freeze_failed", 0, "oom", 0,
				   "repair", 0);
	events->fd = -1;
	events->path = path ? xstrdup(path) : NULL;
	if (!path || file_read(path, FILE_LIMIT_BYTES, &contents, NULL) < 0)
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

void events_close(struct events *events)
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

static void send_event(struct connection *connection, const struct kept_event *event)
{
	AUTO_FREE char *message = NULL;

	if (event->uid != NO_VALUE && !connection_may_see(connection, event->uid))
		return;
	message = xasprintf("{\"event\":%.*s}\n", (int)strlen(event->line) - 1, event->line);
	connection_print(connection, message);
}

static void publish(struct agent *agent, const json_t *event)
{
	const struct kept_event *kept = keep(agent->events, event);
	int r = agent->events->path ? append_to_file(agent->events, kept->line) : 0;

	if (r < 0)
		agent_warn(agent, "events", "cannot write %s (%s), so a restart will lose events",
			   agent->events->path, strerror(-r));
	else
		agent_clear_warning(agent, "events");
	for_each_connection(connection, agent)
		if (connection->follows_events)
			send_event(connection, kept);
}

json_t *event_value(uint64_t value)
{
	return value > INT64_MAX ? json_null() : json_integer((json_int_t)value);
}

void event_record(struct agent *agent, struct event event, const char *format, ...)
{
	const struct job *job = event.group ? event.group->job : NULL;
	AUTO_JSON json_t *object = json_object();
	char message[KIB];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);

	json_put_time(object, "time", realtime_ns());
	json_put_text(object, "type", event.type);
	json_put_u64(object, "job", job ? job->id : NO_VALUE);
	json_put_u64(object, "uid", job ? job->uid : NO_VALUE);
	json_put_text(object, "message", message);
	if (event.what) {
		json_put_text(object, "what", event.what);
		json_object_set_new(object, "from", event.from ?: json_null());
		json_object_set_new(object, "to", event.to ?: json_null());
	}
	json_put_int(agent->events->counts, event.type,
		     json_get_int(agent->events->counts, event.type) + 1);
	log_info("%s", message);
	publish(agent, object);
	if (event.tell && job)
		group_tell(event.group, "%s", message);
}

void group_tell(struct group *group, const char *format, ...)
{
	struct step *step = job_find_step(group->job, group->step == WHOLE_JOB ? 0 : group->step);
	char notice[KIB];
	va_list arguments;

	if (!step)
		return;
	va_start(arguments, format);
	vsnprintf(notice, sizeof(notice), format, arguments);
	va_end(arguments);
	if (step->connection) {
		connection_send(step->connection, "notice", json_text(notice));
		return;
	}
	free(step->unsent_notice);
	step->unsent_notice = xstrdup(notice);
}

json_t *events_of_job(const struct events *events, uint64_t job_id)
{
	json_t *list = json_array();

	for (uint64_t i = oldest(events); i < events->count; i++) {
		const struct kept_event *event = &events->ring[i % EVENTS_KEPT];

		if (event->job_id == job_id)
			json_array_append_new(list, json_loads(event->line, 0, NULL));
	}
	return list;
}

json_t *events_counts(const struct events *events)
{
	return events->counts;
}

int handle_events(struct call *call)
{
	const struct events *events = call->agent->events;

	for (uint64_t i = oldest(events); i < events->count; i++)
		send_event(call->connection, &events->ring[i % EVENTS_KEPT]);
	call->connection->follows_events = json_get_bool(call->request, "follow");
	return 0;
}
