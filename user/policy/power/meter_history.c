// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/power/meter_history.h"

static void merge(struct meter_span *span, const struct meter_span *other, double seconds)
{
	span->seconds += seconds;
	span->mean += (other->mean - span->mean) * seconds / span->seconds;
	span->least = fmin(span->least, other->least);
	span->most = fmax(span->most, other->most);
}

void meter_history_add(struct meter_history *history, double watts, double seconds,
		       double keep_seconds)
{
	struct meter_span *last = &history->buckets[(history->count - 1) % METER_HISTORY_BUCKETS];
	struct meter_span reading = { seconds, watts, watts, watts };

	if (history->count > 1 && last->seconds < keep_seconds / (METER_HISTORY_BUCKETS - 2))
		merge(last, &reading, seconds);
	else
		history->buckets[history->count++ % METER_HISTORY_BUCKETS] = reading;
}

struct meter_span meter_history_span(const struct meter_history *history, double seconds)
{
	size_t kept = MIN(history->count, METER_HISTORY_BUCKETS);
	struct meter_span span = { 0, kept ? 0 : NAN, NAN, NAN };

	for (size_t age = 1; age <= kept && span.seconds < seconds; age++) {
		const struct meter_span *bucket =
			&history->buckets[(history->count - age) % METER_HISTORY_BUCKETS];
		double left = seconds - span.seconds;

		merge(&span, bucket, age == kept ? left : fmin(bucket->seconds, left));
		if (age == kept)
			span.seconds = seconds - fmax(left - bucket->seconds, 0);
	}
	return span;
}
