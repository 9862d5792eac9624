// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/step_response.h"

#include <math.h>

/* A move is this many times the two levels' mean deviation, and this part of the first level. */
#define LEAST_DEVIATIONS 3
#define LEAST_PART 0.02
#define ARRIVED_PART 0.9
/* From this many, the highest and lowest are left out: a stalled reader makes such a pair. */
#define LEAST_TO_TRIM 4

struct level {
	double mean, deviation;
};

/* Over the window that ends at `end`. Where that has no reading, the last since `start` counts. */
static struct level level_at(const struct readings *readings, double start, double end,
			     double window)
{
	double sum = 0, squares = 0, count = 0, least = INFINITY, most = -INFINITY, mean, deviation;

	for (size_t i = readings->count; i-- > 0;) {
		const struct reading *reading = &readings->list[i];

		if (reading->seconds > end)
			continue;
		if (reading->seconds <= start || (count > 0 && reading->seconds <= end - window))
			break;
		sum += reading->value;
		squares += reading->value * reading->value;
		least = fmin(least, reading->value);
		most = fmax(most, reading->value);
		count++;
	}
	if (count == 0)
		return (struct level){ NAN, NAN };
	mean = sum / count;
	deviation = sqrt(fmax(squares / count - mean * mean, 0));
	if (count >= LEAST_TO_TRIM)
		mean = (sum - least - most) / (count - 2);
	return (struct level){ mean, deviation };
}

static double arrival(const struct readings *readings, double step_seconds, double before,
		      double change)
{
	for (size_t i = 0; i < readings->count; i++)
		if (readings->list[i].seconds > step_seconds &&
		    (readings->list[i].value - before) / change >= ARRIVED_PART)
			return readings->list[i].seconds - step_seconds;
	return NAN;
}

struct step_response step_response(const struct readings *readings, struct step_times times)
{
	double window = times.window_seconds;
	struct level before = level_at(readings, times.before_seconds, times.step_seconds, window);
	struct level after = level_at(readings, times.step_seconds, times.end_seconds, window);
	struct level lately =
		level_at(readings, times.step_seconds, times.end_seconds - window, window);
	struct step_response response = { before.mean, after.mean, .seconds = NAN };
	double change = after.mean - before.mean;

	if (!(fabs(change) > fmax(LEAST_DEVIATIONS * (before.deviation + after.deviation) / 2,
				  LEAST_PART * before.mean)))
		return response;
	response.direction = change > 0 ? 1 : -1;
	response.seconds = arrival(readings, times.step_seconds, before.mean, change);
	response.steady = fabs(after.mean - lately.mean) <= (1 - ARRIVED_PART) * fabs(change);
	return response;
}
