// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/node/recording.h"

#include <sys/socket.h>

#include "recording/lines.h"

static struct sim_recording recording;

/* Of the helper that runs now. */
static struct {
	json_t *jobs;
	int requests, frames, frames_lost;
} helper;

struct sim_recording *sim_recording(void)
{
	recording.frames = recording.frames ?: json_array();
	recording.events = recording.events ?: json_array();
	return &recording;
}

static json_t *report(void)
{
	return json_pack("{s:s?, s:i, s:i, s:i, s:i, s:i}", "trouble",
			 recording.disk_full ? "the disk is full" : NULL, "requests",
			 helper.requests, "frames", helper.frames, "frames_lost",
			 helper.frames_lost, "events_lost", 0, "bytes", 4096);
}

json_t *sim_recording_greeting(void)
{
	const json_t *events = sim_recording()->events;
	json_t *greeting;

	json_decref(helper.jobs);
	helper = (typeof(helper)){ .jobs = json_array() };
	greeting = report();
	json_object_set(greeting, "last_event",
			json_array_get(events, json_array_size(events) - 1) ?: json_null());
	return greeting;
}

static void keep_frame(json_t *frame)
{
	json_object_set_new(frame, "jobs", helper.jobs);
	helper.jobs = json_array();
	helper.frames++;
	helper.frames_lost += recording.disk_full;
	if (!recording.disk_full)
		json_array_append(recording.frames, frame);
}

/* Its answer is what it was handed, so that a test sees what the real one would go by. */
static void answer(json_t *message, int fd)
{
	AUTO_JSON json_t *reply = json_pack("{s:{s:O?}}", "result", "handed_over", message);
	AUTO_FREE char *line = json_line(reply);

	helper.requests++;
	send(fd, line, strlen(line), MSG_NOSIGNAL | MSG_DONTWAIT);
}

json_t *sim_recording_take(const char *line, int *passed_fd)
{
	AUTO_JSON json_t *value = json_loads(strchrnul(line, ' '), 0, NULL);

	if (skip_prefix(line, RECORDING_EVENT_LINE))
		json_array_append(recording.events, value);
	if (skip_prefix(line, RECORDING_JOB_LINE))
		json_array_append(helper.jobs, value);
	if (skip_prefix(line, RECORDING_SURVEY_LINE))
		close_and_reset(passed_fd);
	if (skip_prefix(line, RECORDING_FRAME_LINE)) {
		keep_frame(value);
		return report();
	}
	if (!skip_prefix(line, RECORDING_REQUEST_LINE))
		return NULL;
	answer(value, *passed_fd);
	close_and_reset(passed_fd);
	return report();
}

void sim_recording_clear(void)
{
	json_decref(recording.frames);
	json_decref(recording.events);
	json_decref(TAKE_PTR(helper.jobs));
	recording = (struct sim_recording){};
}
