// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include "agent/core/handovers.h"
#include "agent/report/report.h"
#include "base/bytes.h"
#include "history/lines.h"
#include "protocol.h"

#define GATHERING_NS (250 * NS_PER_MS) /* jobs that end close together share a commit */
#define FINISHED_JOBS_KEPT 200 /* besides those that history lacks */
#define RECORDS_AT_ONCE 16
#define SAMPLES_BACKLOG_BYTES (256 * KIB)

/* Waking the helper costs more than a few samples do. Whatever else it is sent comes after them. */
#define SAMPLES_GATHERING_NS (10 * NS_PER_SEC)
#define SAMPLES_GATHERED_BYTES (16 * KIB)

struct history {
	struct agent *agent;
	struct helper *helper;
	struct timer *timer;
	struct handovers handovers; /* they wait for the jobs that finished before they asked */
	uint64_t asked_time_ns; /* of the latest of those */
	uint64_t held_time_ns; /* when the next job ended, if that is not yet on disk; or 0 */
	uint64_t jobs_sent; /* since this helper started */
	uint64_t jobs_lost;
	json_t *report; /* the helper's latest */
	struct bytes samples; /* lines that are not yet sent */
	uint64_t samples_sent_ns;
};

bool history_is_on(const struct agent *agent)
{
	return agent->settings->history.enabled && !agent->options.observe;
}

/* Jobs are sent in the order of the list, so those that are not yet sent are at its end. */
static struct job *oldest_unsent(struct agent *agent)
{
	struct job *oldest = NULL;

	for (struct job *job = TAILQ_LAST(&agent->jobs->finished, job_list);
	     job && job->history != HISTORY_SENT; job = TAILQ_PREV(job, job_list, link))
		oldest = job;
	return oldest;
}

/* Of those that were sent. */
static uint64_t unwritten_jobs(const struct history *history)
{
	return subtract_or_zero(history->jobs_sent, json_get_int(history->report, "jobs_done"));
}

static char *line_of(const char *kind, const json_t *value)
{
	AUTO_FREE char *text = json_line(value);

	return xasprintf("%s%s", kind, text);
}

static void send_samples(struct history *history)
{
	struct bytes *samples = &history->samples;

	if (!bytes_size(samples) || !helper_can_send(history->helper))
		return;
	bytes_append(samples, "", 1);
	helper_send(history->helper, samples->data, -1);
	*samples = (struct bytes){};
	history->samples_sent_ns = monotonic_ns();
}

/* Returns whether more could be sent at once. */
static bool send_some_jobs(struct history *history)
{
	struct job *job = oldest_unsent(history->agent);

	history->held_time_ns = 0;
	send_samples(history);
	for (int sent = 0; job && helper_can_send(history->helper); sent++) {
		AUTO_JSON json_t *details = NULL;

		if (sent == RECORDS_AT_ONCE)
			return true;
		if (job->batch.submitted && history->agent->running &&
		    spool_end_is_unsaved(history->agent, job->id)) {
			history->held_time_ns = job->group.end_time_ns;
			return false;
		}
		details = job_details(history->agent, job);
		helper_send(history->helper, line_of(JOB_LINE, details), -1);
		job->history = HISTORY_SENT;
		history->jobs_sent++;
		job = TAILQ_NEXT(job, link);
	}
	return false;
}

static void send_what_waits(void *owner)
{
	struct history *history = owner;

	if (send_some_jobs(history))
		timer_set(history->timer, monotonic_ns());
	else if (!history->held_time_ns || history->held_time_ns > history->asked_time_ns)
		handovers_send(&history->handovers, history->helper);
}

static void on_timer(struct agent *agent, void *history)
{
	send_what_waits(history);
}

static void count_lost(struct history *history, uint64_t count)
{
	history->jobs_lost += count;
	if (count)
		agent_warn(history->agent, "history lost",
			   "history: it misses some jobs, because it could not be written for too "
			   "long");
}

/* How many of the latest finished jobs are not known to be in the database. */
static size_t history_backlog(const struct history *history)
{
	size_t count = unwritten_jobs(history);

	if (!history_is_on(history->agent))
		return history->agent->jobs->finished_count;
	for (struct job *job = oldest_unsent(history->agent); job; job = TAILQ_NEXT(job, link))
		count++;
	return count;
}

static void send_soon(struct history *history)
{
	if (history_is_on(history->agent) && timer_due_ns(history->timer) == NO_VALUE)
		timer_set(history->timer, monotonic_ns() + GATHERING_NS);
}

void history_job_changed(struct agent *agent, struct job *job)
{
	if (job->history != HISTORY_SENT)
		return;
	job->history = HISTORY_MAY_HAVE;
	TAILQ_REMOVE(&agent->jobs->finished, job, link);
	TAILQ_INSERT_TAIL(&agent->jobs->finished, job, link);
	send_soon(agent->history);
}

void history_end_saved(struct agent *agent)
{
	if (agent->history->held_time_ns)
		timer_set(agent->history->timer, monotonic_ns());
}

static size_t count_unsettled(const struct agent *agent)
{
	const struct job *job;
	size_t count = 0;

	TAILQ_FOREACH(job, &agent->jobs->finished, link)
		count += job->awaits_final_state;
	return count;
}

void history_job_finished(struct agent *agent)
{
	struct history *history = agent->history;
	size_t wanted = FINISHED_JOBS_KEPT + history_backlog(history) + count_unsettled(agent);

	send_soon(history);
	while (agent->jobs->finished_count > MIN(wanted, FINISHED_JOBS_LIMIT)) {
		struct job *oldest = TAILQ_FIRST(&agent->jobs->finished);

		/* The next agent counts on from the highest id that it finds. */
		while (oldest->id == agent->jobs->highest_id ||
		       (oldest->awaits_final_state && wanted <= FINISHED_JOBS_LIMIT))
			oldest = TAILQ_NEXT(oldest, link);
		if (oldest->awaits_final_state)
			totals_count_outcome(agent, oldest);
		count_lost(history, history_is_on(agent) && oldest->history == HISTORY_LACKS);
		store_delete(agent, oldest);
		job_index_forget(agent->jobs, oldest);
	}
}

static void print_sample(FILE *out, const struct agent *agent, const struct job *job,
			 uint64_t since_start_ns, uint64_t uncharged_ns)
{
	const struct usage *usage = &job->group.usage;
	/* NO_VALUE is SERIES_UNKNOWN. */
	const struct sample sample = {
		(int64_t)(since_start_ns / NS_PER_MS),
		(int64_t)usage->cpu_ns,
		isnan(job->energy_joules) || !job->power.charged_ns ?
			SERIES_UNKNOWN :
			llround(job->energy_joules * 1000),
		{ (int64_t)usage->anon_bytes, (int64_t)usage->memory_bytes,
		  (int64_t)usage->swap_bytes },
		{ (int64_t)usage->anon_peak_bytes, (int64_t)usage->memory_peak_bytes,
		  (int64_t)usage->swap_peak_bytes },
		(int64_t)(uncharged_ns / NS_PER_MS),
		/* Its CPU time says nothing of when its GPUs worked. */
		agent->settings->gpus.power && job_gpu_total(job) ?
			SERIES_UNKNOWN :
			(int64_t)subtract_or_zero(usage->cpu_ns, job->power.charged_cpu_ns),
	};

	sample_line_print(out, job->id, &sample);
	if (known_bytes(job->nesting.inner_cpu_ns))
		fprintf(out, INNER_LINE "%" PRIu64 " %" PRIu64 "\n", job->id,
			job->nesting.inner_cpu_ns);
	if (job_gpu_total(job))
		gpu_line_print(out, job->id,
			       &(struct gpu_sample){ llround(job->gpus.busy_seconds * 1000),
						     llround(job->gpus.measured_seconds * 1000),
						     (int64_t)job->gpus.memory_bytes });
}

/* Samples hold totals and peaks, so leaving some out only makes the series coarser. */
static void add_sample(struct history *history, const struct job *job, uint64_t at_ns,
		       uint64_t uncharged_ns)
{
	const struct agent *agent = history->agent;
	uint64_t since_start_ns = subtract_or_zero(realtime_ns() - (monotonic_ns() - at_ns),
						   job->group.start_time_ns);
	AUTO_FREE char *lines = NULL;
	size_t size = 0;
	FILE *out;

	if (!history_is_on(agent) || !group_is_active(&job->group) ||
	    since_start_ns < agent->settings->sample_interval_ns / 4 ||
	    bytes_size(&history->samples) > SAMPLES_BACKLOG_BYTES)
		return;
	out = text_stream(&lines, &size);
	print_sample(out, agent, job, since_start_ns, uncharged_ns);
	if (fclose(out) == 0)
		bytes_append(&history->samples, lines, size);
}

/* Or what it does next would be spread over the time for which it did nothing. */
void history_job_was_idle(struct agent *agent, struct job *job, uint64_t tick_ns)
{
	add_sample(agent->history, job, tick_ns, 0);
}

void history_tick(struct agent *agent)
{
	struct history *history = agent->history;
	uint64_t tick_ns = agent->node->tick_ns;

	for_each_busy_job(job, agent)
		add_sample(history, job, tick_ns, subtract_or_zero(tick_ns, job->power.charged_ns));
	if ((bytes_size(&history->samples) >= SAMPLES_GATHERED_BYTES ||
	     tick_ns >= history->samples_sent_ns + SAMPLES_GATHERING_NS) &&
	    bytes_size(&history->samples) &&
	    helper_unread_bytes(history->helper) <= SAMPLES_BACKLOG_BYTES)
		send_samples(history);
}

/*
 * The helper keeps each job once, however often it is sent. The last `unwritten` that were sent are
 * known not to be there. Returns how many of those the agent no longer has.
 */
static uint64_t send_all_again(struct history *history, uint64_t unwritten)
{
	struct job *job;

	TAILQ_FOREACH_REVERSE(job, &history->agent->jobs->finished, job_list, link) {
		if (job->history == HISTORY_SENT) {
			job->history = unwritten ? HISTORY_LACKS : HISTORY_MAY_HAVE;
			unwritten = subtract_or_zero(unwritten, 1);
		}
	}
	timer_set(history->timer, monotonic_ns());
	return unwritten;
}

static void on_report(void *owner, const json_t *report)
{
	struct history *history = owner;
	const char *aside = json_get_text(report, "set_aside");

	json_decref(history->report);
	history->report = json_deep_copy(report);
	handovers_take_report(&history->handovers, report);
	if (aside) {
		agent_warn(history->agent, "history damaged", "history: %s", aside);
		event_record(history->agent, (struct event){ .type = "error" }, "history: %s",
			     aside);
	}
	if (json_get_bool(report, "send_again"))
		send_all_again(history, 0);
}

static void on_helper_ended(void *owner)
{
	struct history *history = owner;
	uint64_t unwritten = unwritten_jobs(history);

	count_lost(history,
		   json_get_int(history->report, "lost") + send_all_again(history, unwritten));
	json_decref(TAKE_PTR(history->report));
	history->jobs_sent = 0;
	handovers_forget_helper(&history->handovers);
	if (!helper_is_healthy(history->helper))
		handovers_refuse(&history->handovers, "history");
}

int history_check(const struct history *history, struct error *error)
{
	const struct agent *agent = history->agent;

	if (agent->options.observe)
		return error_set(
			error, -EROFS,
			"the agent only observes, and keeps no history; ballast jobs --all "
			"has the latest jobs");
	if (!history_is_on(agent))
		return error_set(error, -EIO, "history is off; set History=yes in ballast.conf");
	if (!helper_is_healthy(history->helper))
		return error_set(error, -EIO, "%s",
				 json_get_text(agent->warnings, "history") ?: "history has failed");
	if (handovers_are_stuck(&history->handovers))
		return error_set(error, -EBUSY, "history does not keep up; check the disk under %s",
				 agent->options.state_directory);
	return 0;
}

void history_hand_over(struct history *history, const json_t *message, int fd)
{
	history->asked_time_ns = realtime_ns();
	handovers_add(&history->handovers, REQUEST_LINE, message, fd);
	send_what_waits(history);
}

json_t *history_status(const struct history *history)
{
	json_t *status;

	if (!history_is_on(history->agent))
		return json_null();
	status = json_object();
	json_put_bool(status, "working",
		      !json_get_text(history->report, "trouble") &&
			      history_check(history, &(struct error){}) == 0);
	json_put_u64(status, "bytes", json_get_u64(history->report, "bytes"));
	json_put_int(status, "jobs_unwritten", json_get_int(history->report, "unwritten"));
	json_put_u64(status, "jobs_lost",
		     history->jobs_lost + json_get_int(history->report, "lost"));
	json_put_u64(status, "helper_failures", helper_failures(history->helper));
	return status;
}

void history_reload(struct agent *agent)
{
	const struct history_settings *settings = &agent->settings->history;
	AUTO_FREE char *path = xasprintf("%s/" HISTORY_FILE, agent->options.state_directory);
	AUTO_FREE char *seconds = xasprintf(
		"%" PRIu64,
		settings->retention_ns == NO_VALUE ? 0 : settings->retention_ns / NS_PER_SEC);
	AUTO_FREE char *bytes = xasprintf("%" PRIu64, settings->max_bytes);
	const char *const argv[] = { HISTORY_HELPER, "record", path, seconds, bytes, NULL };

	helper_run(agent->history->helper, history_is_on(agent) ? argv : NULL);
	if (!history_is_on(agent))
		handovers_refuse(&agent->history->handovers, "history");
}

void history_open(struct agent *agent)
{
	static const struct helper_hooks hooks = { send_what_waits, on_report, on_helper_ended };
	struct history *history = agent->history = xcalloc(1, sizeof(*history));
	struct job *job;

	history->agent = agent;
	history->helper = helper_new(agent, "history", &hooks, history);
	history->timer = timer_new(agent, on_timer, history);
	handovers_init(&history->handovers);
	TAILQ_FOREACH(job, &agent->jobs->finished, link)
		job->history = HISTORY_MAY_HAVE;
}

void history_close(struct history *history)
{
	if (!history)
		return;
	while (send_some_jobs(history))
		;
	handovers_refuse(&history->handovers, "history");
	handovers_forget_helper(&history->handovers);
	helper_free(history->helper);
	timer_free(history->timer);
	json_decref(history->report);
	bytes_clear(&history->samples);
	free(history);
}
