// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/top/replay.h"

#include <math.h>
#include <pwd.h>
#include <time.h>

#include "cli/jobs/record.h"
#include "cli/node/recording.h"
#include "command/view.h"

/* A restart of the agent takes less, and is no gap worth a word. */
#define GAP_SECONDS 5

#define UNREADABLE " (some frames are unreadable)"

/* A copy's users are those of another node, so only its own jobs can name them. */
static void name_owners(json_t *frame, bool is_copy)
{
	const json_t *job;
	json_t *process;
	size_t i, j;

	json_array_foreach(json_object_get(frame, "processes"), i, process) {
		uint64_t uid = json_get_u64(process, "uid");
		const struct passwd *account;
		const char *user = NULL;

		json_array_foreach(json_object_get(frame, "jobs"), j, job) {
			if (json_get_u64(job, "uid") == uid)
				user = json_get_text(job, "user");
			if (json_get_u64(job, "id") == json_get_u64(process, "job") &&
			    field_is_set(job, "slurm_job_id"))
				json_put_text(process, "job_reference", job_label(job).text);
		}
		account = user || (is_copy && uid) ? NULL : getpwuid((uid_t)uid);
		json_put_text(process, "user", account ? account->pw_name : user);
	}
}

static int fetch(struct replay *replay, const char *place, double time, int steps,
		 struct error *error)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *request = request_new("recorded_frame");
	AUTO_JSON json_t *reply = NULL;
	int r;

	json_put_text(request, "place", place);
	json_put_real(request, "at", time);
	json_put_int(request, "steps", steps);
	r = recording_ask(replay->path, request, &client, &reply, error);
	if (r < 0)
		return r;
	replay->asked = place ? NAN : time;
	json_decref(replay->frame);
	replay->frame = json_incref(json_object_get(reply, "result"));
	name_owners(replay->frame, replay->path != NULL);
	return 0;
}

int replay_go_to(struct replay *replay, double time, int direction, struct error *error)
{
	return fetch(replay, NULL, time, direction, error);
}

int replay_go_to_end(struct replay *replay, int direction, struct error *error)
{
	return fetch(replay, direction < 0 ? "first" : "last", 0, 0, error);
}

static double middle_of(const json_t *frame)
{
	return (json_get_real(frame, "start_time") + json_get_real(frame, "end_time")) / 2;
}

int replay_step(struct replay *replay, int steps, struct error *error)
{
	return fetch(replay, field_text(replay->frame, "place"), middle_of(replay->frame), steps,
		     error);
}

/* One that is shorter than the frame still moves. */
int replay_jump(struct replay *replay, double seconds, struct error *error)
{
	double time = middle_of(replay->frame) + seconds;
	int direction = seconds < 0 ? -1 : 1;

	if (time >= json_get_real(replay->frame, "start_time") &&
	    time <= json_get_real(replay->frame, "end_time"))
		return replay_step(replay, direction, error);
	return replay_go_to(replay, time, direction, error);
}

struct date {
	char text[64];
};

/* With its zone, since an hour comes twice when the clocks go back. */
static struct date format_date(double seconds)
{
	time_t time = (time_t)fmin(fmax(seconds, -1e12), 1e12);
	struct date date = { "-" };
	struct tm local;

	if (localtime_r(&time, &local))
		strftime(date.text, sizeof(date.text), "%a %F %T %Z", &local);
	return date;
}

static struct short_text format_seconds(double seconds)
{
	return format_duration((uint64_t)(fmin(round(fabs(seconds)), 1e10) * NS_PER_SEC));
}

char *replay_title(const struct replay *replay)
{
	double end = json_get_real(replay->frame, "end_time");

	return xasprintf("%s on %s, over the last %s", format_date(end).text,
			 field_text(json_object_get(replay->frame, "status"), "node"),
			 format_seconds(end - json_get_real(replay->frame, "start_time")).text);
}

char *replay_describe_miss(const struct replay *replay)
{
	const json_t *frame = replay->frame;
	double start = json_get_real(frame, "start_time"), end = json_get_real(frame, "end_time");
	double previous = json_get_real(frame, "previous_end_time");
	double next = json_get_real(frame, "next_start_time");
	/* The interval that is under way has no frame yet. */
	double grace = GAP_SECONDS + (isnan(next) ? json_get_real(frame, "interval_seconds") : 0);
	bool is_early = replay->asked < start - GAP_SECONDS;
	const char *doubt = json_get_bool(frame, "unreadable") ? UNREADABLE : "";
	const struct date asked = format_date(replay->asked);

	if (!is_early && !(replay->asked > end + grace))
		return NULL;
	if (isnan(is_early ? previous : next))
		return xasprintf("Nothing was recorded at %s: the recording %s at %s%s", asked.text,
				 is_early ? "begins" : "ends",
				 format_date(is_early ? start : end).text, doubt);
	return xasprintf("Nothing was recorded at %s: there is a gap from %s to %s%s", asked.text,
			 format_date(is_early ? previous : end).text,
			 format_date(is_early ? start : next).text, doubt);
}

json_t *replay_notes(const struct replay *replay)
{
	const json_t *frame = replay->frame;
	double step = json_number_value(json_object_get(frame, "clock_step_seconds"));
	double gap = json_get_real(frame, "start_time") - step -
		json_get_real(frame, "previous_end_time");
	json_t *notes = json_array();

	if (gap > GAP_SECONDS)
		json_add_text(notes, "Nothing was recorded for %s before this frame%s",
			      format_seconds(gap).text,
			      json_get_bool(frame, "unreadable") ? UNREADABLE : "");
	if (gap < -GAP_SECONDS)
		json_add_text(notes, "The clock was set back before this frame, by at least %s",
			      format_seconds(gap).text);
	if (fabs(step) > 0)
		json_add_text(notes, "The clock was set %s by %s during this frame",
			      step > 0 ? "forward" : "back", format_seconds(step).text);
	if (json_get_bool(frame, "processes_partial"))
		json_add_text(notes,
			      "Some processes could not be counted, so their figures are partial");
	if (json_get_int(frame, "jobs_left_out"))
		json_add_text(notes, "%s more jobs ended in this frame; ballast history has them",
			      field_count(frame, "jobs_left_out").text);
	if (json_get_bool(frame, "only_own"))
		json_add_text(notes, "Other users' jobs, processes and events are private");
	return notes;
}
