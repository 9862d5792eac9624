// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/jobs/delays.h"

/* Of several who hold it, the one without whom it would wait longest. */
static enum delay delay_of_holds(uint64_t holds)
{
	return holds & HOLD_OWNER	   ? DELAY_OWNER :
		holds & HOLD_ADMINISTRATOR ? DELAY_ADMINISTRATOR :
		holds & HOLD_GUARD	   ? DELAY_GUARD :
		holds & HOLD_PREEMPTION	   ? DELAY_PREEMPTION :
					     DELAY_POWER_FREEZE;
}

static void add_suspension(const struct job *job, uint64_t now, struct delays *delays)
{
	uint64_t holds = 0;

	for (const struct group *group = &job->group; group; group = next_group(group))
		if (group->frozen && group->state == STATE_SUSPENDED)
			holds |= group->holds;
	if (holds && job->delays.holds_counted_ns)
		delays->ns[delay_of_holds(holds)] +=
			subtract_or_zero(now, job->delays.holds_counted_ns);
}

void job_count_suspension(struct job *job, uint64_t now)
{
	add_suspension(job, now, &job->delays.total);
	job->delays.holds_counted_ns = MAX(job->delays.holds_counted_ns, now);
}

/* An earlier release may have seen it to its end. */
static bool has_delays(const struct job *job)
{
	return job->group.start_time_ns != NO_VALUE &&
		!(job->delays.incomplete && group_is_over(&job->group) &&
		  !job->delays.counted[COUNTED_RAN_NS]);
}

struct delays job_delays(const struct job *job)
{
	bool has_waits = job->group.usage.io.of[CPU_WAIT_NS] != NO_VALUE;
	struct delays delays = job->delays.total;

	add_suspension(job, monotonic_ns(), &delays);
	for (enum delay delay = 0; delay < DELAY_KINDS; delay++)
		if (!has_delays(job) ||
		    (has_waits ? delay == DELAY_FULL_NODE :
				 delay >= DELAY_MEMORY && delay <= DELAY_CROWDING))
			delays.ns[delay] = NO_VALUE;
	return delays;
}

static uint64_t mean_khz(const struct job *job, uint64_t mhz_ms)
{
	double ms = (double)job->delays.total.ns[DELAY_POWER_FREQUENCY] / NS_PER_MS;

	return ms >= 1 ? (uint64_t)MIN((double)mhz_ms / ms + 0.5, 1e9) * 1000 : NO_VALUE;
}

uint64_t job_capped_khz(const struct job *job)
{
	return mean_khz(job, job->delays.capped_mhz_ms);
}

uint64_t job_uncapped_khz(const struct job *job)
{
	return mean_khz(job, job->delays.uncapped_mhz_ms);
}

void group_put_delays(json_t *record, const struct group *group)
{
	const struct job *job = group->job;
	struct delays delays;
	json_t *details;

	if (group->step != WHOLE_JOB || !has_delays(job)) {
		json_put_text(record, "power_capped_seconds", NULL);
		json_put_text(record, "held_back", NULL);
		return;
	}
	delays = job_delays(job);
	details = json_object();
	for (enum delay delay = 0; delay < DELAY_KINDS; delay++)
		json_put_time(details, delay_keys[delay], delays.ns[delay]);
	json_put_u64(details, "capped_khz", job_capped_khz(job));
	json_put_u64(details, "uncapped_khz", job_uncapped_khz(job));
	json_put_bool(details, "incomplete", job->delays.incomplete);
	json_put_time(record, "power_capped_seconds", power_capped_ns(&delays));
	json_object_set_new(record, "held_back", details);
}
