/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * What it means that a meter repeats a value. A steady node and a coarse meter do so, and so does
 * one that has died. The difference is whether the node has moved meanwhile.
 */

#include "policy/power/snapshot.h"

#define METER_RUNS_KEPT 6
#define METER_WITNESSES_KEPT 3 /* readings by which a value may trail the node */

/* What shows, without the meter, that the node's draw has moved. */
struct meter_witness {
	double work; /* busy CPUs, weighted by speed; 1 is all of them at their fastest */
	double clock; /* the same, busy or not */
	double watts; /* by a meter of some part of the node; NAN: none */
	bool knows_speeds; /* or else every CPU counts as at its fastest */
};

struct meter_repeats {
	struct meter_run { /* readings of one value */
		double watts, seconds;
		unsigned readings;
		double jump; /* from the last value, over the lower, if the node seemed at rest */
		struct meter_witness first; /* the node as the value appeared */
		struct meter_witness before[METER_WITNESSES_KEPT], after; /* and around then */
		struct meter_witness anchor; /* the node as it drew that value */
		bool anchored;
		bool stirred, moved; /* it is away from there: at all, and too far for any meter */
		double stirred_seconds, moved_seconds;
	} run;
	struct meter_witness last, recent[METER_WITNESSES_KEPT]; /* the latest first */
	unsigned changes;
	uint64_t resolution_mw; /* divides every reading */
	double least_watts;
	double lengths[METER_RUNS_KEPT]; /* of the last whole runs, in seconds */
	double waits[METER_RUNS_KEPT]; /* for which the last large moves went unanswered */
	unsigned wait_count;

	/* Some meters ignore load, and most ignore the clocks of idle CPUs. */
	bool follows_work;
	unsigned clock_answers; /* on end */
	unsigned calm_readings, restless_readings;
	struct meter_witness calm; /* where the node last rested, with this meter's own watts */
};

/* Its `watts` is NAN. */
struct meter_witness meter_witness_of(const struct power_snapshot *snapshot, bool knows_speeds);

/* All zeros has seen nothing. */
void meter_repeats_observe(struct meter_repeats *repeats, double watts, double seconds,
			   struct meter_witness now);

/* For how long it has been seen to hold each reading, though the node had moved. */
double meter_repeats_period(const struct meter_repeats *repeats);

/* Whether the latest reading may be from before the node's last move, if it can be that late. */
bool meter_repeats_is_behind(const struct meter_repeats *repeats, double limit_seconds);
