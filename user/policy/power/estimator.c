// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/power/estimator.h"

#define TYPICAL_IDLE_SHARE 0.35 /* of a server's full power */
#define CHANGE_ERROR 0.10 /* of any change: jobs differ in what a busy CPU draws */
#define DRIFT 0.001 /* of the reading, each interval: fans, temperature */
#define FIRST_NOISE 0.012
#define LEAST_NOISE 0.002
#define NOISE_SAMPLES_LIMIT 50
#define SURPRISE 4.0 /* deviations */
#define BLUR_MEMORY 0.5 /* a governor that moved lately may also have moved and come back */
#define MISLEADING_BLUR 0.02 /* of the reading */
#define MISS_MEMORY 0.7
#define MEMORY_INTERVALS 1000.0
#define LIKELIHOOD_RANGE 30.0 /* bounded, so that a change of lag is noticed */
#define RULED_OUT (-7.0) /* a log likelihood: odds of a thousand to one against that lag */

static const struct {
	double weight;
	double deviation_with_layout, deviation_without;
} priors[TERM_COUNT] = {
	[TERM_IDLE] = { 1, 0.3, 0.7 },	      [TERM_BUSY] = { 1, 0.3, 0.7 },
	[TERM_BUSY_SLOW] = { 0, 0.08, 0.12 }, [TERM_BUSY_MIDDLE] = { 0, 0.04, 0.06 },
	[TERM_CLOCK] = { 0.05, 0.15, 0.3 },
};

static double square(double value)
{
	return value * value;
}

static double prior_variance(const struct power_estimator *estimator, size_t term)
{
	if (estimator->layout_is_meter && term != TERM_IDLE)
		return 0;
	return square(estimator->layout ? priors[term].deviation_with_layout :
					  priors[term].deviation_without);
}

static double assumed_cpu_watts(const struct power_estimator *estimator, uint64_t khz)
{
	double ratio;

	if (estimator->fastest_khz == 0)
		return estimator->cpu_watts;
	if (estimator->layout && estimator->layout->step_count > 0)
		return estimator->cores_per_cpu * power_node_core_watts(estimator->layout, khz);
	/* Switching power goes with frequency times the square of a voltage that rises with it. */
	ratio = (double)khz / (double)estimator->fastest_khz;
	return estimator->cpu_watts * (0.1 + 0.2 * ratio + 0.7 * ratio * ratio * ratio);
}

struct power_terms estimator_rest(const struct power_estimator *estimator)
{
	return (struct power_terms){ .of[TERM_IDLE] = estimator->idle_watts };
}

void estimator_add(const struct power_estimator *estimator, struct power_terms *terms, double cpus,
		   double busy_cpus, uint64_t khz)
{
	uint64_t span_khz = estimator->fastest_khz - estimator->slowest_khz;
	double scale = estimator->cpu_watts, speed;

	khz = CLAMP(khz, estimator->slowest_khz, estimator->fastest_khz);
	terms->of[TERM_BUSY] += busy_cpus * assumed_cpu_watts(estimator, khz);
	if (span_khz == 0)
		return;
	speed = (double)(khz - estimator->slowest_khz) / (double)span_khz;
	terms->of[TERM_BUSY_SLOW] += busy_cpus * scale * (1 - speed);
	terms->of[TERM_BUSY_MIDDLE] += busy_cpus * scale * 4 * speed * (1 - speed);
	terms->of[TERM_CLOCK] += cpus * scale * speed * (1 + speed) / 2;
}

static struct power_terms terms_of(const struct power_estimator *estimator,
				   const struct power_snapshot *snapshot)
{
	struct power_terms terms = estimator_rest(estimator);

	for (size_t i = 0; i < snapshot->policy_count; i++) {
		const struct power_policy *policy = &snapshot->policies[i];

		estimator_add(estimator, &terms, policy->cpus, policy->busy_cpus, policy->khz);
	}
	return terms;
}

static double dot(const double *weights, const struct power_terms *terms)
{
	double sum = 0;

	for (size_t i = 0; i < TERM_COUNT; i++)
		sum += weights[i] * terms->of[i];
	return sum;
}

static double variance_at(const struct power_filter *filter, const struct power_terms *terms)
{
	double sum = 0;

	for (size_t i = 0; i < TERM_COUNT; i++)
		sum += terms->of[i] * dot(filter->covariance[i], terms);
	return MAX(sum, 0);
}

static double change_to(const struct power_filter *filter, const struct power_terms *terms)
{
	return dot(filter->weights, terms) - dot(filter->weights, &filter->last);
}

double estimator_assumed_watts(const struct power_terms *terms)
{
	double sum = 0;

	for (size_t i = 0; i < TERM_COUNT; i++)
		sum += priors[i].weight * terms->of[i];
	return sum;
}

static unsigned count_cpus(const struct power_snapshot *snapshot)
{
	unsigned cpus = 0;

	for (size_t i = 0; i < snapshot->policy_count; i++)
		cpus += snapshot->policies[i].cpus;
	return MAX(cpus, 1);
}

/* The CPUs of a core share what it draws; an entry that has no cores counts as one. */
static double cores_per_cpu(const struct power_node *layout, const struct power_snapshot *snapshot)
{
	return (double)MAX(layout->cores, 1) / count_cpus(snapshot);
}

double power_modelled_watts(const struct power_node *layout, const struct power_snapshot *snapshot)
{
	double watts = mw_to_watts(layout->idle_mw);
	double cores = cores_per_cpu(layout, snapshot);

	for (size_t i = 0; i < snapshot->policy_count; i++) {
		const struct power_policy *policy = &snapshot->policies[i];

		watts += policy->busy_cpus * cores *
			power_node_core_watts(layout, policy->step_count ? policy->khz : NO_VALUE);
	}
	return watts;
}

static void find_frequency_span(struct power_estimator *estimator,
				const struct power_snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->policy_count; i++) {
		const struct power_policy *policy = &snapshot->policies[i];

		if (policy->step_count == 0)
			continue;
		estimator->slowest_khz =
			MIN(estimator->slowest_khz ?: NO_VALUE, policy->table_khz[0]);
		estimator->fastest_khz =
			MAX(estimator->fastest_khz, policy->table_khz[policy->step_count - 1]);
	}
}

static void assume_scale(struct power_estimator *estimator, const struct power_snapshot *snapshot)
{
	const struct power_node *layout = estimator->layout;
	unsigned cpus = count_cpus(snapshot);
	struct power_terms terms;
	double scale;

	if (layout) {
		estimator->idle_watts = MAX(mw_to_watts(layout->idle_mw), 1);
		estimator->cores_per_cpu = cores_per_cpu(layout, snapshot);
		estimator->cpu_watts =
			estimator->cores_per_cpu * power_node_core_watts(layout, NO_VALUE);
		return;
	}
	estimator->idle_watts = TYPICAL_IDLE_SHARE;
	estimator->cpu_watts = (1 - TYPICAL_IDLE_SHARE) / cpus;
	terms = terms_of(estimator, snapshot);
	scale = MAX(snapshot->watts, 1) / estimator_assumed_watts(&terms);
	estimator->idle_watts *= scale;
	estimator->cpu_watts *= scale;
}

static void start(struct power_estimator *estimator, const struct power_snapshot *snapshot)
{
	find_frequency_span(estimator, snapshot);
	assume_scale(estimator, snapshot);
	for (size_t lag = 0; lag <= METER_LAG_LIMIT; lag++) {
		struct power_filter *filter = &estimator->filters[lag];

		filter->last = estimator->recent[lag] = terms_of(estimator, snapshot);
		for (size_t i = 0; i < TERM_COUNT; i++) {
			filter->weights[i] = priors[i].weight;
			filter->covariance[i][i] = prior_variance(estimator, i);
		}
		if (estimator->layout_is_meter)
			filter->weights[TERM_CLOCK] = 0;
	}
	estimator->noise = square(FIRST_NOISE);
	estimator->noise_samples = 2;
	estimator->last_watts = NAN;
	estimator->started = true;
}

/* Grows less sure of each slope, but not of the watts at the present load and frequency. */
static void loosen_slopes(const struct power_estimator *estimator, struct power_filter *filter,
			  double share)
{
	double(*covariance)[TERM_COUNT] = filter->covariance;

	for (size_t i = TERM_IDLE + 1; i < TERM_COUNT; i++) {
		double room = MAX(prior_variance(estimator, i) - covariance[i][i], 0);
		double added = room * share;
		double offset = -filter->last.of[i] / estimator->idle_watts;

		covariance[i][i] += added;
		covariance[i][TERM_IDLE] += added * offset;
		covariance[TERM_IDLE][i] += added * offset;
		covariance[TERM_IDLE][TERM_IDLE] += added * square(offset);
	}
}

static void correct(struct power_filter *filter, const struct power_terms *terms, double miss,
		    double variance)
{
	double gain[TERM_COUNT];

	for (size_t i = 0; i < TERM_COUNT; i++)
		gain[i] = dot(filter->covariance[i], terms) / variance;
	for (size_t i = 0; i < TERM_COUNT; i++) {
		filter->weights[i] += gain[i] * miss;
		for (size_t j = 0; j < TERM_COUNT; j++)
			filter->covariance[i][j] -= gain[i] * gain[j] * variance;
	}
	filter->last = *terms;
}

/* Misread frequencies can suggest that a clock saves watts. Takes the likeliest weights that do
 * not. */
static void keep_clock_positive(struct power_filter *filter)
{
	const double *covariance = filter->covariance[TERM_CLOCK];
	double weight = filter->weights[TERM_CLOCK];

	for (size_t i = 0; weight < 0 && i < TERM_COUNT; i++)
		filter->weights[i] -= weight * covariance[i] / covariance[TERM_CLOCK];
}

static void update(struct power_estimator *estimator, size_t lag, double watts)
{
	struct power_filter *filter = &estimator->filters[lag];
	const struct power_terms *terms = &estimator->recent[lag];
	double *idle_variance = &filter->covariance[TERM_IDLE][TERM_IDLE];
	double change = change_to(filter, terms), miss = watts - dot(filter->weights, terms);
	double level = MAX(watts, 1), variance;
	double noise = estimator->noise * square(level) + estimator->blurs[lag];

	loosen_slopes(estimator, filter, 1 / MEMORY_INTERVALS);
	*idle_variance += (square(CHANGE_ERROR * change) + square(DRIFT * level)) /
		square(estimator->idle_watts);
	variance = variance_at(filter, terms) + noise;
	filter->log_likelihood -=
		(MIN(square(miss) / variance, square(SURPRISE)) + log(variance)) / 2;
	filter->recent_miss = MISS_MEMORY * filter->recent_miss + miss / sqrt(variance);
	/*
	 * A step that the CPUs do not explain, such as a GPU's, is taken in at once; a small one as
	 * soon as the misses keep falling on one side.
	 */
	if (fabs(filter->recent_miss) > SURPRISE && fabs(change) < fabs(miss) / 4) {
		/* If load or frequency did move that much, it is the slopes that were learned
		 * wrong. */
		if (fabs(estimator_assumed_watts(terms) - estimator_assumed_watts(&filter->last)) >
		    fabs(miss) / 4) {
			loosen_slopes(estimator, filter, 1);
			variance = variance_at(filter, terms) + noise;
		} else {
			*idle_variance += square(miss / estimator->idle_watts);
			variance += square(miss);
		}
		filter->recent_miss = 0;
	}
	correct(filter, terms, miss, variance);
	if (estimator->blurs[lag] > square(LEAST_NOISE * level))
		keep_clock_positive(filter);
}

/* Two readings of an unchanged node differ only by the meter's noise. */
static void learn_noise(struct power_estimator *estimator, double watts)
{
	double change =
		change_to(&estimator->filters[estimator->lag], &estimator->recent[estimator->lag]);
	double sample = square((watts - estimator->last_watts - change) / MAX(watts, 1)) / 2;

	if (!isnan(sample) && fabs(change) < 0.01 * watts) {
		estimator->noise_samples = MIN(estimator->noise_samples + 1, NOISE_SAMPLES_LIMIT);
		estimator->noise += (MIN(sample, 6 * estimator->noise) - estimator->noise) /
			(estimator->noise_samples + 1);
		estimator->noise = MAX(estimator->noise, square(LEAST_NOISE));
	}
	estimator->last_watts = watts;
}

static void choose_lag(struct power_estimator *estimator)
{
	struct power_filter *filters = estimator->filters;
	double best;

	for (size_t lag = 0; lag <= METER_LAG_LIMIT; lag++)
		if (filters[lag].log_likelihood > filters[estimator->lag].log_likelihood)
			estimator->lag = lag;
	best = filters[estimator->lag].log_likelihood;
	for (size_t lag = 0; lag <= METER_LAG_LIMIT; lag++)
		filters[lag].log_likelihood =
			MAX(filters[lag].log_likelihood - best, -LIKELIHOOD_RANGE);
}

/*
 * A frequency is read at one instant. If a governor has moved it since the last, nothing says which
 * of the two the meter saw, and a filter that trusted either would be sure of a wrong slope.
 */
static double blur_of(const struct power_estimator *estimator,
		      const struct power_snapshot *snapshot)
{
	double together = 0, apart = 0;

	for (size_t i = 0; i < snapshot->policy_count; i++) {
		const struct power_policy *policy = &snapshot->policies[i];
		struct power_terms moved = { 0 };
		struct power_estimate effect;

		if (policy->last_khz == 0 || policy->last_khz == policy->khz ||
		    (policy->steered && power_policy_is_flat_out(policy)))
			continue;
		estimator_add(estimator, &moved, policy->cpus, policy->busy_cpus, policy->khz);
		estimator_add(estimator, &moved, -(double)policy->cpus, -policy->busy_cpus,
			      policy->last_khz);
		effect = estimator_weigh(estimator, &moved);
		together += effect.watts;
		apart += square(effect.watts) + square(effect.deviation);
	}
	return estimator->layout_is_meter ? 0 : MAX(square(together), apart);
}

void estimator_observe(struct power_estimator *estimator, const struct power_snapshot *snapshot)
{
	if (!estimator->started && (estimator->layout || !isnan(snapshot->watts)))
		start(estimator, snapshot);
	if (!estimator->started)
		return;
	memmove(&estimator->recent[1], &estimator->recent[0],
		METER_LAG_LIMIT * sizeof(estimator->recent[0]));
	memmove(&estimator->blurs[1], &estimator->blurs[0], METER_LAG_LIMIT * sizeof(double));
	estimator->recent[0] = terms_of(estimator, snapshot);
	estimator->blurs[0] = MAX(blur_of(estimator, snapshot), BLUR_MEMORY * estimator->blurs[1]);
	if (isnan(snapshot->watts))
		return;
	estimator->may_be_misled |= estimator->blurs[0] > square(MISLEADING_BLUR * snapshot->watts);
	learn_noise(estimator, snapshot->watts);
	for (size_t lag = 0; lag <= METER_LAG_LIMIT; lag++)
		update(estimator, lag, snapshot->watts);
	choose_lag(estimator);
}

struct power_estimate estimator_predict(const struct power_estimator *estimator,
					const struct power_terms *terms)
{
	double total = 0, watts = 0, variance = 0;

	for (size_t lag = 0; lag <= METER_LAG_LIMIT; lag++) {
		const struct power_filter *filter = &estimator->filters[lag];
		double belief = exp(filter->log_likelihood);

		total += belief;
		watts += belief * dot(filter->weights, terms);
		variance += belief *
			(variance_at(filter, terms) +
			 square(CHANGE_ERROR * change_to(filter, terms)));
	}
	return (struct power_estimate){ watts / total, sqrt(variance / total) };
}

static struct power_estimate weigh(const struct power_filter *filter,
				   const struct power_terms *terms)
{
	return (struct power_estimate){ dot(filter->weights, terms),
					sqrt(variance_at(filter, terms)) };
}

struct power_estimate estimator_weigh(const struct power_estimator *estimator,
				      const struct power_terms *terms)
{
	return weigh(&estimator->filters[estimator->lag], terms);
}

struct power_estimate estimator_weigh_highest(const struct power_estimator *estimator,
					      const struct power_terms *terms)
{
	struct power_estimate highest = estimator_weigh(estimator, terms);

	for (size_t lag = 0; lag <= METER_LAG_LIMIT; lag++) {
		const struct power_filter *filter = &estimator->filters[lag];
		struct power_estimate estimate = weigh(filter, terms);

		if (filter->log_likelihood > RULED_OUT && estimate.watts > highest.watts)
			highest = estimate;
	}
	return highest;
}

static double added_watts(const struct power_estimator *estimator, double cpus, double busy_cpus,
			  uint64_t khz)
{
	struct power_terms terms = { 0 };

	estimator_add(estimator, &terms, cpus, busy_cpus, khz);
	return MAX(dot(estimator->filters[estimator->lag].weights, &terms), 0);
}

double estimator_clock_watts(const struct power_estimator *estimator, uint64_t khz)
{
	return added_watts(estimator, 1, 0, khz);
}

double estimator_busy_watts(const struct power_estimator *estimator, uint64_t khz)
{
	return added_watts(estimator, 0, 1, khz) + estimator_clock_watts(estimator, khz);
}

double estimator_table_watts(const struct power_estimator *estimator, uint64_t khz)
{
	if (!estimator->layout)
		return estimator_busy_watts(estimator, khz);
	return assumed_cpu_watts(estimator, MIN(khz, estimator->fastest_khz));
}

void estimator_doubt(struct power_estimator *estimator)
{
	for (size_t lag = 0; lag <= METER_LAG_LIMIT; lag++)
		loosen_slopes(estimator, &estimator->filters[lag], 1);
}

void estimator_forget(struct power_estimator *estimator)
{
	for (size_t lag = 0; lag <= METER_LAG_LIMIT; lag++) {
		struct power_filter *filter = &estimator->filters[lag];

		for (size_t i = TERM_IDLE + 1; i < TERM_COUNT; i++) {
			double step = (priors[i].weight - filter->weights[i]) / MEMORY_INTERVALS;

			filter->weights[i] += step;
			filter->weights[TERM_IDLE] -=
				step * filter->last.of[i] / estimator->idle_watts;
		}
	}
}
