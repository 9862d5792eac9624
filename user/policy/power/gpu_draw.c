// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/power/gpu_draw.h"

#define COUNTER_STEP_SECONDS 0.1
#define SENSOR_LAG_SECONDS 0.7 /* a mean of 1 s, itself a little old */
#define LAG_DOUBT 1.5 /* the lag may be this much longer */
#define IDLE_SECONDS 5.0
#define IDLE_UTILIZATION 0.02
#define LEAST_UTILIZATION 0.005 /* that may be shown as 0 */
#define FULL_UTILIZATION 0.95
#define STARVED 0.5
#define WAKING 0.1 /* a rise in utilization that is more than noise */
#define NOISE 0.06 /* of its draw: a larger surprise is believed at once */
#define SMOOTHING 0.4
#define FIRST_UNREST 0.01
#define UNREST_GAIN 0.2

/* Shares of its top, that it draws with nothing to do. */
#define LEAST_REST 0.05
#define TYPICAL_REST 0.12
#define MOST_REST 0.2

/* Shares of its limit, that it draws while it is busy. */
#define UNHINDERED 0.7 /* under this, even its peaks are taken to be free */
#define HINDERED 0.9 /* over this, it takes every watt that it is given */
#define KNEE 0.85 /* a limit that is cut to this holds it for sure */

#define TELLING_FALL 0.7 /* of a quota */

/*
 * The counter is true but moves in steps, and the sensor is smooth but may see only a moment. So
 * the sensor counts as far as a step of the counter could explain their difference.
 */
static double sample_watts(const struct gpu_sensors *sample)
{
	double apart = sample->shown_watts - sample->counted_watts;
	double step = MAX(sample->shown_watts, sample->counted_watts) * COUNTER_STEP_SECONDS /
		sample->seconds;

	if (isnan(apart))
		return fmax(sample->shown_watts, sample->counted_watts);
	return sample->counted_watts +
		copysign(CLAMP(2 * step - fabs(apart), 0, fabs(apart)), apart);
}

double gpu_draw_rest_watts(const struct gpu_draw *draw)
{
	return MIN(draw->rest_watts ?: TYPICAL_REST * draw->top_watts, draw->settled_watts);
}

/* While a kernel runs. A small utilization is too rough to divide by. */
static double busy_watts_over(const struct gpu_draw *draw, double rest)
{
	return MIN(rest + (draw->settled_watts - rest) / MAX(draw->utilization, IDLE_UTILIZATION),
		   MAX(draw->limit_watts, draw->settled_watts));
}

static double busy_watts(const struct gpu_draw *draw)
{
	return busy_watts_over(draw, gpu_draw_rest_watts(draw));
}

/* How much of a rise in its limit it would take. */
static double appetite(double busy_watts, double limit_watts)
{
	double share = busy_watts / limit_watts;

	return CLAMP((share - UNHINDERED) / (HINDERED - UNHINDERED), 0, MAX(share, 1));
}

static double busy_watts_under(const struct gpu_draw *draw, double limit_watts)
{
	double busy = busy_watts(draw), knee = KNEE * draw->limit_watts;
	/* Until it has been seen idle, the less it may draw then, the nearer it is to its limit. */
	double least_rest =
		MIN(draw->rest_watts ?: LEAST_REST * draw->top_watts, draw->settled_watts);

	if (limit_watts >= draw->limit_watts)
		return busy +
			appetite(busy_watts_over(draw, least_rest), draw->limit_watts) *
			(limit_watts - draw->limit_watts);
	/* One that passes its limit would pass a lower one as well. */
	if (busy > draw->limit_watts)
		return busy * limit_watts / draw->limit_watts;
	if (busy <= knee || limit_watts <= knee)
		return MIN(busy, limit_watts);
	return knee + (busy - knee) * (limit_watts - knee) / (draw->limit_watts - knee);
}

/*
 * Some jobs keep a GPU busy with next to no CPU time. So more of it is foreseen to wake one that
 * waits, but less to save nothing, until a quota has been seen to.
 */
double gpu_draw_foresee(const struct gpu_draw *draw, double limit_watts, double feed)
{
	double rest = gpu_draw_rest_watts(draw), busy, watts;

	if (isinf(draw->limit_watts) || (draw->blind && draw->utilization == 0))
		return draw->settled_watts;
	if (draw->blind)
		return limit_watts;
	if (feed == 0)
		return rest;
	if (isinf(feed))
		return limit_watts;
	busy = busy_watts_under(draw, limit_watts);
	watts = draw->settled_watts + draw->utilization * (busy - busy_watts(draw));
	if (feed <= 1)
		return draw->starves ? rest + MIN(feed * draw->plenty, 1) * (watts - rest) : watts;
	/* What a starved one draws says little of what it would. */
	if (draw->utilization < STARVED)
		busy = limit_watts;
	return watts +
		(MIN(feed * MAX(draw->utilization, LEAST_UTILIZATION), 1) -
		 MAX(draw->utilization, LEAST_UTILIZATION)) *
		MAX(busy - rest, 0);
}

/* Moves the reading toward a new limit, as far as the sensors' lag could account for. */
static double without_lag(const struct gpu_draw *draw, double utilization)
{
	double unfelt = utilization * (draw->limit_watts - draw->felt_limit_watts);
	double rest = gpu_draw_rest_watts(draw);
	double held = rest + utilization * (draw->limit_watts - rest);

	if (!isfinite(unfelt))
		return draw->watts;
	if (unfelt < 0)
		return CLAMP(held, draw->watts + unfelt, draw->watts);
	unfelt *= LAG_DOUBT *
		appetite(draw->watts, rest + utilization * (draw->felt_limit_watts - rest));
	return CLAMP(held, draw->watts, draw->watts + unfelt);
}

/* The least that its watts allow. The driver's figure may be of the interval's end alone. */
static double implied_utilization(const struct gpu_draw *draw)
{
	double rest = draw->rest_watts ?: MOST_REST * draw->top_watts;
	double most = MAX(draw->limit_watts, draw->felt_limit_watts);

	return most > rest ? MIN((draw->watts - rest) / (most - rest), 1) : 0;
}

static void go_blind(struct gpu_draw *draw, bool assume_worst)
{
	bool at_limit = isfinite(draw->limit_watts) && (assume_worst || draw->known_watts == 0);

	draw->watts = at_limit ? draw->limit_watts : MIN(draw->known_watts, draw->limit_watts);
	draw->settled_watts = draw->watts;
	draw->utilization = assume_worst;
	draw->idle = false;
}

static void follow_idleness(struct gpu_draw *draw, const struct gpu_sensors *sample, bool first)
{
	bool rests = isnan(sample->utilization) ? draw->watts < MOST_REST * draw->top_watts :
						  sample->utilization < IDLE_UTILIZATION;

	draw->idle_seconds =
		rests ? draw->idle_seconds + (first ? IDLE_SECONDS : sample->seconds) : 0;
	draw->idle = draw->idle_seconds >= IDLE_SECONDS;
	if (draw->idle)
		draw->rest_watts = draw->watts;
}

/* Each time that its job's quota has moved far, it shows whether it depends on that. */
static void follow_quota(struct gpu_draw *draw, double quota_cpus, double utilization)
{
	bool fell = quota_cpus < TELLING_FALL * draw->tried_quota_cpus;
	bool rose = TELLING_FALL * quota_cpus > draw->tried_quota_cpus;

	if (fell || isinf(quota_cpus))
		draw->starves =
			fell && utilization < (1 + TELLING_FALL) / 2 * draw->tried_utilization;
	if (fell || rose || isinf(quota_cpus)) {
		draw->tried_quota_cpus = quota_cpus;
		draw->tried_utilization = utilization;
	}
	if (draw->starves && utilization < FULL_UTILIZATION)
		draw->hunger_cpus = quota_cpus / MAX(utilization, LEAST_UTILIZATION);
	draw->plenty = draw->starves ? MAX(quota_cpus / draw->hunger_cpus, 1) : 1;
}

void gpu_draw_observe(struct gpu_draw *draw, const struct gpu_sensors *sample, bool assume_worst)
{
	double watts = sample_watts(sample), utilization = fmin(sample->utilization, 1), settled,
	       rise;
	bool first = draw->limit_watts == 0, comparable = !first && !draw->blind;
	double awaited = comparable ? gpu_draw_foresee(draw, sample->limit_watts, 1) : NAN;
	double lag = exp(-sample->seconds / SENSOR_LAG_SECONDS);
	double unfelt = MAX(lag, exp(-sample->limit_seconds / SENSOR_LAG_SECONDS));

	draw->limit_watts = sample->limit_watts;
	draw->top_watts = sample->top_watts;
	draw->felt_limit_watts = first || isinf(draw->felt_limit_watts + draw->limit_watts) ?
		draw->limit_watts :
		unfelt * draw->felt_limit_watts + (1 - unfelt) * draw->limit_watts;
	if (first)
		draw->unrest = FIRST_UNREST * FIRST_UNREST;
	draw->blind = isnan(watts);
	if (draw->blind) {
		go_blind(draw, assume_worst);
		return;
	}
	draw->watts = draw->known_watts = draw->settled_watts = watts;
	follow_idleness(draw, sample, first);
	if (!draw->idle)
		utilization = fmax(utilization, implied_utilization(draw));
	rise = comparable ? utilization - draw->utilization : 0;
	settled = without_lag(draw, utilization);
	if (fabs(settled - awaited) < NOISE * settled) {
		draw->unrest += UNREST_GAIN * (pow(1 - awaited / settled, 2) - draw->unrest);
		settled = awaited + SMOOTHING * (settled - awaited);
	}
	draw->settled_watts = settled;
	draw->utilization = utilization;
	/* The sensors have shown only the first part of a burst. */
	if (rise > WAKING && isfinite(draw->limit_watts)) {
		double more = MIN(lag * rise / (1 - lag), 1 - utilization);

		draw->settled_watts += more * (busy_watts(draw) - gpu_draw_rest_watts(draw));
		draw->utilization += more;
	}
	follow_quota(draw, sample->quota_cpus, utilization);
}
