// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/report/recording.h"

#include "agent/core/handovers.h"
#include "agent/report/frame.h"
#include "agent/sample/sample.h"
#include "history/event_log.h"
#include "recording/lines.h"

#define TOPIC "recording"
#define REFUSAL_TOPIC "the recording"
#define STUCK_TOPIC "recording stuck"

/* For one turn of the loop. */
#define EVENTS_AT_ONCE 128
#define JOBS_AT_ONCE 16

#define FREQUENCIES_PATIENCE_NS (250 * NS_PER_MS)
#define STUCK_AFTER_NS (30 * NS_PER_SEC)
#define SHORTEST_LAST_FRAME_NS (5 * NS_PER_SEC)

struct recording {
	struct agent *agent;
	struct helper *helper;
	struct timer *frame_timer, *send_timer;
	struct handovers handovers;
	json_t *report; /* the helper's latest */

	bool greeted; /* by this helper, which has said where its events end */
	uint64_t next_event, first_own_event; /* by their numbers in the log */
	struct interval *interval; /* NULL until this helper has had its first survey */
	uint64_t due_ns;
	struct frame *frame; /* that is being sent */
	uint64_t frames_sent; /* to this helper */
	uint64_t awaited_since_ns; /* its greeting or its report of a frame; 0: neither is */
	uint64_t frames_lost, events_lost; /* besides those that its report has */
};

/* An observer writes nothing, except for the benchmark, which gives it a directory. */
static bool is_on(const struct agent *agent)
{
	return agent->settings->recording.enabled &&
		(!agent->options.observe || agent->options.recording_directory);
}

static bool can_send(const struct recording *recording)
{
	return recording->greeted && helper_can_send(recording->helper);
}

static uint64_t frames_unwritten(const struct recording *recording)
{
	return subtract_or_zero(recording->frames_sent, json_get_int(recording->report, "frames"));
}

static bool is_stuck(const struct recording *recording)
{
	return recording->awaited_since_ns &&
		monotonic_ns() - recording->awaited_since_ns > STUCK_AFTER_NS;
}

static bool events_wait(const struct recording *recording)
{
	return recording->next_event < event_log_end(recording->agent->events);
}

static void print_some_events(struct recording *recording, FILE *out)
{
	const struct event_log *events = recording->agent->events;
	uint64_t first = event_log_start(events);

	recording->events_lost += subtract_or_zero(first, recording->next_event);
	recording->next_event = MAX(recording->next_event, first);
	for (int i = 0; i < EVENTS_AT_ONCE && events_wait(recording); i++)
		fprintf(out, RECORDING_EVENT_LINE "%s",
			event_log_at(events, recording->next_event++ - first)->line);
}

static void print_line(FILE *out, const char *kind, const json_t *value)
{
	AUTO_FREE char *text = json_line(value);

	fprintf(out, "%s%s", kind, text);
}

static void print_some_of_frame(struct recording *recording, FILE *out)
{
	for (int i = 0; i < JOBS_AT_ONCE; i++) {
		AUTO_JSON json_t *job = frame_next_job(recording->frame, recording->agent);

		if (!job) {
			print_line(out, RECORDING_FRAME_LINE, frame_rest(recording->frame));
			recording->frame = frame_free(recording->frame);
			return;
		}
		print_line(out, RECORDING_JOB_LINE, job);
	}
}

static bool has_more_to_send(const struct recording *recording)
{
	return can_send(recording) && (events_wait(recording) || recording->frame);
}

/* A frame's events go before it. */
static void send_piece(struct recording *recording)
{
	char *text = NULL;
	size_t size;
	FILE *out = text_stream(&text, &size);

	print_some_events(recording, out);
	if (recording->frame && !events_wait(recording))
		print_some_of_frame(recording, out);
	fclose(out);
	helper_send(recording->helper, text, -1);
}

static void send_what_waits(void *owner)
{
	struct recording *recording = owner;

	if (has_more_to_send(recording))
		send_piece(recording);
	if (has_more_to_send(recording))
		timer_set(recording->send_timer, monotonic_ns());
	else
		handovers_send(&recording->handovers, recording->helper);
}

static void on_send_timer(struct agent *agent, void *recording)
{
	send_what_waits(recording);
}

/* The helper does the walk of the processes, by reading the descriptor. */
static void send_survey(struct recording *recording)
{
	struct agent *agent = recording->agent;
	/* What runs on a CPU without a tick shows no sign of it in the maps. */
	bool everything = !recording->interval ||
		cpumask_intersects(&agent->node->tickless, &agent->node->online);
	struct survey survey;
	char *text = NULL;
	size_t size;
	FILE *out;

	if (host.probes->survey(agent->probes, everything, &survey) < 0)
		return;
	out = text_stream(&text, &size);
	for (size_t i = 0; i < survey.ended_count; i++)
		ended_line_print(out, &survey.ended[i]);
	fprintf(out, RECORDING_SURVEY_LINE "%d\n", survey.partial);
	fclose(out);
	free(survey.ended);
	helper_send(recording->helper, text, survey.fd);
}

/* Frames end on the clock's multiples of the interval, so that those of several nodes line up. */
static uint64_t next_due_ns(const struct agent *agent)
{
	uint64_t interval_ns = agent->settings->recording.interval_ns;

	return monotonic_ns() + interval_ns - realtime_ns() % interval_ns;
}

/* While the helper is busy with the last frame, the interval goes on. */
static bool can_take_frame(const struct recording *recording)
{
	return recording->interval && can_send(recording) && !frames_unwritten(recording);
}

static void take_frame(struct recording *recording)
{
	send_survey(recording);
	recording->frame = frame_take(recording->agent, &recording->interval);
	recording->frames_sent++;
	recording->awaited_since_ns = monotonic_ns();
	recording->due_ns = next_due_ns(recording->agent);
}

static void on_frame_timer(struct agent *agent, void *owner)
{
	struct recording *recording = owner;

	if (!can_take_frame(recording))
		return;
	sample_jobs(agent);
	take_frame(recording);
	send_what_waits(recording);
}

void recording_tick(struct agent *agent)
{
	struct recording *recording = agent->recording;
	uint64_t now = monotonic_ns();

	if (is_stuck(recording))
		agent_warn(agent, STUCK_TOPIC,
			   TOPIC ": it does not keep up; check the disk under %s",
			   agent->options.state_directory);
	if (!recording->interval)
		return;
	interval_note_tick(recording->interval, agent);
	if (now >= recording->due_ns && can_take_frame(recording) &&
	    timer_due_ns(recording->frame_timer) == NO_VALUE) {
		if (sample_all_frequencies(agent, now))
			timer_set(recording->frame_timer, now + FREQUENCIES_PATIENCE_NS);
		else
			take_frame(recording);
	}
	send_what_waits(recording);
}

void recording_job_finished(struct agent *agent, const struct job *job)
{
	if (agent->recording && agent->recording->interval)
		interval_note_finished_job(agent->recording->interval, job);
}

/*
 * The log may have events that the recording lacks, after a crash or from before it was on. After a
 * power cut it may instead lack the recording's last, and then only their times tell what is new.
 */
static uint64_t first_unrecorded_event(const struct recording *recording, const json_t *last)
{
	const struct event_log *events = recording->agent->events;
	uint64_t first = event_log_start(events), found = MAX(recording->first_own_event, first);
	AUTO_FREE char *line = json_is_object(last) ? json_line(last) : NULL;

	for (uint64_t i = event_log_end(events); line && i > first; i--)
		if (streq(event_log_at(events, i - 1 - first)->line, line))
			return i;
	while (found > first &&
	       !(event_log_at(events, found - 1 - first)->time <= json_get_real(last, "time")))
		found--;
	return found;
}

static void begin_recording(struct recording *recording)
{
	struct agent *agent = recording->agent;

	sample_jobs(agent);
	send_survey(recording);
	recording->interval = interval_begin(agent);
	recording->due_ns = monotonic_ns() + agent->settings->recording.interval_ns;
}

static void on_can_send(void *owner)
{
	struct recording *recording = owner;

	if (!recording->greeted && !recording->awaited_since_ns)
		recording->awaited_since_ns = monotonic_ns();
	if (can_send(recording) && !recording->interval)
		begin_recording(recording);
	send_what_waits(recording);
}

static void on_report(void *owner, const json_t *report)
{
	struct recording *recording = owner;
	const json_t *last_event = json_object_get(report, "last_event");

	json_decref(recording->report);
	recording->report = json_deep_copy(report);
	handovers_take_report(&recording->handovers, report);
	if (!frames_unwritten(recording)) {
		recording->awaited_since_ns = 0;
		agent_clear_warning(recording->agent, STUCK_TOPIC);
	}
	if (!last_event)
		return;
	recording->greeted = true;
	recording->next_event = first_unrecorded_event(recording, last_event);
	on_can_send(recording);
}

static void on_helper_ended(void *owner)
{
	struct recording *recording = owner;

	recording->frames_lost +=
		json_get_int(recording->report, "frames_lost") + frames_unwritten(recording);
	recording->events_lost += json_get_int(recording->report, "events_lost");
	json_decref(TAKE_PTR(recording->report));
	recording->greeted = false;
	recording->frames_sent = recording->awaited_since_ns = 0;
	recording->interval = interval_free(recording->interval);
	recording->frame = frame_free(recording->frame);
	agent_clear_warning(recording->agent, STUCK_TOPIC);
	handovers_forget_helper(&recording->handovers);
	if (!helper_is_healthy(recording->helper))
		handovers_refuse(&recording->handovers, REFUSAL_TOPIC);
}

int recording_check(const struct agent *agent, struct error *error)
{
	const struct recording *recording = agent->recording;

	if (!is_on(agent) && agent->options.observe)
		return error_set(error, -EROFS, "the agent only observes, and records nothing");
	if (!is_on(agent))
		return error_set(error, -EIO,
				 "the recording is off; set Recording=yes in ballast.conf");
	if (!helper_is_healthy(recording->helper))
		return error_set(error, -EIO, "%s",
				 json_get_text(agent->warnings, TOPIC) ?:
									 "the recording has failed");
	if (is_stuck(recording) || handovers_are_stuck(&recording->handovers))
		return error_set(error, -EBUSY,
				 "the recording does not keep up; check the disk under %s",
				 agent->options.state_directory);
	return 0;
}

void recording_hand_over(struct agent *agent, const json_t *message, int fd)
{
	handovers_add(&agent->recording->handovers, RECORDING_REQUEST_LINE, message, fd);
	send_what_waits(agent->recording);
}

json_t *recording_status(const struct agent *agent)
{
	const struct recording *recording = agent->recording;
	const json_t *report = recording->report;
	json_t *status;

	if (!is_on(agent))
		return json_null();
	status = json_object();
	json_put_bool(status, "working",
		      !json_get_text(report, "trouble") &&
			      recording_check(agent, &(struct error){}) == 0);
	json_put_time(status, "interval_seconds", agent->settings->recording.interval_ns);
	json_put_u64(status, "bytes", json_get_u64(report, "bytes"));
	json_put_u64(status, "max_bytes", agent->settings->recording.max_bytes);
	json_put_u64(status, "frames_lost",
		     recording->frames_lost + json_get_int(report, "frames_lost"));
	json_put_u64(status, "events_lost",
		     recording->events_lost + json_get_int(report, "events_lost"));
	json_put_u64(status, "helper_failures", helper_failures(recording->helper));
	return status;
}

void recording_reload(struct agent *agent)
{
	const struct recording_settings *settings = &agent->settings->recording;
	struct recording *recording = agent->recording;
	AUTO_FREE char *usual =
		xasprintf("%s/" RECORDING_DIRECTORY, agent->options.state_directory);
	AUTO_FREE char *seconds = xasprintf(
		"%" PRIu64,
		settings->retention_ns == NO_VALUE ? 0 : settings->retention_ns / NS_PER_SEC);
	AUTO_FREE char *bytes = xasprintf("%" PRIu64, settings->max_bytes);
	const char *const argv[] = { RECORDING_HELPER,
				     "record",
				     agent->options.recording_directory ?: usual,
				     seconds,
				     bytes,
				     agent->settings->private_data ? "private" : "public",
				     NULL };

	helper_run(recording->helper, is_on(agent) ? argv : NULL);
	recording->due_ns = MIN(recording->due_ns, monotonic_ns() + settings->interval_ns);
	if (!is_on(agent))
		handovers_refuse(&recording->handovers, REFUSAL_TOPIC);
}

void recording_open(struct agent *agent)
{
	static const struct helper_hooks hooks = { on_can_send, on_report, on_helper_ended };
	struct recording *recording = agent->recording = xcalloc(1, sizeof(*recording));

	recording->agent = agent;
	recording->helper = helper_new(agent, TOPIC, &hooks, recording);
	recording->frame_timer = timer_new(agent, on_frame_timer, recording);
	recording->send_timer = timer_new(agent, on_send_timer, recording);
	recording->first_own_event = event_log_end(agent->events);
	handovers_init(&recording->handovers);
}

void recording_stop(struct agent *agent)
{
	struct recording *recording = agent->recording;

	if (can_take_frame(recording) &&
	    interval_age_ns(recording->interval) >= SHORTEST_LAST_FRAME_NS)
		take_frame(recording);
	while (has_more_to_send(recording))
		send_piece(recording);
}

void recording_close(struct agent *agent)
{
	AUTO_FREE struct recording *recording = TAKE_PTR(agent->recording);

	if (!recording)
		return;
	handovers_refuse(&recording->handovers, REFUSAL_TOPIC);
	handovers_forget_helper(&recording->handovers);
	helper_free(recording->helper);
	timer_free(recording->frame_timer);
	timer_free(recording->send_timer);
	interval_free(recording->interval);
	frame_free(recording->frame);
	json_decref(recording->report);
}
