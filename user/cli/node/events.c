// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <poll.h>

#include "base/log.h"
#include "command/view.h"

#define RECONNECT_PAUSE_US 250000

static void print_json_line(const json_t *event)
{
	AUTO_FREE char *line = json_line(event);

	fputs(line, stdout);
}

struct reader {
	void (*print)(const json_t *event);
	bool follow;
	double newest_time; /* of what was printed, which the next agent may send again */
};

static int read_events(struct client *client, struct reader *reader, struct error *error)
{
	AUTO_JSON json_t *request = request_new("events");
	double printed_until = reader->newest_time;
	bool caught_up = false;
	int r;

	json_put_bool(request, "follow", reader->follow);
	r = client_send(client, request, -1, error);
	while (r == 0 && (reader->follow || !caught_up)) {
		AUTO_JSON json_t *message = NULL;
		const json_t *event;

		/* A read gives up after a minute, and a quiet node is no failure. */
		if (caught_up && !client_has_line(client)) {
			if (fflush(stdout) != 0)
				return 0;
			poll(&(struct pollfd){ .fd = client->fd, .events = POLLIN }, 1, -1);
		}
		r = client_receive(client, &message, error);
		event = json_object_get(message, "event");
		if (!event) {
			caught_up = true;
		} else if (caught_up || json_get_real(event, "time") > printed_until) {
			reader->print(event);
			reader->newest_time = json_get_real(event, "time");
		}
	}
	return r;
}

static int run_events(const struct arguments *arguments)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	struct reader reader = {
		.print = option_given(arguments, "json") ? print_json_line : print_event,
		.follow = option_given(arguments, "follow"),
	};
	struct error error;
	int r = client_connect(&client, &error);

	if (r < 0)
		return report_failure(r, &error);
	while ((r = read_events(&client, &reader, &error)) == -ENOTCONN && reader.follow) {
		log_info("the agent went away; waiting for it to return");
		do
			usleep(RECONNECT_PAUSE_US);
		while (client_connect(&client, &error) < 0);
	}
	return r < 0 ? report_failure(r, &error) : EXIT_SUCCESS;
}

const struct command events_command = {
	.name = "events",
	.summary = "Show what the agent did, and why",
	.example = "ballast events --follow",
	.options = { { "follow", NULL, "wait for more, across restarts of the agent" },
		     { "json", NULL, "print JSON Lines" } },
	.run = run_events,
};
