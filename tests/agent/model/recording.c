// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The recording gets each of the agent's events once, and each stretch of time in one frame. */

#include <signal.h>

#include "agent/model/model.h"
#include "agent/node/recording.h"
#include "protocol.h"
#include "recording/lines.h"

#define EVENT_LOG STATE_DIRECTORY "/events.jsonl"
#define ROUNDING_SECONDS 0.002

void model_trouble_recorder(struct model *model)
{
	struct sim_recording *recording = sim_recording();

	if (!recording->hangs && one_in(model, 2) && helper_process(RECORDING_HELPER)) {
		send_signal(helper_process(RECORDING_HELPER), SIGKILL);
		return;
	}
	recording->hangs = !recording->hangs;
	sim_trace(">", "the recorder %s", recording->hangs ? "hangs" : "goes on");
}

void model_note_events_lost(struct model *model)
{
	model->recording.lost_log =
		sim_text("%s\n%s", model->recording.lost_log ?: "", read_file(EVENT_LOG));
}

void model_note_step_back(struct model *model)
{
	/* The helper may have been sent one more that it has not read yet. */
	model->recording.ordered_from = json_array_size(sim_recording()->frames) + 2;
}

static bool is_final(const json_t *job)
{
	return !strstr("waiting running suspended", json_get_text(job, "state"));
}

static bool ends_job(const json_t *frame, const json_t *job)
{
	const json_t *other;
	size_t i;

	json_array_foreach(json_object_get(frame, "jobs"), i, other)
		if (json_get_u64(other, "id") == json_get_u64(job, "id") && is_final(other))
			return true;
	return false;
}

static const char *check_frame(const struct model *model, const json_t *frames, size_t index)
{
	const json_t *frame = json_array_get(frames, index), *job;
	double start = json_get_real(frame, "start_time"), end = json_get_real(frame, "end_time");
	size_t i;

	if (!(start <= end))
		return sim_text("frame %zu ends before it starts", index);
	for (size_t earlier = 0; earlier < index; earlier++) {
		const json_t *other = json_array_get(frames, earlier);
		double other_end = json_get_real(other, "end_time");

		if (other_end == end ||
		    (earlier + 1 == index && index >= model->recording.ordered_from &&
		     start < other_end - ROUNDING_SECONDS))
			return sim_text("frames %zu and %zu cover the same time", earlier, index);
		/* An end that did not reach the disk is found again by the next agent. */
		if (model->power_was_cut || sim_failed_effects())
			continue;
		json_array_foreach(json_object_get(frame, "jobs"), i, job)
			if (is_final(job) && ends_job(other, job))
				return sim_text("%s ends in frames %zu and %zu",
						json_get_text(job, "name"), earlier, index);
	}
	return NULL;
}

const char *no_frame_recorded_twice(struct model *model)
{
	const json_t *frames = sim_recording()->frames;
	const char *wrong = NULL;

	while (!wrong && model->recording.frames_checked < json_array_size(frames))
		wrong = check_frame(model, frames, model->recording.frames_checked++);
	return wrong;
}

/* Two events can be equal, since much happens in one instant here. So lines are counted. */
static json_t *count_lines(const char *text)
{
	AUTO_FREE char *copy = xstrdup(text ?: "");
	json_t *counts = json_object();

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
		if (strstr(line, "\"type\""))
			json_put_int(counts, line, json_get_int(counts, line) + 1);
	return counts;
}

static json_t *count_recorded_events(void)
{
	json_t *counts = json_object(), *event;
	size_t i;

	json_array_foreach(sim_recording()->events, i, event) {
		AUTO_FREE char *line = json_line(event);

		*strchrnul(line, '\n') = '\0';
		json_put_int(counts, line, json_get_int(counts, line) + 1);
	}
	return counts;
}

const char *each_event_recorded_once(struct model *model)
{
	AUTO_JSON json_t *logged = count_lines(read_file(EVENT_LOG));
	AUTO_JSON json_t *lost = count_lines(model->recording.lost_log);
	AUTO_JSON json_t *recorded = count_recorded_events();
	const char *line;
	json_t *count;

	json_object_foreach(recorded, line, count) {
		int64_t happened = json_get_int(logged, line) + json_get_int(lost, line);

		/* The log lacks an event whose write has failed. */
		if (json_integer_value(count) > MAX(happened, model->a_write_has_failed))
			return sim_text("it has this too often: %s", line);
	}
	/* After a power cut, only their times tell the agent which events are new. */
	if (model->power_was_cut && model->recording.ordered_from)
		return NULL;
	json_object_foreach(logged, line, count)
		if (model->settings.records && !json_get_int(recorded, line))
			return sim_text("it lacks this: %s", line);
	return NULL;
}
