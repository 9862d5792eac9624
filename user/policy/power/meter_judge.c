// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/power/meter_judge.h"

#define PATIENCE_SECONDS 10.0
#define PATIENCE_INTERVALS 4
#define PATIENCE_PERIODS 2.5
#define SLOW_SECONDS 1.0 /* no shorter period is slow, however short the interval */
#define LEAST_NODE_WATTS 2
#define MOST_NODE_WATTS 30000
#define BELOW 0.9 /* of what a part of the node draws */
#define REFERENCE_REST 0.05
#define MODEL_AGREEMENT 0.2

const char *meter_fault_name(enum meter_fault fault)
{
	static const char *const names[] = { NULL,	    "slow",  "doubled",
					     "implausible", "stuck", "failed" };

	return names[fault];
}

static double patience_seconds(const struct meter_judge *judge, const struct meter_evidence *now)
{
	double period_seconds = fmax(now->claimed_seconds, meter_repeats_period(&judge->repeats));

	return fmax(fmax(PATIENCE_SECONDS, PATIENCE_INTERVALS * now->interval_seconds),
		    PATIENCE_PERIODS * period_seconds);
}

static double lag_seconds(const struct meter_judge *judge, const struct meter_evidence *now)
{
	return judge->period_seconds + METER_USUAL_LAG * now->interval_seconds;
}

static void compare(struct meter_judge *judge, const struct meter_evidence *now)
{
	/* One that shows a mean for a whole period is two periods behind at the end of it. */
	double seconds = lag_seconds(judge, now) + judge->period_seconds + now->interval_seconds;
	struct meter_span span = meter_history_span(now->reference, seconds);
	bool is_model = isnan(now->witness.watts), covered = span.seconds >= 0.99 * seconds;
	bool below = !is_model && covered && now->watts < BELOW * span.least;
	struct meter_comparison comparison = {
		.watts = now->watts,
		.seconds = now->seconds,
		.reference = is_model ? now->model_watts : now->witness.watts,
		.reference_is_model = is_model,
		.reference_rests = covered && span.most - span.least < REFERENCE_REST * now->watts,
		.patience_seconds = patience_seconds(judge, now),
	};

	judge->reference_is_doubled =
		below && fabs(now->watts - now->model_watts) < MODEL_AGREEMENT * now->model_watts;
	if (judge->reference_is_doubled || judge->repeats.run.moved)
		judge->steps.behind_seconds = judge->steps.first_gain = 0;
	else
		meter_steps_observe(&judge->steps, &comparison);
	judge->below = below && !judge->reference_is_doubled;
	/* One that is stuck or slow reads too little for a while as well. */
	if (!judge->below || judge->repeats.run.moved || judge->steps.behind_seconds > 0)
		judge->below_seconds = 0;
	else
		judge->below_seconds += now->seconds;
}

static enum meter_fault fault_of(const struct meter_judge *judge, const struct meter_evidence *now)
{
	if (judge->failures >= METER_FAILURES_TO_WARN)
		return METER_FAILED;
	if (judge->absurdities >= METER_FAILURES_TO_WARN)
		return METER_IMPLAUSIBLE;
	if (judge->stuck)
		return METER_STUCK;
	if (judge->below && judge->below_seconds >= patience_seconds(judge, now))
		return METER_IMPLAUSIBLE;
	if (meter_steps_are_doubled(&judge->steps))
		return METER_DOUBLED;
	if (judge->period_seconds > fmax(METER_USUAL_LAG * now->interval_seconds, SLOW_SECONDS))
		return METER_SLOW;
	return METER_SOUND;
}

static enum meter_trust trust_of(const struct meter_judge *judge, const struct meter_evidence *now)
{
	const struct meter_run *run = &judge->repeats.run;

	if (judge->absurdities > 0 || judge->below ||
	    (run->moved && run->moved_seconds > lag_seconds(judge, now)))
		return READING_SUSPECT;
	if (meter_repeats_is_behind(&judge->repeats, patience_seconds(judge, now)) ||
	    judge->steps.behind_seconds > lag_seconds(judge, now))
		return READING_LATE;
	return READING_GOOD;
}

static void take_reading(struct meter_judge *judge, const struct meter_evidence *now)
{
	bool absurd =
		now->watts > MOST_NODE_WATTS || (now->whole_node && now->watts < LEAST_NODE_WATTS);

	judge->absurdities = absurd ? judge->absurdities + 1 : 0;
	judge->stuck &= now->watts == judge->repeats.run.watts;
	meter_repeats_observe(&judge->repeats, now->watts, now->seconds, now->witness);
	judge->period_seconds = fmax(fmax(now->claimed_seconds, judge->steps.window_seconds),
				     meter_repeats_period(&judge->repeats));
	judge->stuck |= judge->repeats.run.moved_seconds >= patience_seconds(judge, now);
	if (now->reference && !absurd)
		compare(judge, now);
	else
		judge->below = judge->reference_is_doubled = false;
}

void meter_judge_observe(struct meter_judge *judge, const struct meter_evidence *now)
{
	judge->failures = isnan(now->watts) ? MIN(judge->failures + 1, METER_FAILURES_TO_WARN) : 0;
	if (judge->failures == 0)
		take_reading(judge, now);
	judge->fault = fault_of(judge, now);
	judge->trust = trust_of(judge, now);
}

void meter_judge_resume_stuck(struct meter_judge *judge, double watts)
{
	judge->stuck = true;
	judge->repeats.run.watts = watts;
}
