// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/power/estimator.h"

#define CHANGE_ERROR 0.10 /* of any change: jobs differ in what a busy CPU draws */
#define CLOCK_CHANGE_ERROR 0.02
#define GPU_CHANGE_ERROR 0.02
#define GPU_SKEW 0.2 /* of an interval: how far a meter and the GPUs' sensors may be apart */
#define MISTIMING 4.0
#define LEAST_HOST_SHARE 0.08 /* of a reading that includes GPUs */
#define DRIFT 0.001 /* of the reading, each interval: fans, temperature */
#define FIRST_NOISE 0.012
#define LEAST_NOISE 0.002
#define NOISE_SAMPLES_LIMIT 50
#define SURPRISE 4.0 /* deviations */
#define BLUR_MEMORY 0.5 /* a governor that moved lately may also have moved and come back */
#define MISLEADING_BLUR 0.02 /* of the reading */
#define STIRRING_CPUS 0.02 /* a governor leaves an idler policy at its slowest */
#define TELLING_STEP 0.05 /* of the reading */
#define FORETOLD_WELL 0.05 /* of the step */
#define MISS_MEMORY 0.7
#define MEMORY_INTERVALS 1000.0
#define LIKELIHOOD_RANGE 30.0 /* bounded, so that a change in the meter is noticed */
#define RARE (-3.0) /* a log likelihood: odds of twenty to one against */
#define HEAD_START 1.0 /* of the likeliest filter, when learning starts afresh */
#define RULED_OUT (-7.0) /* a log likelihood: odds of a thousand to one against */

struct power_prior {
	double weight, deviation;
};

#define GPU_PRIOR                                 \
	{                                         \
		.weight = 1.04, .deviation = 0.05 \
	}

static const struct power_prior without_layout[TERM_COUNT] = {
	[TERM_IDLE] = { 1, 0.7 },
	[TERM_BUSY] = { 1, 0.7 },
	[TERM_BUSY_SLOW] = { 0, 0.12 },
	[TERM_BUSY_MIDDLE] = { 0, 0.06 },
	[TERM_CLOCK] = { TYPICAL_CLOCK_WEIGHT, 0.3 },
	[TERM_TURBO] = { 0, 0.4 },
	[TERM_LONE] = { 0, 0.15 },
	[TERM_GPU] = GPU_PRIOR,
};

static const struct power_prior with_layout[TERM_COUNT] = {
	[TERM_IDLE] = { 1, 0.3 },
	[TERM_BUSY] = { 1, 0.3 },
	[TERM_BUSY_SLOW] = { 0, 0.08 },
	[TERM_BUSY_MIDDLE] = { 0, 0.04 },
	[TERM_CLOCK] = { TYPICAL_CLOCK_WEIGHT, 0.15 },
	[TERM_TURBO] = { 0, 0.4 },
	[TERM_LONE] = { 0, 0.15 },
	[TERM_GPU] = GPU_PRIOR,
};

/* Where idle CPUs poll, watts follow frequency alone. */
static const struct power_prior sleepless[TERM_COUNT] = {
	[TERM_IDLE] = { 1, 0.7 },  [TERM_CLOCK] = { 0.8, 0.7 }, [TERM_CLOCK_MIDDLE] = { 0, 0.02 },
	[TERM_TURBO] = { 0, 0.4 }, [TERM_GPU] = GPU_PRIOR,
};

static const struct power_prior modelled[TERM_COUNT] = {
	[TERM_IDLE] = { 1, 0.3 },
	[TERM_BUSY] = { 1, 0 },
	[TERM_GPU] = { 1, 0 },
};

static double square(double value)
{
	return value * value;
}

struct power_terms estimator_rest(const struct power_estimator *estimator)
{
	return (struct power_terms){ .of[TERM_IDLE] = estimator->curve.idle_watts };
}

void estimator_add_load(const struct power_estimator *estimator, struct power_terms *terms,
			struct power_load load)
{
	if (!estimator->layout_is_meter) {
		curve_add(&estimator->curve, estimator->layout, terms, load);
		return;
	}
	terms->of[TERM_BUSY] += load.busy_cpus * estimator_table_watts(estimator, load.khz);
}

void estimator_add(const struct power_estimator *estimator, struct power_terms *terms, double cpus,
		   double busy_cpus, uint64_t khz)
{
	estimator_add_load(estimator, terms, (struct power_load){ cpus, busy_cpus, .khz = khz });
}

static struct power_terms terms_of(const struct power_estimator *estimator,
				   const struct power_snapshot *snapshot)
{
	struct power_terms terms = estimator_rest(estimator);

	for (size_t i = 0; i < snapshot->policy_count; i++) {
		const struct power_policy *policy = &snapshot->policies[i];

		estimator_add_load(estimator, &terms, power_load_of(policy, policy->khz));
	}
	if (estimator->meter_sees_gpus)
		terms.of[TERM_GPU] = power_gpus_watts(snapshot);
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

/* How far off the change from the filter's last reading may be, however well it has learned. */
static double change_variance(const struct power_filter *filter, const struct power_terms *terms)
{
	double clock =
		filter->weights[TERM_CLOCK] * (terms->of[TERM_CLOCK] - filter->last.of[TERM_CLOCK]);
	double gpus = filter->weights[TERM_GPU] * (terms->of[TERM_GPU] - filter->last.of[TERM_GPU]);

	return square(CHANGE_ERROR * (change_to(filter, terms) - clock - gpus)) +
		square(CLOCK_CHANGE_ERROR * clock) + square(GPU_CHANGE_ERROR * gpus);
}

/* There is a filter for each lag and window, and for each lag one more, for a sleepless node. */
static void start_filter(struct power_estimator *estimator, size_t index)
{
	struct power_filter *filter = &estimator->filters[index];

	*filter = (struct power_filter){
		.lag = index % (METER_LAG_LIMIT + 1),
		.window = index / (METER_LAG_LIMIT + 1) + 1,
		.priors = estimator->layout ? with_layout : without_layout,
		.last = estimator->recent[0],
	};
	if (filter->window > 1)
		filter->log_likelihood = RARE;
	if (filter->window > METER_WINDOW_LIMIT) {
		filter->window = 1;
		filter->priors = sleepless;
	}
	if (estimator->layout_is_meter)
		filter->priors = modelled;
	for (size_t i = 0; i < TERM_COUNT; i++) {
		filter->weights[i] = filter->priors[i].weight;
		filter->covariance[i][i] = square(filter->priors[i].deviation);
	}
}

static void start_filters(struct power_estimator *estimator)
{
	for (size_t i = 0; i < FILTER_COUNT; i++)
		start_filter(estimator, i);
	estimator->likeliest = 0;
	estimator->may_be_misled = false;
}

static void start(struct power_estimator *estimator, const struct power_snapshot *snapshot)
{
	struct power_snapshot host = *snapshot;
	struct power_terms terms;

	if (estimator->meter_sees_gpus)
		host.watts =
			MAX(host.watts - power_gpus_watts(snapshot), LEAST_HOST_SHARE * host.watts);
	curve_scale(&estimator->curve, estimator->layout, &host);
	terms = terms_of(estimator, snapshot);
	for (size_t age = 0; age < METER_HISTORY; age++) {
		estimator->recent[age] = terms;
		estimator->blurs[age] = 0;
	}
	start_filters(estimator);
	estimator->noise = square(FIRST_NOISE);
	estimator->noise_samples = 2;
	estimator->last_watts = NAN;
	estimator->readings = 0;
	estimator->started = true;
}

/* What is behind the newest reading, if the meter has that timing. Returns its blur. */
static double metered_terms(const struct power_estimator *estimator,
			    const struct power_filter *filter, struct power_terms *ret)
{
	size_t lag = filter->lag, window = filter->window;
	double blur = 0;

	*ret = (struct power_terms){ 0 };
	for (size_t age = lag; age < lag + window; age++) {
		for (size_t i = 0; i < TERM_COUNT; i++)
			ret->of[i] += estimator->recent[age].of[i] / (double)window;
		blur += estimator->blurs[age] / (double)window;
	}
	return blur;
}

/* Grows less sure of each slope, but not of the watts at the present load and frequency. */
static void loosen_slopes(const struct power_estimator *estimator, struct power_filter *filter,
			  double share)
{
	double(*covariance)[TERM_COUNT] = filter->covariance;

	for (size_t i = TERM_IDLE + 1; i < TERM_COUNT; i++) {
		double room = MAX(square(filter->priors[i].deviation) - covariance[i][i], 0);
		double added = room * share;
		double offset = -filter->last.of[i] / estimator->curve.idle_watts;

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

/*
 * A late filter that is surprised by a fall which it awaits would take it for a step of something
 * else, go on awaiting it, and so offer the same watts twice. If the interval is blurred, the
 * prompt filters earn too little from it to outweigh that one.
 */
static bool fell_early(const struct power_estimator *estimator, const struct power_filter *filter,
		       const struct power_terms *metered, double miss, double variance)
{
	double awaited =
		dot(filter->weights, &estimator->recent[0]) - dot(filter->weights, metered);

	return miss < -SURPRISE * sqrt(variance) && awaited < miss / 4 &&
		estimator->blurs[0] > square(miss / 4);
}

/* The part of a miss that there would not be if the meter saw the GPUs at another recent time. */
static double mistimed_watts(const struct power_estimator *estimator,
			     const struct power_terms *metered, double miss)
{
	double least = 0, most = 0;

	for (size_t age = 0; age <= METER_LAG_LIMIT + 1; age++) {
		double watts = estimator->recent[age].of[TERM_GPU] - metered->of[TERM_GPU];

		least = MIN(least, watts);
		most = MAX(most, watts);
	}
	return CLAMP(miss, least, most);
}

static void update(struct power_estimator *estimator, size_t index, double watts)
{
	struct power_filter *filter = &estimator->filters[index];
	struct power_terms metered, *terms = &metered;
	double blur = metered_terms(estimator, filter, terms);
	double *idle_variance = &filter->covariance[TERM_IDLE][TERM_IDLE];
	double change = change_to(filter, terms), miss = watts - dot(filter->weights, terms);
	double level = MAX(watts, 1), variance;
	double noise = estimator->noise * square(level) + blur;

	loosen_slopes(estimator, filter, 1 / MEMORY_INTERVALS);
	*idle_variance +=
		(change_variance(filter, terms) * (double)filter->window + square(DRIFT * level)) /
		square(estimator->curve.idle_watts);
	variance = variance_at(filter, terms) + noise;
	filter->log_likelihood -=
		(MIN(square(miss) / variance, square(SURPRISE)) + log(variance)) / 2;
	if (fell_early(estimator, filter, terms, miss, variance))
		filter->log_likelihood += RULED_OUT;
	/* GPUs can move by more than all the CPUs draw, and must not be taken for them. */
	noise += MISTIMING * square(mistimed_watts(estimator, terms, miss));
	variance = variance_at(filter, terms) + noise;
	filter->recent_miss = MISS_MEMORY * filter->recent_miss + miss / sqrt(variance);
	/*
	 * A step that the CPUs do not explain, such as a GPU's, is taken in at once; a small one as
	 * soon as the misses keep falling on one side.
	 */
	if (fabs(filter->recent_miss) > SURPRISE && fabs(change) < fabs(miss) / 4) {
		/* If load or frequency did move that much, it is the slopes that were learned
		 * wrong. */
		if (fabs(power_assumed_watts(terms) - power_assumed_watts(&filter->last)) >
		    fabs(miss) / 4) {
			loosen_slopes(estimator, filter, 1);
			variance = variance_at(filter, terms) + noise;
		} else {
			*idle_variance += square(miss / estimator->curve.idle_watts);
			variance += square(miss);
		}
		filter->recent_miss = 0;
	}
	correct(filter, terms, miss, variance);
	if (blur > square(LEAST_NOISE * level))
		keep_clock_positive(filter);
}

/* Two readings of an unchanged node differ only by the meter's noise. */
static void learn_noise(struct power_estimator *estimator, double watts)
{
	struct power_terms terms;
	double change, sample;

	metered_terms(estimator, &estimator->filters[estimator->likeliest], &terms);
	change = change_to(&estimator->filters[estimator->likeliest], &terms);
	sample = square((watts - estimator->last_watts - change) / MAX(watts, 1)) / 2;
	if (!isnan(sample) && fabs(change) < 0.01 * watts) {
		estimator->noise_samples = MIN(estimator->noise_samples + 1, NOISE_SAMPLES_LIMIT);
		estimator->noise += (MIN(sample, 6 * estimator->noise) - estimator->noise) /
			(estimator->noise_samples + 1);
		estimator->noise = MAX(estimator->noise, square(LEAST_NOISE));
	}
	estimator->last_watts = watts;
}

static void choose_filter(struct power_estimator *estimator)
{
	struct power_filter *filters = estimator->filters;
	double best;

	for (size_t i = 0; i < FILTER_COUNT; i++)
		if (filters[i].log_likelihood > filters[estimator->likeliest].log_likelihood)
			estimator->likeliest = i;
	best = filters[estimator->likeliest].log_likelihood;
	for (size_t i = 0; i < FILTER_COUNT; i++)
		filters[i].log_likelihood =
			MAX(filters[i].log_likelihood - best, -LIKELIHOOD_RANGE);
}

/*
 * A frequency is read at one instant. If a governor has moved it since the last, nothing says which
 * of the two the meter saw, and a filter that trusted either would be sure of a wrong slope. So
 * it is when a command sets a ceiling in mid-interval, but that blurs only the one reading.
 */
static double blur_of(const struct power_estimator *estimator,
		      const struct power_snapshot *snapshot, bool with_commands)
{
	double together = 0, apart = 0;

	for (size_t i = 0; i < snapshot->policy_count; i++) {
		const struct power_policy *policy = &snapshot->policies[i];
		struct power_terms moved = { 0 };
		struct power_estimate effect;

		if (policy->last_khz == 0 || policy->last_khz == policy->khz ||
		    ((policy->steered || !with_commands) && power_policy_is_flat_out(policy)))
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

/* Whether a governor keeps a policy with at least that load under its ceiling. */
static bool is_governed(const struct power_snapshot *snapshot, double busy_cpus)
{
	for (size_t i = 0; i < snapshot->policy_count; i++)
		if (snapshot->policies[i].step_count > 0 &&
		    snapshot->policies[i].busy_cpus >= busy_cpus &&
		    !power_policy_is_flat_out(&snapshot->policies[i]))
			return true;
	return false;
}

/*
 * A governor's moves may mislead the model, even those that no two frequencies show. It is less
 * suspect once it has foretold a step well.
 */
static void judge_model(struct power_estimator *estimator, const struct power_snapshot *snapshot)
{
	const struct power_filter *filter = &estimator->filters[estimator->likeliest];
	struct power_terms terms;
	double blur = metered_terms(estimator, filter, &terms), change = change_to(filter, &terms);
	double watts = snapshot->watts, visible = square(MISLEADING_BLUR * watts);

	estimator->may_be_misled |= is_governed(snapshot, STIRRING_CPUS);
	if (estimator->last_blur > visible ||
	    (estimator->blurs[0] > visible && is_governed(snapshot, 0))) {
		estimator->may_be_misled = true;
		estimator->foretold_a_step = false;
	} else if (blur < visible && fabs(change) > TELLING_STEP * watts &&
		   fabs(watts - dot(filter->weights, &terms)) < FORETOLD_WELL * fabs(change)) {
		estimator->foretold_a_step = true;
	}
}

/* Whether the filter has learned that recent shedding saved little of what was assumed. */
static bool denies_saving(const struct power_estimator *estimator,
			  const struct power_filter *filter, double watts)
{
	const struct power_terms *now = &estimator->recent[0];

	for (size_t age = METER_LAG_LIMIT + 1; age < METER_HISTORY; age++) {
		const struct power_terms *then = &estimator->recent[age];

		if (power_assumed_watts(then) - power_assumed_watts(now) > watts / 2 &&
		    dot(filter->weights, then) - dot(filter->weights, now) < watts / 4)
			return true;
	}
	return false;
}

/*
 * A meter that stalls for longer than any filter allows teaches them that shedding saves nothing.
 * That shows when the saving comes after all, and surprises even the likeliest.
 */
static bool fell_late(const struct power_estimator *estimator, double watts)
{
	double fall = estimator->last_watts - watts;
	struct power_terms terms;
	struct power_estimate awaited;

	metered_terms(estimator, &estimator->filters[estimator->likeliest], &terms);
	awaited = estimator_weigh(estimator, &terms);
	if (estimator->repeats <= METER_LAG_LIMIT || !(fall > TELLING_STEP * watts) ||
	    awaited.watts - watts < fall / 4)
		return false;
	for (size_t i = 0; i < FILTER_COUNT; i++)
		if (estimator->filters[i].log_likelihood > RARE &&
		    denies_saving(estimator, &estimator->filters[i], fall))
			return true;
	return false;
}

void estimator_observe(struct power_estimator *estimator, const struct power_snapshot *snapshot)
{
	bool can_start = estimator->layout || !isnan(snapshot->watts);

	/* What was learned along one curve says little of a longer one. */
	if (can_start && (curve_follow_tables(&estimator->curve, snapshot) || !estimator->started))
		start(estimator, snapshot);
	if (!estimator->started)
		return;
	memmove(&estimator->recent[1], &estimator->recent[0],
		(METER_HISTORY - 1) * sizeof(estimator->recent[0]));
	memmove(&estimator->blurs[1], &estimator->blurs[0], (METER_HISTORY - 1) * sizeof(double));
	estimator->recent[0] = terms_of(estimator, snapshot);
	estimator->blurs[0] = MAX(blur_of(estimator, snapshot, true), estimator->last_blur);
	estimator->blurs[0] += square(
		GPU_SKEW * (estimator->recent[0].of[TERM_GPU] - estimator->recent[1].of[TERM_GPU]));
	estimator->blurs[0] += square(snapshot->drift_cpus * estimator->curve.cpu_watts);
	estimator->last_blur = BLUR_MEMORY * blur_of(estimator, snapshot, false);
	if (isnan(snapshot->watts))
		return;
	if (fell_late(estimator, snapshot->watts))
		start(estimator, snapshot);
	estimator->repeats = snapshot->watts == estimator->last_watts ? estimator->repeats + 1 : 0;
	estimator->readings++;
	judge_model(estimator, snapshot);
	learn_noise(estimator, snapshot->watts);
	for (size_t i = 0; i < FILTER_COUNT; i++)
		update(estimator, i, snapshot->watts);
	choose_filter(estimator);
}

/*
 * Where a clock costs little, noise often leaves its weight under 0. That is no harm to learning,
 * but a plan would count on saving watts by speeding up idle CPUs.
 */
static double foretell(const struct power_filter *filter, const struct power_terms *terms)
{
	const double *covariance = filter->covariance[TERM_CLOCK];
	double watts = dot(filter->weights, terms), weight = filter->weights[TERM_CLOCK];

	return weight < 0 ? watts - weight * dot(covariance, terms) / covariance[TERM_CLOCK] :
			    watts;
}

struct power_estimate estimator_predict(const struct power_estimator *estimator,
					const struct power_terms *terms)
{
	double total = 0, watts = 0, variance = 0;
	double unseen_watts = estimator->meter_sees_gpus ? 0 : terms->of[TERM_GPU];
	struct power_terms seen = *terms;

	seen.of[TERM_GPU] -= unseen_watts;
	for (size_t i = 0; i < FILTER_COUNT; i++) {
		const struct power_filter *filter = &estimator->filters[i];
		double belief;

		if (filter->log_likelihood < RULED_OUT)
			continue;
		belief = exp(filter->log_likelihood);
		total += belief;
		watts += belief * foretell(filter, &seen);
		variance += belief * (variance_at(filter, &seen) + change_variance(filter, &seen));
	}
	return (struct power_estimate){ watts / total + unseen_watts, sqrt(variance / total) };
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
	return weigh(&estimator->filters[estimator->likeliest], terms);
}

static struct power_estimate weigh_extreme(const struct power_estimator *estimator,
					   const struct power_terms *terms, double sign)
{
	struct power_estimate extreme = estimator_weigh(estimator, terms);

	for (size_t i = 0; i < FILTER_COUNT; i++) {
		const struct power_filter *filter = &estimator->filters[i];
		struct power_estimate estimate = weigh(filter, terms);

		if (filter->log_likelihood > RULED_OUT &&
		    sign * estimate.watts > sign * extreme.watts)
			extreme = estimate;
	}
	return extreme;
}

struct power_estimate estimator_weigh_lowest(const struct power_estimator *estimator,
					     const struct power_terms *terms)
{
	return weigh_extreme(estimator, terms, -1);
}

struct power_estimate estimator_weigh_highest(const struct power_estimator *estimator,
					      const struct power_terms *terms)
{
	return weigh_extreme(estimator, terms, 1);
}

struct power_estimate estimator_metered(const struct power_estimator *estimator)
{
	return estimator_weigh(estimator, &estimator->filters[estimator->likeliest].last);
}

double estimator_metered_gpu_watts(const struct power_estimator *estimator)
{
	const struct power_filter *filter = &estimator->filters[estimator->likeliest];

	return filter->weights[TERM_GPU] * filter->last.of[TERM_GPU];
}

static double added_watts(const struct power_estimator *estimator, double cpus, double busy_cpus,
			  uint64_t khz)
{
	struct power_terms terms = { 0 };

	estimator_add(estimator, &terms, cpus, busy_cpus, khz);
	return MAX(dot(estimator->filters[estimator->likeliest].weights, &terms), 0);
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
	if (khz == NO_VALUE)
		khz = estimator->curve.fastest_khz ?: NO_VALUE;
	return estimator->curve.cores_per_cpu * power_node_core_watts(estimator->layout, khz);
}

void estimator_doubt(struct power_estimator *estimator)
{
	const struct power_terms *terms = &estimator->recent[0];
	struct power_estimate now = estimator_predict(estimator, terms);
	size_t likeliest = estimator->likeliest;

	start_filters(estimator);
	estimator->filters[likeliest].log_likelihood = HEAD_START;
	estimator->likeliest = likeliest;
	for (size_t i = 0; i < FILTER_COUNT; i++) {
		struct power_filter *filter = &estimator->filters[i];

		correct(filter, terms, now.watts - dot(filter->weights, terms),
			variance_at(filter, terms) + square(now.deviation));
	}
}

void estimator_forget(struct power_estimator *estimator)
{
	for (size_t index = 0; index < FILTER_COUNT; index++) {
		struct power_filter *filter = &estimator->filters[index];

		/* Its one slope is what steps up are judged by, and it is sure about load anyway.
		 */
		if (filter->priors == sleepless)
			continue;
		for (size_t i = TERM_IDLE + 1; i < TERM_COUNT; i++) {
			double step =
				(filter->priors[i].weight - filter->weights[i]) / MEMORY_INTERVALS;

			filter->weights[i] += step;
			filter->weights[TERM_IDLE] -=
				step * filter->last.of[i] / estimator->curve.idle_watts;
		}
	}
}
