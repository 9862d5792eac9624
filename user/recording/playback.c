// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "recording/playback.h"

#include <math.h>

#include "base/clock.h"
#include "base/replies.h"
#include "recording/cursor.h"
#include "recording/lines.h"

#define FRAME_EVENTS_LIMIT 500
#define FRAME_EVENT_BLOCKS_LIMIT 256
#define STEPS_LIMIT 1000

/* The agent's first events come a moment before its first interval begins. */
#define EARLY_EVENTS_MS 30000

static double seconds_of(int64_t ms)
{
	return (double)ms / 1000;
}

static bool sees_all(const struct playback *playback, const struct block *block)
{
	return playback->uid == 0 || (playback->sees_all && !block->is_private);
}

/* Those of the block that the cursor is on. An event with no uid is the node's, and everyone's. */
static json_t *visible_events(const struct playback *playback, struct cursor *cursor)
{
	AUTO_FREE char *text = cursor_text(cursor);
	json_t *events = json_array();

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		AUTO_JSON json_t *event = json_loads(line, 0, NULL);
		uint64_t uid = json_get_u64(event, "uid");

		if (json_get_text(event, "type") &&
		    (uid == NO_VALUE || uid == playback->uid || sees_all(playback, &cursor->block)))
			json_array_append(events, event);
	}
	return events;
}

json_t *playback_last_event(const char *path)
{
	AUTO_CURSOR struct cursor cursor;

	cursor_open(&cursor, path, &(struct error){});
	for (cursor.place = PLACE_END; cursor_step(&cursor, -1);) {
		AUTO_JSON json_t *events = cursor.block.kind == BLOCK_EVENTS ?
			visible_events(&(struct playback){}, &cursor) :
			NULL;

		if (json_array_size(events))
			return json_incref(json_array_get(events, json_array_size(events) - 1));
	}
	return NULL;
}

/* A bound that is not given is NAN, which no comparison heeds. */
static int send_events(const struct playback *playback, struct cursor *cursor, json_t **ret)
{
	double since = json_get_real(playback->request, "since");
	double until = json_get_real(playback->request, "until"), first = NAN;

	while (cursor_step(cursor, 1)) {
		AUTO_JSON json_t *events = NULL;
		json_t *event;
		size_t i;

		first = fmin(first, seconds_of(cursor->block.start_ms));
		if (cursor->block.kind != BLOCK_EVENTS ||
		    seconds_of(cursor->block.end_ms) < since ||
		    seconds_of(cursor->block.start_ms) >= until)
			continue;
		events = visible_events(playback, cursor);
		json_array_foreach(events, i, event) {
			double time = json_get_real(event, "time");

			if (!(time < since || time >= until) &&
			    reply_send(playback->fd, json_pack("{s:O}", "event", event)) < 0)
				return -EPIPE;
		}
	}
	*ret = json_pack("{s:b, s:b}", "damaged", cursor->met_damage, "newer", cursor->met_newer);
	json_put_real(*ret, "first_time", first);
	return 0;
}

static json_t *read_frame(struct cursor *cursor)
{
	AUTO_FREE char *text = cursor->block.kind == BLOCK_FRAME ? cursor_text(cursor) : NULL;
	AUTO_JSON json_t *frame = text ? json_loads(text, 0, NULL) : NULL;

	return json_is_object(frame) ? TAKE_PTR(frame) : NULL;
}

/* To the next frame that can be read. Without one the cursor stays, and it returns NULL. */
static json_t *step_to_frame(struct cursor *cursor, int direction)
{
	struct place place = cursor->place;
	struct block block = cursor->block;

	while (cursor_step(cursor, direction)) {
		json_t *frame = read_frame(cursor);

		if (frame)
			return frame;
	}
	cursor->place = place;
	cursor->block = block;
	return NULL;
}

/* The frame at that place; if it is damaged, the next that way, or failing that the other way. */
static json_t *go_to_frame(struct cursor *cursor, struct place place, int direction)
{
	cursor->place = (struct place){ place.file, place.offset - direction };
	return step_to_frame(cursor, direction) ?: step_to_frame(cursor, -direction);
}

/*
 * The frame that covers the time: the later one, if a clock that was set back has made two. In a
 * gap, the nearest that way.
 */
static json_t *find_frame(struct cursor *cursor, double at, int direction)
{
	struct {
		struct place place;
		double distance;
	} before = { .distance = INFINITY }, after = before;
	bool is_newest = true;

	for (cursor->place = PLACE_END; cursor_step(cursor, -1);) {
		double past_end = at - seconds_of(cursor->block.end_ms);
		double to_start = seconds_of(cursor->block.start_ms) - at;

		if (cursor->block.kind != BLOCK_FRAME)
			continue;
		if (past_end <= 0 && to_start < 0)
			return go_to_frame(cursor, cursor->place, direction);
		/* Nothing has been recorded since, so there is no need to read the rest. */
		if (is_newest && past_end > 0 && at <= (double)realtime_ns() / NS_PER_SEC)
			return go_to_frame(cursor, cursor->place, -1);
		is_newest = false;
		if (past_end > 0 && past_end < before.distance)
			before = (typeof(before)){ cursor->place, past_end };
		if (to_start >= 0 && to_start < after.distance)
			after = (typeof(after)){ cursor->place, to_start };
	}
	if (isfinite(after.distance) && (direction > 0 || isinf(before.distance)))
		return go_to_frame(cursor, after.place, 1);
	return isfinite(before.distance) ? go_to_frame(cursor, before.place, -1) : NULL;
}

static json_t *step_from(struct cursor *cursor, struct place place, int64_t steps)
{
	int direction = steps < 0 ? -1 : 1;
	json_t *frame = go_to_frame(cursor, place, -direction), *next;

	for (; frame && steps && (next = step_to_frame(cursor, direction)); steps -= direction) {
		json_decref(frame);
		frame = next;
	}
	return frame;
}

static void keep_only_own(json_t *list, uint64_t uid)
{
	for (size_t i = json_array_size(list); i-- > 0;)
		if (json_get_u64(json_array_get(list, i), "uid") != uid)
			json_array_remove(list, i);
}

/* What `status`, `jobs` and `tasks` keep from a user under PrivateData. */
static void hide_others(json_t *frame, uint64_t uid)
{
	json_t *gpu;
	size_t i;

	keep_only_own(json_object_get(frame, "jobs"), uid);
	keep_only_own(json_object_get(frame, "processes"), uid);
	json_put_real(frame, "other_cpu_load", NAN);
	json_put_bool(frame, "only_own", true);
	json_array_foreach(json_at(frame, "status.gpus"), i, gpu) {
		if (json_get_u64(gpu, "uid") == uid)
			continue;
		json_put_text(gpu, "job", NULL);
		json_put_text(gpu, "user", NULL);
		json_put_text(gpu, "uid", NULL);
		json_object_del(gpu, "job_reference");
	}
}

/* The times between which the frame next to the cursor's lies, or NANs. */
static void peek(struct cursor *cursor, int direction, double *ret_start, double *ret_end)
{
	struct place place = cursor->place;
	AUTO_JSON json_t *frame = step_to_frame(cursor, direction);

	*ret_start = frame ? seconds_of(cursor->block.start_ms) : NAN;
	*ret_end = frame ? seconds_of(cursor->block.end_ms) : NAN;
	cursor->place = place;
}

/*
 * A frame's events are written just before it. The last frame also gets those that follow it, which
 * are a crashed agent's last words. Past the limit, the latest are kept.
 */
static void add_events(const struct playback *playback, struct cursor *cursor, json_t *frame,
		       double since, bool is_last)
{
	struct place own = cursor->place;
	json_t *events = json_array();
	bool omitted = false;

	if (is_last)
		cursor->place = PLACE_END;
	for (size_t blocks = 0; !omitted && cursor_step(cursor, -1); blocks++) {
		AUTO_JSON json_t *more = NULL;

		if (cursor->block.kind == BLOCK_FRAME &&
		    (cursor->place.file < own.file ||
		     (cursor->place.file == own.file && cursor->place.offset < own.offset)))
			break;
		if (cursor->block.kind != BLOCK_EVENTS || seconds_of(cursor->block.end_ms) < since)
			continue;
		more = visible_events(playback, cursor);
		for (size_t i = json_array_size(more); i-- > 0;) {
			omitted = json_array_size(events) == FRAME_EVENTS_LIMIT;
			if (!omitted && json_get_real(json_array_get(more, i), "time") >= since)
				json_array_insert(events, 0, json_array_get(more, i));
		}
		omitted |= blocks >= FRAME_EVENT_BLOCKS_LIMIT;
	}
	json_object_set_new(frame, "events", events);
	json_put_bool(frame, "events_partial", omitted);
}

static void put_in_context(const struct playback *playback, struct cursor *cursor, json_t *frame)
{
	AUTO_FREE char *place = cursor_name_place(cursor);
	const struct block block = cursor->block;
	double previous_end, next_start, unused;

	peek(cursor, -1, &unused, &previous_end);
	peek(cursor, 1, &next_start, &unused);
	json_put_real(frame, "start_time", seconds_of(block.start_ms));
	json_put_real(frame, "end_time", seconds_of(block.end_ms));
	json_put_real(frame, "previous_end_time", previous_end);
	json_put_real(frame, "next_start_time", next_start);
	json_put_text(frame, "place", place);
	json_put_bool(frame, "unreadable", cursor->met_damage || cursor->met_newer);
	json_put_bool(frame, "only_own", false);
	if (!sees_all(playback, &block))
		hide_others(frame, playback->uid);
	add_events(playback, cursor, frame,
		   fmin(previous_end, seconds_of(block.start_ms - EARLY_EVENTS_MS)),
		   isnan(next_start));
}

static int explain_emptiness(const struct playback *playback, const struct cursor *cursor,
			     struct error *error)
{
	if (cursor->met_newer)
		return error_set(error, -EIO, "%s was written by a newer ballast; upgrade this one",
				 playback->path);
	if (playback->may_be_absent || streq(playback->path, OWN_RECORDING))
		return error_set(error, -ENOENT,
				 "nothing has been recorded yet; the first frame comes one "
				 "RecordingInterval after the agent starts");
	return error_set(error, -EINVAL,
			 "%s has no frame that can be read; give a copy of " OWN_RECORDING
			 ", or one of its .rec files, copied as binary",
			 playback->path);
}

static int answer_frame(const struct playback *playback, struct cursor *cursor, json_t **ret,
			struct error *error)
{
	const char *name = json_get_text(playback->request, "place") ?: "";
	double at = json_get_real(playback->request, "at");
	int64_t steps = CLAMP(json_get_int(playback->request, "steps"), -STEPS_LIMIT, STEPS_LIMIT);
	struct place place;

	if (streq(name, "first"))
		*ret = go_to_frame(cursor, PLACE_START, 1);
	else if (streq(name, "last"))
		*ret = go_to_frame(cursor, PLACE_END, -1);
	else if (cursor_find_place(cursor, name, &place))
		*ret = step_from(cursor, place, steps);
	else if (isnan(at))
		return error_set(error, -EINVAL, "\"at\" must be a time, in seconds");
	else
		*ret = find_frame(cursor, at, steps > 0 ? 1 : -1);
	if (!*ret)
		return explain_emptiness(playback, cursor, error);
	put_in_context(playback, cursor, *ret);
	return 0;
}

int playback_answer(const struct playback *playback)
{
	const char *op = json_get_text(playback->request, "op") ?: "";
	AUTO_CURSOR struct cursor cursor;
	json_t *result = NULL;
	struct error error;
	int r = cursor_open(&cursor, playback->path, &error);

	if (r == -ENOENT && playback->may_be_absent)
		r = 0;
	if (r == 0 && streq(op, "recorded_frame"))
		r = answer_frame(playback, &cursor, &result, &error);
	else if (r == 0 && streq(op, "recorded_events"))
		r = send_events(playback, &cursor, &result);
	else if (r == 0)
		r = error_set(&error, -EINVAL, "the recording knows no request \"%.64s\"", op);
	if (r == 0)
		reply_send(playback->fd, json_pack("{s:o}", "result", result));
	else if (r != -EPIPE)
		reply_refuse(playback->fd, r, error.text);
	return r;
}
