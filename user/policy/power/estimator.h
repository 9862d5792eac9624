/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * Learns what a node draws at any load and frequency. Watts are a weighted sum of a few terms, and
 * a Kalman filter follows the weights. It starts from the node's layout entry, or from a typical
 * server scaled to the first reading. A meter may answer late, so one filter runs for each lag, and
 * the one that foretells the readings best is believed. See docs/power.md.
 */

#include "policy/power/model.h"
#include "policy/power/snapshot.h"

#define METER_LAG_LIMIT 2 /* intervals */

enum power_term {
	TERM_IDLE, /* the node at rest, at its slowest */
	TERM_BUSY, /* busy CPUs, along the assumed curve */
	TERM_BUSY_SLOW, /* bends that curve at its slow end */
	TERM_BUSY_MIDDLE, /* and in its middle */
	TERM_CLOCK, /* what speed costs whether a CPU is busy or not */
	TERM_COUNT,
};

/* Each in watts, before weighting. */
struct power_terms {
	double of[TERM_COUNT];
};

struct power_filter {
	double weights[TERM_COUNT];
	double covariance[TERM_COUNT][TERM_COUNT];
	struct power_terms last; /* behind its latest reading */
	double recent_miss; /* a fading sum, in deviations */
	double log_likelihood; /* 0 for the best of the filters */
};

struct power_estimator {
	const struct power_node *layout; /* may be NULL */
	bool layout_is_meter; /* the readings are modelled, so there is no curve to learn */
	bool started;
	double idle_watts, cpu_watts; /* assumed: at rest, and for a busy CPU at its fastest */
	double cores_per_cpu; /* of the layout */
	uint64_t slowest_khz, fastest_khz;

	struct power_terms recent[METER_LAG_LIMIT + 1]; /* the newest first */
	double blurs[METER_LAG_LIMIT + 1]; /* of each: the variance that unsure frequencies add */
	struct power_filter filters[METER_LAG_LIMIT + 1]; /* by lag */
	size_t lag; /* the likeliest */
	bool may_be_misled; /* it has learned from readings with much blur */
	double last_watts;
	double noise; /* the meter's variance, relative to its reading */
	unsigned noise_samples;
};

struct power_estimate {
	double watts;
	double deviation; /* standard */
};

/* Call it once an interval. Nothing below is valid until it has set `started`. */
void estimator_observe(struct power_estimator *estimator, const struct power_snapshot *snapshot);

/* The node at rest, to which estimator_add() adds each policy. */
struct power_terms estimator_rest(const struct power_estimator *estimator);
void estimator_add(const struct power_estimator *estimator, struct power_terms *terms, double cpus,
		   double busy_cpus, uint64_t khz);

struct power_estimate estimator_predict(const struct power_estimator *estimator,
					const struct power_terms *terms);

/* What the terms, or a difference of them, come to by the likeliest filter; and as first assumed.
 */
struct power_estimate estimator_weigh(const struct power_estimator *estimator,
				      const struct power_terms *terms);
double estimator_assumed_watts(const struct power_terms *terms);

/* The same, by whichever filter gives the most, of those whose lag the readings still allow. */
struct power_estimate estimator_weigh_highest(const struct power_estimator *estimator,
					      const struct power_terms *terms);

/* What a busy CPU draws, and an idle one, over one that rests at its slowest. Never negative. */
double estimator_busy_watts(const struct power_estimator *estimator, uint64_t khz);
double estimator_clock_watts(const struct power_estimator *estimator, uint64_t khz);

/* For admission: the layout's figure if there is one, so that `plan power` gives the same answer.
 */
double estimator_table_watts(const struct power_estimator *estimator, uint64_t khz);

/* Leaves the slopes to the next readings to decide. */
void estimator_doubt(struct power_estimator *estimator);

/* Moves a little back toward the first assumption, so that no verdict stands for ever. */
void estimator_forget(struct power_estimator *estimator);

/* The layout's own figure for the snapshot: what stands in for a missing meter. */
double power_modelled_watts(const struct power_node *layout, const struct power_snapshot *snapshot);
