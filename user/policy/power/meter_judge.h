/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Whether one meter can be believed. See docs/reference/meters.md. */

#include "policy/power/meter_repeats.h"
#include "policy/power/meter_steps.h"

#define METER_FAILURES_TO_WARN 3
#define METER_USUAL_LAG 3 /* intervals by which a good meter may trail the node */

/* The gravest last. */
enum meter_fault {
	METER_SOUND,
	METER_SLOW,
	METER_DOUBLED,
	METER_IMPLAUSIBLE,
	METER_STUCK,
	METER_FAILED,
};

/* What the latest reading is worth, which a verdict takes longer to say. */
enum meter_trust {
	READING_GOOD,
	READING_LATE, /* true, but perhaps from before a change: nothing may be learned from it */
	READING_SUSPECT, /* a verdict is coming */
};

struct meter_evidence {
	double watts; /* NAN if it gave none */
	double seconds; /* since the last reading */
	double interval_seconds; /* at which the agent would like to steer */
	double claimed_seconds; /* over which the meter says that it averages */
	bool whole_node;
	struct meter_witness witness;
	const struct meter_history *reference; /* of witness.watts, or else the model's; or NULL */
	double model_watts; /* NAN with no layout */
};

/* All zeros has seen nothing. */
struct meter_judge {
	enum meter_fault fault;
	enum meter_trust trust;
	double period_seconds; /* that it takes to follow the node, as claimed or as seen */
	bool reference_is_doubled; /* it reads more than this one, and the model sides with this */

	unsigned failures, absurdities; /* readings on end */
	bool stuck;
	bool below; /* it reads less than the reference */
	double below_seconds;
	struct meter_repeats repeats;
	struct meter_steps steps;
};

void meter_judge_observe(struct meter_judge *judge, const struct meter_evidence *now);

/* An earlier agent found it stuck at that value. */
void meter_judge_resume_stuck(struct meter_judge *judge, double watts);

/* NULL for METER_SOUND. */
const char *meter_fault_name(enum meter_fault fault);
