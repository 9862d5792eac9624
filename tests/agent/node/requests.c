// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Clients that ask the agent something, and the one that follows its events for the trace. */

#include <stdarg.h>

#include "agent/node/parts.h"
#include "base/client.h"
#include "base/units.h"

#define PATIENCE_NS (60 * NS_PER_SEC)

static struct {
	json_t *reply;
	bool traced, in_full;
} asked;

/* How often each event has been seen in all, and since the follower last connected. */
static json_t *events_seen, *events_seen_again;

static bool is_one_of(const char *word, const char *words)
{
	AUTO_FREE char *padded = xasprintf(" %s ", word);

	return strstr(words, padded);
}

static void put_field(json_t *request, const char *key, const char *text)
{
	bool is_slurms = skip_prefix(json_get_text(request, "op"), "slurm");
	AUTO_FREE char *with_unit = xasprintf("%s_%s", key, streq(key, "time") ? "ns" : "bytes");
	json_t *value = NULL;
	struct error error;
	uint64_t amount;

	if (is_one_of(key, " mem job_mem step_mem time ")) {
		if ((streq(key, "time") ? parse_duration : parse_size)(text, &amount, &error) < 0)
			sim_fail("%s", error.text);
		json_put_u64(request, with_unit, amount);
		return;
	}
	if (!is_one_of(key, is_slurms ? " step " : " job name cpu_freq array payload "))
		value = json_loads(text, JSON_DECODE_ANY, NULL);
	json_object_set_new(request, key, value ?: json_text(text));
}

json_t *sim_parse_request(const char *words)
{
	AUTO_FREE char *copy = xstrdup(words);
	char *rest = copy;
	json_t *request = request_new(strsep(&rest, " "));

	for (char *word; (word = strsep(&rest, " "));) {
		const char *key = strsep(&word, "=");

		if (*key)
			put_field(request, key, word ?: "true");
	}
	return request;
}

static void hear_reply(struct sim_connection *connection, json_t *message)
{
	json_t *result = json_object_get(message, "result");
	const char *refusal = json_get_text(message, "error");

	if (result || refusal) {
		json_decref(asked.reply);
		asked.reply = json_incref(message);
	}
	if (asked.traced && refusal)
		sim_trace("refusal", "%s: %s", json_get_text(message, "code"), refusal);
	else if (asked.traced)
		sim_trace_json("reply", result ? "result:" : "line:", result ?: message,
			       asked.in_full);
}

struct sim_connection *connect_as(uid_t uid)
{
	struct sim_connection *connection = sim_connect(NULL, uid);

	if (!connection)
		sim_fail("no agent is running");
	connection->heard = hear_reply;
	return connection;
}

static json_t *exchange(struct sim_connection *connection, const char *words, bool traced)
{
	AUTO_JSON json_t *request = sim_parse_request(words);
	uint64_t until_ns = sim.now_ns + PATIENCE_NS;

	if (traced)
		sim_trace(">", "%s asks: %s", sim_user_name(connection->uid) ?: "someone", words);
	json_decref(TAKE_PTR(asked.reply));
	asked.traced = traced;
	asked.in_full = !is_one_of(json_get_text(request, "op"),
				   " update suspend resume cancel slurm_start power_cap ") &&
		!json_get_bool(request, "brief");
	json_object_del(request, "brief");
	sim_send(connection, request, -1);
	sim_settle();
	while (!asked.reply && connection->fd >= 0) {
		if (sim.now_ns >= until_ns)
			sim_fail("the agent does not answer %s", words);
		sim_advance(until_ns);
	}
	return json_object_get(asked.reply, "result");
}

static json_t *exchange_once(uid_t uid, const char *words, bool traced)
{
	struct sim_connection *connection = connect_as(uid);
	json_t *result = exchange(connection, words, traced);

	sim_disconnect(connection);
	sim_settle();
	return result;
}

json_t *sim_ask_from(const struct sim_process *client, const char *words)
{
	struct sim_connection *connection = sim_connect(client, client->uid);
	json_t *result;

	if (!connection)
		sim_fail("no agent is running");
	connection->heard = hear_reply;
	result = exchange(connection, words, true);
	sim_disconnect(connection);
	sim_settle();
	return result;
}

#define FORMATTED(format)                             \
	({                                            \
		va_list arguments;                    \
		char *text;                           \
                                                      \
		va_start(arguments, format);          \
		text = xvasprintf(format, arguments); \
		va_end(arguments);                    \
		text;                                 \
	})

json_t *ask(uid_t uid, const char *format, ...)
{
	AUTO_FREE char *words = FORMATTED(format);

	return exchange_once(uid, words, true);
}

json_t *look(const char *format, ...)
{
	AUTO_FREE char *words = FORMATTED(format);

	return exchange_once(ROOT, words, false);
}

json_t *ask_on(struct sim_connection *connection, const char *format, ...)
{
	AUTO_FREE char *words = FORMATTED(format);

	return exchange(connection, words, true);
}

void hang_up(struct sim_connection *connection)
{
	sim_trace(">", "%s hangs up", sim_user_name(connection->uid) ?: "someone");
	sim_disconnect(connection);
	sim_settle();
}

const char *last_refusal(void)
{
	return json_get_text(asked.reply, "error") ?: "";
}

const char *job_field(const char *job, const char *path)
{
	const json_t *value = json_at(look("show job=%s", job), path);

	if (!value)
		sim_fail("job %s has no %s", job, path);
	if (json_is_string(value))
		return sim_text("%s", json_string_value(value));
	return sim_keep(json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_DIGITS));
}

static const char *describe_change(const json_t *event)
{
	const size_t flags = JSON_ENCODE_ANY | JSON_REAL_PRECISION(13);
	AUTO_FREE char *from = json_dumps(json_object_get(event, "from"), flags);
	AUTO_FREE char *to = json_dumps(json_object_get(event, "to"), flags);

	return from ? sim_text(" [%s: %s -> %s]", json_get_text(event, "what"), from, to) : "";
}

/* A new agent first repeats the events that it has kept. */
static void hear_event(struct sim_connection *connection, json_t *message)
{
	const json_t *event = json_object_get(message, "event");
	AUTO_FREE char *key = event ? json_line(event) : NULL;
	int64_t times = key ? json_get_int(events_seen_again, key) + 1 : 0;
	uint64_t job = json_get_u64(event, "job");

	if (!key)
		return;
	json_put_int(events_seen_again, key, times);
	if (times <= json_get_int(events_seen, key))
		return;
	json_put_int(events_seen, key, times);
	sim_trace("event", "%s%s: %s%s", json_get_text(event, "type"),
		  job == NO_VALUE ? "" : sim_text(" #%" PRIu64, job),
		  json_get_text(event, "message"), describe_change(event));
}

void sim_follow_events(void)
{
	struct sim_connection *connection = sim_traces_events() ? sim_connect(NULL, ROOT) : NULL;
	AUTO_JSON json_t *request = NULL;

	if (!connection)
		return;
	events_seen = events_seen ?: json_object();
	json_decref(events_seen_again);
	events_seen_again = json_object();
	request = sim_parse_request("events follow");
	connection->heard = hear_event;
	sim_send(connection, request, -1);
}

void sim_requests_clear(void)
{
	json_decref(TAKE_PTR(asked.reply));
	json_decref(TAKE_PTR(events_seen));
	json_decref(TAKE_PTR(events_seen_again));
}
