/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * Which of a node's meters to steer by. The primary, the widest that has ever worked, says what the
 * cap covers. Another stands in for it only with the difference between them added.
 * See docs/reference/meters.md.
 */

#include "policy/power/meter_judge.h"

/* What the primary reads over another meter. */
struct meter_difference {
	double watts, loss; /* a constant, and a share of the other's reading */
	double variance; /* 0: there is not even a guess */
	double seconds; /* since it was last measured */
	bool learned; /* from a primary that was seen to live */
};

struct judged_meter {
	/* The caller sets these once, */
	bool whole_node, is_model;
	bool is_witness; /* it never steers: the settings name another */
	bool has_worked;
	/* and these each interval. */
	double watts; /* NAN if it gave none */
	double claimed_seconds;
	double gpu_watts; /* of the GPUs that the primary sees and it does not, by their sensors */

	struct meter_judge judge;
	enum meter_fault fault; /* which outlasts the judge's by a probation */
	double sound_seconds, probation_seconds;
	double exceeds_seconds; /* for which it has read more than the whole node */
	struct meter_history history;
	struct meter_difference difference;
};

struct meter_choice {
	size_t primary, used;
	double watts; /* to report; NAN: unknown */
	double added_watts; /* the part of that which is a learned difference */
	bool covers; /* all that the primary does: or else limits only tighten */
	bool modelled; /* it is no trusted measurement */
	double steering_watts; /* to learn from; NAN: nothing */
	bool may_loosen;
	bool starts_anew; /* what was learned from earlier readings is wrong */
};

struct meter_panel {
	struct judged_meter *meters; /* the widest first, and the model last; one has worked */
	size_t count;
	bool named; /* by the settings, so it is used as long as it lives */
	bool gpus_unsure; /* so are the meters' gpu_watts; the caller sets it each interval */
	struct meter_choice choice;
};

/* Call it once an interval, with each meter's reading set. */
void meter_panel_observe(struct meter_panel *panel, struct meter_witness node, double seconds,
			 double interval_seconds);

/* A difference that an earlier agent learned. */
struct meter_difference meter_difference_known(double watts, double loss);

/* What is held against the primary's reading. */
static inline double meter_compared_watts(const struct judged_meter *meter)
{
	return meter->watts + meter->gpu_watts;
}

/* At the meter's latest reading. */
static inline double meter_difference_watts(const struct judged_meter *meter)
{
	return meter->difference.watts + meter->difference.loss * meter_compared_watts(meter);
}
