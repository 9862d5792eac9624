/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * How far and how soon a meter follows the steps of a reference: a meter of its CPUs, or the model.
 * A GPU can make any one step look wrong, so no verdict rests on one.
 */

#include "policy/power/meter_history.h"

struct meter_point {
	double reference, watts; /* 0: none */
};

/* All zeros has seen nothing. */
struct meter_steps {
	struct meter_point rest; /* where both last rested */
	double earlier_reference; /* the level before that */
	double last_watts;
	double loss; /* watts that it adds to each of the reference's: regulators, fans, the supply
		      */
	unsigned honest_steps;
	unsigned doublings; /* on end */
	bool has_other_loads; /* it has made a step that neither honesty nor doubling explains */
	struct meter_point honest; /* before it leapt to twice that, if it did */
	double behind_seconds; /* since a step that it has hardly followed */
	unsigned advances, retreats; /* of its reading, in that time */
	double first_gain; /* how far it had followed when its time was first up; 0: not yet */
	double window_seconds; /* over which it seems to average; 0: it keeps up */
};

struct meter_comparison {
	double watts, seconds;
	double reference; /* its latest reading */
	bool reference_is_model;
	bool reference_rests; /* and has for as long as the meter takes to follow */
	double patience_seconds;
};

void meter_steps_observe(struct meter_steps *steps, const struct meter_comparison *now);
bool meter_steps_are_doubled(const struct meter_steps *steps);
