// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <math.h>
#include <poll.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/node/event_filter.h"
#include "cli/node/recording.h"
#include "command/view.h"
#include "protocol.h"

#define RECONNECT_PAUSE_US 250000

struct reader {
	void (*print)(const json_t *event);
	struct event_filter filter;
	const char *recording; /* NULL: the node's own */

	/* The latest that were printed, which the agent sends again when it is asked again. */
	json_t *printed;
};

static void reader_clear(struct reader *reader)
{
	event_filter_clear(&reader->filter);
	json_decref(reader->printed);
}

static void print_json_line(const json_t *event)
{
	AUTO_FREE char *line = json_line(event);

	fputs(line, stdout);
}

static void offer(struct reader *reader, json_t *event)
{
	if (!event_filter_passes(&reader->filter, event))
		return;
	reader->print(event);
	json_array_append(reader->printed, event);
	if (json_array_size(reader->printed) > 2 * EVENTS_KEPT)
		json_array_remove(reader->printed, 0);
}

/* Events have no number, and their times repeat when the clock is set back. */
static size_t index_of(const json_t *events, const json_t *event)
{
	double time = json_get_real(event, "time");
	size_t i = 0;

	while (i < json_array_size(events) &&
	       !(json_get_real(json_array_get(events, i), "time") == time &&
		 json_equal(json_array_get(events, i), event)))
		i++;
	return i;
}

/* What the agent has in memory. With `follow`, more come on that connection. */
static int fetch_latest(struct client *client, bool follow, json_t *events, struct error *error)
{
	AUTO_JSON json_t *request = request_new("events");
	int r;

	json_put_bool(request, "follow", follow);
	r = client_send(client, request, -1, error);
	while (r == 0) {
		AUTO_JSON json_t *message = NULL;

		r = client_receive(client, &message, error);
		if (json_array_append(events, json_object_get(message, "event")) < 0)
			break;
	}
	return r;
}

/* Either source may have events that the other lacks: older ones, newer ones, or across a hole. */
struct merge {
	json_t *latest;
	double least_time; /* among those */
	size_t next; /* the first that has not been printed */
};

static void offer_latest_before(struct reader *reader, struct merge *merge, size_t end)
{
	while (merge->next < end)
		offer(reader, json_array_get(merge->latest, merge->next++));
}

static void merge_recorded(struct reader *reader, struct merge *merge, json_t *event)
{
	size_t count = json_array_size(merge->latest), end = merge->next;
	double time = json_get_real(event, "time");
	size_t twin = time < merge->least_time ? count : index_of(merge->latest, event);

	if (twin < count) {
		offer_latest_before(reader, merge, twin + 1);
		return;
	}
	while (end < count && json_get_real(json_array_get(merge->latest, end), "time") < time)
		end++;
	offer_latest_before(reader, merge, end);
	offer(reader, event);
}

static void report_shortcomings(const struct reader *reader, const json_t *result)
{
	if (json_get_bool(result, "damaged"))
		log_warning("part of the recording is damaged, so some events may be missing");
	if (json_get_bool(result, "newer"))
		log_warning("part of the recording is from a newer ballast, and was passed over");
	if (json_get_real(result, "first_time") > reader->filter.period.since ||
	    json_get_real(result, "first_time") > reader->filter.period.until)
		log_info("the recording begins at %s", field_date(result, "first_time").text);
}

static int read_recorded(struct reader *reader, struct merge *merge, struct error *error)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *request = request_new("recorded_events");
	AUTO_JSON json_t *message = NULL;
	int r;

	json_put_real(request, "since", reader->filter.period.since);
	json_put_real(request, "until", reader->filter.period.until);
	r = recording_ask(reader->recording, request, &client, &message, error);
	while (r == 0 && json_object_get(message, "event")) {
		merge_recorded(reader, merge, json_object_get(message, "event"));
		json_decref(TAKE_PTR(message));
		r = client_receive(&client, &message, error);
	}
	if (r == 0)
		report_shortcomings(reader, json_object_get(message, "result"));
	return r;
}

static int read_past(struct reader *reader, struct error *error)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *latest = json_array();
	struct merge merge = { latest, .least_time = INFINITY };
	struct error trouble;
	int r;

	if (reader->recording)
		return read_recorded(reader, &merge, error);
	r = client_connect(&client, error) ?: fetch_latest(&client, false, latest, error);
	client_close(&client);
	if (r == -ENOTCONN && event_filter_is_set(&reader->filter) &&
	    read_recorded(reader, &merge, &trouble) == 0) {
		log_info("the agent is not running, so these are only what it has recorded");
		return 0;
	}
	if (r < 0)
		return r;
	for (size_t i = 0; i < json_array_size(latest); i++)
		merge.least_time =
			fmin(merge.least_time, json_get_real(json_array_get(latest, i), "time"));
	if (event_filter_is_set(&reader->filter) && read_recorded(reader, &merge, &trouble) < 0)
		log_warning("only the agent's latest events were searched: %s", trouble.text);
	offer_latest_before(reader, &merge, json_array_size(latest));
	return 0;
}

/* A read gives up after a minute, and a quiet node is no failure. False once --until has come. */
static bool await_event(const struct reader *reader, const struct client *client)
{
	struct pollfd source = { .fd = client->fd, .events = POLLIN };
	bool ends = !isnan(reader->filter.period.until);

	if (client_has_line(client))
		return true;
	if (fflush(stdout) != 0)
		return false;
	while (poll(&source, 1, ends ? 250 : -1) <= 0)
		if ((double)realtime_ns() / NS_PER_SEC >= reader->filter.period.until)
			return false;
	return true;
}

static int follow_agent(struct client *client, struct reader *reader, struct error *error)
{
	AUTO_JSON json_t *latest = json_array();
	AUTO_JSON json_t *printed = json_copy(reader->printed);
	int r = fetch_latest(client, true, latest, error);
	json_t *event;
	size_t i;

	json_array_foreach(latest, i, event)
		if (json_array_remove(printed, index_of(printed, event)) < 0)
			offer(reader, event);
	while (r == 0 && await_event(reader, client)) {
		AUTO_JSON json_t *message = NULL;

		r = client_receive(client, &message, error);
		event = json_object_get(message, "event");
		if (json_get_real(event, "time") >= reader->filter.period.until)
			break;
		if (event)
			offer(reader, event);
	}
	return r;
}

static int follow(struct reader *reader, struct error *error)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	int r = event_filter_is_set(&reader->filter) ? read_past(reader, error) : 0;

	r = r ?: client_connect(&client, error);
	if (r < 0)
		return r;
	while ((r = follow_agent(&client, reader, error)) == -ENOTCONN) {
		fflush(stdout);
		log_info("the agent went away; waiting for it to return");
		do
			usleep(RECONNECT_PAUSE_US);
		while (client_connect(&client, error) < 0);
	}
	return r;
}

static int run_events(const struct arguments *arguments)
{
	CLEANUP(reader_clear)
	struct reader reader = {
		.print = option_given(arguments, "json") ? print_json_line : print_event,
		.recording = option_text(arguments, "recording"),
		.printed = json_array(),
	};
	bool follows = option_given(arguments, "follow");
	struct error error;
	int r = event_filter_read(&reader.filter, arguments, &error);

	if (follows && reader.recording)
		return usage_error(arguments, "a copy of a recording cannot be followed");
	r = r ?: follows ? follow(&reader, &error) : read_past(&reader, &error);
	if (r < 0)
		return report_failure(r, &error);
	fflush(stdout);
	event_filter_explain_types(&reader.filter);
	return EXIT_SUCCESS;
}

const struct command events_command = {
	.name = "events",
	.summary = "Show what the agent did, and why",
	.details = "By itself it shows the latest 2,000 events. With any filter it searches the node's\n"
		   "recording too, which root can read while the agent is down.\n" WHEN_HELP,
	.example = "ballast events --since 'yesterday 22:00' --until 06:00 --type oom,error",
	.options = {
		{ "since", "WHEN", "only those from then on" },
		{ "until", "WHEN", "only those before then" },
		{ "user", "USER", "only this user's, by name or uid" },
		{ "type", "LIST", "only those of these types, as in oom,error" },
		{ "follow", NULL, "wait for more, across restarts of the agent" },
		OPTION_RECORDING,
		{ "json", NULL, "print JSON Lines" },
	},
	.run = run_events,
};
