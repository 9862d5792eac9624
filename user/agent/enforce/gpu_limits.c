// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/enforce/gpu_limits.h"

#include "agent/core/helper_call.h"
#include "agent/jobs/events.h"
#include "agent/sample/snapshot.h"
#include "apply/gpu_control.h"
#include "apply/journal.h"
#include "base/clock.h"
#include "base/units.h"

#define TOPIC "GPU power limits"
#define ROUNDING_MW 1000 /* some drivers keep whole watts */
#define SLOW_WRITE_NS (2 * NS_PER_SEC) /* after that, the cap sheds elsewhere */
#define LINGER_NS (10 * NS_PER_SEC) /* of the helper, once nothing is limited */
#define REPAIR_EVENT_GAP_NS (60 * NS_PER_SEC)
#define REPAIRS_LIMIT 3 /* on end */
#define FIRST_PAUSE_NS NS_PER_SEC
#define LONGEST_PAUSE_NS (60 * NS_PER_SEC)

struct gpu_limit {
	char *uuid, *dir; /* the second is the journal's */
	uint64_t index;
	uint64_t wanted_mw; /* NO_VALUE: the original */
	bool decided; /* or else an earlier agent's limit stays */

	uint64_t held_mw, before_mw, changed_ns;
	uint64_t sent_mw; /* in the write that is under way; 0: none */
	bool just_written; /* so the next reading may be from before that */

	unsigned repairs;
	uint64_t quiet_until_ns; /* about those */
	uint64_t pause_ns, retry_ns; /* after a failure; 0: it works */
};

struct gpu_limits {
	struct gpu_limit *list;
	size_t count;
	struct helper_caller *caller; /* NULL until the first write */
	bool runs, stopped;
	uint64_t called_ns;
};

#define for_each_limit(each, limits)                  \
	for (struct gpu_limit *each = (limits)->list; \
	     each && each < (limits)->list + (limits)->count; each++)

void gpu_limits_close(struct agent *agent)
{
	AUTO_FREE struct gpu_limits *limits = TAKE_PTR(agent->gpu_limits);

	if (!limits)
		return;
	helper_caller_free(limits->caller);
	for_each_limit(limit, limits) {
		free(limit->uuid);
		free(limit->dir);
	}
	free(limits->list);
}

static struct gpu_limit *limit_of(struct gpu_limits *limits, const struct gpu *gpu)
{
	const char *uuid = gpu->reading.uuid;

	for_each_limit(limit, limits)
		if (streq(limit->uuid, uuid))
			return limit;
	ARRAY_APPEND(limits->list, limits->count,
		     (struct gpu_limit){ xstrdup(uuid), xasprintf(JOURNAL_GPUS "/%s", uuid),
					 gpu->reading.index, NO_VALUE, .held_mw = NO_VALUE });
	return &limits->list[limits->count - 1];
}

void gpu_limits_open(struct agent *agent)
{
	agent->gpu_limits = xcalloc(1, sizeof(*agent->gpu_limits));
	/* The last agent's, whose limits must be put back even if Vendors= no longer has them. */
	for_each_gpu(gpu, agent->node)
		limit_of(agent->gpu_limits, gpu);
}

static bool is_journalled(const struct agent *agent, const struct gpu_limit *limit)
{
	return journal_original(agent->journal, limit->dir, JOURNAL_GPU_LIMIT);
}

static uint64_t original_mw(const struct agent *agent, const struct gpu_limit *limit)
{
	const char *text = journal_original(agent->journal, limit->dir, JOURNAL_GPU_LIMIT);

	return text ? strtoull(text, NULL, 10) : limit->held_mw;
}

static bool is_near(uint64_t a_mw, uint64_t b_mw)
{
	return MAX(a_mw, b_mw) - MIN(a_mw, b_mw) < ROUNDING_MW;
}

struct gpu_limit_state gpu_limits_state(const struct agent *agent, const struct gpu *gpu)
{
	struct gpu_limits *limits = agent->gpu_limits;
	const struct gpu_limit *limit = limits ? limit_of(limits, gpu) : NULL;

	if (!limit)
		return (struct gpu_limit_state){ gpu->reading.limit_mw,
						 .original_mw = gpu->reading.limit_mw };
	return (struct gpu_limit_state){
		limit->held_mw,
		limit->changed_ns,
		original_mw(agent, limit),
		.stuck = limit->pause_ns || gpu->reading.lost ||
			(limit->sent_mw && monotonic_ns() > limits->called_ns + SLOW_WRITE_NS),
	};
}

void gpu_limits_want(struct agent *agent, const struct gpu *gpu, uint64_t mw)
{
	struct gpu_limit *limit = agent->gpu_limits ? limit_of(agent->gpu_limits, gpu) : NULL;

	/* Without its present limit there is no original to journal. */
	if (!limit || (limit->held_mw == NO_VALUE && mw != NO_VALUE))
		return;
	limit->wanted_mw = mw < original_mw(agent, limit) ? mw : NO_VALUE;
	limit->decided = true;
}

static void note_failure(struct agent *agent, struct gpu_limit *limit, const char *why)
{
	AUTO_FREE char *topic = xasprintf("gpu_limit %s", limit->uuid);

	if (!limit->pause_ns)
		event_record(agent, (struct event){ .type = "error" },
			     "cannot set the power limit of GPU %" PRIu64
			     ", so a cap sheds its watts elsewhere: %s",
			     limit->index, why);
	agent_warn(agent, topic, "the power limit of GPU %" PRIu64 " cannot be set: %s",
		   limit->index, why);
	limit->pause_ns = CLAMP(2 * limit->pause_ns, FIRST_PAUSE_NS, LONGEST_PAUSE_NS);
	limit->retry_ns = monotonic_ns() + limit->pause_ns;
}

static void end_failure(struct agent *agent, struct gpu_limit *limit)
{
	AUTO_FREE char *topic = xasprintf("gpu_limit %s", limit->uuid);

	if (!limit->pause_ns)
		return;
	agent_clear_warning(agent, topic);
	event_record(agent, (struct event){ .type = "power_gpu" },
		     "the power limit of GPU %" PRIu64 " is as it should be again", limit->index);
	limit->pause_ns = limit->retry_ns = 0;
}

static void note_change(struct agent *agent, struct gpu_limit *limit, uint64_t seen_mw)
{
	uint64_t now = monotonic_ns(), wanted_mw = limit->wanted_mw;

	limit->held_mw = seen_mw;
	limit->changed_ns = now;
	if (wanted_mw == NO_VALUE || is_near(seen_mw, wanted_mw))
		return;
	if (++limit->repairs >= REPAIRS_LIMIT)
		note_failure(agent, limit, "it does not stay as it is set");
	if (now < limit->quiet_until_ns)
		return;
	limit->quiet_until_ns = now + REPAIR_EVENT_GAP_NS;
	event_record(
		agent,
		(struct event){ "repair", NULL, false, JOURNAL_GPU_LIMIT, event_value(seen_mw),
				event_value(wanted_mw) },
		"another program or a reload of its driver has set the power limit of GPU %" PRIu64
		" to %s; the cap sets it again",
		limit->index, format_mw((int64_t)seen_mw).text);
}

static void check_limit(struct agent *agent, struct gpu_limit *limit, uint64_t seen_mw)
{
	bool just_written = limit->just_written;

	limit->just_written = false;
	if (is_near(seen_mw, limit->held_mw)) {
		limit->repairs = 0;
		if (just_written || (limit->wanted_mw == NO_VALUE && !is_journalled(agent, limit)))
			end_failure(agent, limit);
	} else if (just_written &&
		   (is_near(seen_mw, limit->before_mw) || !is_journalled(agent, limit))) {
		/* A limit of our own must never be taken for the original. */
		limit->just_written = limit->before_mw != NO_VALUE && limit->pause_ns;
		limit->before_mw = NO_VALUE;
	} else {
		note_change(agent, limit, seen_mw);
	}
}

void gpu_limits_check(struct agent *agent)
{
	if (!agent->gpu_limits)
		return;
	for_each_gpu(gpu, agent->node) {
		struct gpu_limit *limit = limit_of(agent->gpu_limits, gpu);

		limit->index = gpu->reading.index;
		if (gpu->reading.limit_mw != NO_VALUE && !limit->sent_mw)
			check_limit(agent, limit, gpu->reading.limit_mw);
	}
}

/* What to write now, once the journal has the original; 0: nothing. */
static uint64_t prepare_write(struct agent *agent, struct gpu_limit *limit)
{
	const struct gpu *gpu = gpu_find(&agent->node->gpus, limit->uuid);
	AUTO_FREE char *original = NULL;
	struct error error;

	/* Vendors= no longer has it. */
	if (!gpu) {
		limit->wanted_mw = NO_VALUE;
		limit->decided = true;
	}
	if (!limit->decided || (gpu && gpu->reading.lost) || monotonic_ns() < limit->retry_ns)
		return 0;
	if (limit->wanted_mw == NO_VALUE)
		return is_journalled(agent, limit) ? original_mw(agent, limit) : 0;
	if (is_near(limit->wanted_mw, limit->held_mw) && (!limit->pause_ns || limit->just_written))
		return 0;
	original = xasprintf("%" PRIu64, limit->held_mw);
	if (journal_remember_value(agent->journal, limit->dir, JOURNAL_GPU_LIMIT, original,
				   &error) == 0)
		return MIN(limit->wanted_mw, original_mw(agent, limit));
	note_failure(agent, limit, error.text);
	return 0;
}

static void finish_write(struct agent *agent, struct gpu_limit *limit, const char *failure)
{
	uint64_t mw = limit->sent_mw;

	limit->sent_mw = 0;
	if (failure) {
		note_failure(agent, limit, failure);
		return;
	}
	limit->before_mw = limit->held_mw;
	limit->held_mw = mw;
	limit->changed_ns = monotonic_ns();
	limit->just_written = true;
	if (mw == original_mw(agent, limit))
		journal_drop(agent->journal, limit->dir, JOURNAL_GPU_LIMIT);
}

static void on_answer(struct agent *agent, const json_t *reply, const char *failure)
{
	const json_t *failed = json_object_get(reply, "failed");

	if (reply && json_object_size(failed) == 0)
		failure = json_get_text(reply, "error");
	for_each_limit(limit, agent->gpu_limits)
		if (limit->sent_mw)
			finish_write(agent, limit, failure ?: json_get_text(failed, limit->uuid));
	gpu_limits_commit(agent);
}

static void run_helper(struct agent *agent, bool runs)
{
	struct gpu_limits *limits = agent->gpu_limits;

	if (runs == limits->runs)
		return;
	limits->caller = limits->caller ?: helper_caller_new(agent, TOPIC, on_answer);
	helper_caller_run(limits->caller, runs ? gpu_control_command : NULL);
	limits->runs = runs;
}

void gpu_limits_commit(struct agent *agent)
{
	struct gpu_limits *limits = agent->gpu_limits;
	AUTO_JSON json_t *request = NULL;
	bool is_needed = false;

	if (!limits || limits->count == 0 || limits->stopped ||
	    (limits->caller && helper_caller_is_busy(limits->caller)))
		return;
	request = json_object();
	for_each_limit(limit, limits) {
		limit->sent_mw = prepare_write(agent, limit);
		if (limit->sent_mw)
			json_put_u64(request, limit->uuid, limit->sent_mw);
		is_needed |= is_journalled(agent, limit);
	}
	if (json_object_size(request) > 0) {
		run_helper(agent, true);
		limits->called_ns = monotonic_ns();
		helper_call(limits->caller, gpu_limits_request(TAKE_PTR(request)),
			    GPU_CALL_TIMEOUT_NS);
	} else if (!is_needed && monotonic_ns() > limits->called_ns + LINGER_NS) {
		run_helper(agent, false);
	}
}

void gpu_limits_stop(struct agent *agent)
{
	struct gpu_limits *limits = agent->gpu_limits;

	if (!limits)
		return;
	limits->stopped = true;
	if (limits->caller)
		helper_call_wait(limits->caller);
	limits->caller = helper_caller_free(limits->caller);
}

void gpu_limits_write_now(struct agent *agent)
{
	struct error error = {};
	bool hangs = false;

	if (!agent->gpu_limits)
		return;
	for_each_limit(limit, agent->gpu_limits) {
		AUTO_FREE char *value = NULL;
		int r = -ETIMEDOUT;

		limit->retry_ns = 0;
		limit->sent_mw = prepare_write(agent, limit);
		if (!limit->sent_mw)
			continue;
		value = xasprintf("%" PRIu64, limit->sent_mw);
		if (!hangs)
			r = gpu_restore_limit(limit->uuid, value, &error);
		hangs = r == -ETIMEDOUT;
		finish_write(agent, limit, r < 0 ? error.text : NULL);
	}
}
