/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * Learns what a node draws at any load and frequency. Watts are a weighted sum of a few terms, and
 * a Kalman filter follows the weights. It starts from the node's layout entry, or from a typical
 * server scaled to the first reading. A meter may answer late, or with a mean, so one filter runs
 * for each such timing, and each is believed as far as it foretells the readings. See
 * docs/reference/power.md.
 */

#include "policy/power/curve.h"

#define METER_LAG_LIMIT 2 /* intervals */
#define METER_WINDOW_LIMIT 6 /* intervals that a reading may be the mean of */
#define METER_HISTORY (METER_LAG_LIMIT + METER_WINDOW_LIMIT)
#define NEW_MODEL_READINGS 12 /* until then it may well have the meter's timing wrong */
#define FILTER_COUNT ((METER_LAG_LIMIT + 1) * (METER_WINDOW_LIMIT + 1))

struct power_filter {
	size_t lag,
		window; /* a reading is the mean of `window` intervals that ended `lag` before */
	const struct power_prior *priors; /* by term */
	double weights[TERM_COUNT];
	double covariance[TERM_COUNT][TERM_COUNT];
	struct power_terms last; /* behind its latest reading */
	double recent_miss; /* a fading sum, in deviations */
	double log_likelihood; /* 0 for the best of the filters */
};

struct power_estimator {
	const struct power_node *layout; /* may be NULL */
	bool layout_is_meter; /* the readings are modelled, so there is no curve to learn */
	bool meter_sees_gpus; /* or else what is foreseen of them is added to what it would read */
	bool started;
	uint64_t readings; /* since then */
	struct power_curve curve;

	struct power_terms recent[METER_HISTORY]; /* the newest first */
	double blurs[METER_HISTORY]; /* of each: the variance that unsure frequencies add */
	struct power_filter filters[FILTER_COUNT];
	double last_blur; /* the newest one's own, without what it remembers */
	size_t likeliest; /* of them */
	bool may_be_misled; /* it has learned under a governor, or from readings with much blur */
	bool foretold_a_step; /* since the last such reading */
	double last_watts;
	unsigned repeats; /* of that reading */
	double noise; /* the meter's variance, relative to its reading */
	unsigned noise_samples;
};

struct power_estimate {
	double watts;
	double deviation; /* standard */
};

/*
 * Call it once an interval, with the meter's own reading as the snapshot's watts. Nothing below is
 * valid until it has set `started`.
 */
void estimator_observe(struct power_estimator *estimator, const struct power_snapshot *snapshot);

/* The node at rest, to which estimator_add() adds each policy. */
struct power_terms estimator_rest(const struct power_estimator *estimator);
void estimator_add(const struct power_estimator *estimator, struct power_terms *terms, double cpus,
		   double busy_cpus, uint64_t khz);
void estimator_add_load(const struct power_estimator *estimator, struct power_terms *terms,
			struct power_load load);

struct power_estimate estimator_predict(const struct power_estimator *estimator,
					const struct power_terms *terms);

/* What the terms, or a difference of them, come to by the likeliest filter. */
struct power_estimate estimator_weigh(const struct power_estimator *estimator,
				      const struct power_terms *terms);

/* The same, by whichever filter gives the least or most, of those that the readings still allow. */
struct power_estimate estimator_weigh_lowest(const struct power_estimator *estimator,
					     const struct power_terms *terms);
struct power_estimate estimator_weigh_highest(const struct power_estimator *estimator,
					      const struct power_terms *terms);

/* What the latest reading was of, without the meter's noise. */
struct power_estimate estimator_metered(const struct power_estimator *estimator);

/* The GPUs' part of that, with what the power supply adds to it. */
double estimator_metered_gpu_watts(const struct power_estimator *estimator);

/* What a busy CPU draws, and an idle one, over one that rests at its slowest. Never negative. */
double estimator_busy_watts(const struct power_estimator *estimator, uint64_t khz);
double estimator_clock_watts(const struct power_estimator *estimator, uint64_t khz);

/* For admission: the layout's figure if there is one, so that `plan power` gives the same answer.
 */
double estimator_table_watts(const struct power_estimator *estimator, uint64_t khz);

/* Keeps only what the node draws now, and leaves the rest to the next readings to decide. */
void estimator_doubt(struct power_estimator *estimator);

/* Moves a little back toward the first assumption, so that no verdict stands for ever. */
void estimator_forget(struct power_estimator *estimator);
