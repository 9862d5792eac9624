// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "history/series.h"

#include <math.h>

#define FORMAT_VERSION 1
#define FIRST_OPTIONAL_VALUE POINT_GPU_BUSY_MS
#define WIDTH_SHIFT_LIMIT 62
#define ROUNDING_MS 2 /* by which two accounts of one moment may differ */
#define VALUE_LIMIT (INT64_MAX / 2048) /* so that no sum or change of unit overflows */

/* Values that most jobs lack. They follow the rest, where a release that does not know them never
 * looks. */
static const struct part {
	uint8_t tag;
	int first, end;
} parts[] = {
	{ 1, POINT_GPU_BUSY_MS, POINT_GPU_KIB + 1 },
	{ 2, POINT_INNER_CPU_US, POINT_INNER_CPU_US + 1 },
}, *const gpu_part = &parts[0];

static void merge(int64_t *into, const int64_t *later)
{
	for (int i = 0; i < POINT_VALUES; i++)
		into[i] = MAX(into[i], later[i]); /* totals only grow */
	into[POINT_ENERGY_MJ] = later[POINT_ENERGY_MJ]; /* which may have yet to come */
}

static void append(struct series *series, const int64_t *point)
{
	int64_t *last = series->count ? series->points[series->count - 1] : NULL;

	/* "Not later" also takes in a clock that was set back. */
	if (last &&
	    point[POINT_AT_MS] >> series->width_shift <= last[POINT_AT_MS] >> series->width_shift)
		merge(last, point);
	else
		memmove(series->points[series->count++], point, sizeof(series->points[0]));
}

static void halve_resolution(struct series *series)
{
	size_t count = series->count;

	series->width_shift++;
	series->count = 0;
	for (size_t i = 0; i < count; i++)
		append(series, series->points[i]);
}

static int64_t scaled(int64_t value, int64_t unit)
{
	return value < 0 ? SERIES_UNKNOWN : MIN(value / unit, VALUE_LIMIT);
}

/* A peak that has risen was reached since the last sample, however briefly. */
static int64_t level_kib(const struct series *series, const struct sample *sample, enum level level)
{
	int64_t now = scaled(sample->bytes[level], KIB), highest = SERIES_UNKNOWN;
	int64_t peak = scaled(sample->peak_bytes[level], KIB);

	for (size_t i = 0; i < series->count && highest < peak; i++)
		highest = MAX(highest, series->points[i][POINT_LEVELS_KIB + level]);
	return peak > highest ? MAX(peak, now) : now;
}

static void make_point(const struct series *series, const struct sample *sample, int64_t *ret)
{
	ret[POINT_AT_MS] = CLAMP(sample->at_ms, 1, VALUE_LIMIT);
	ret[POINT_CPU_US] = scaled(sample->cpu_ns, NS_PER_US);
	ret[POINT_ENERGY_MJ] = SERIES_UNKNOWN;
	for (enum level level = 0; level < LEVEL_COUNT; level++)
		ret[POINT_LEVELS_KIB + level] = level_kib(series, sample, level);
	for (int value = FIRST_OPTIONAL_VALUE; value < POINT_VALUES; value++)
		ret[value] = SERIES_UNKNOWN;
}

static int64_t energy_between(const int64_t *point, struct charge from, struct charge to)
{
	double share = 1;

	if (point[POINT_AT_MS] + ROUNDING_MS >= to.at_ms)
		return to.energy_mj;
	if (from.cpu_us >= 0 && to.cpu_us > from.cpu_us && point[POINT_CPU_US] >= 0)
		share = (double)(point[POINT_CPU_US] - from.cpu_us) /
			(double)(to.cpu_us - from.cpu_us);
	else if (to.at_ms > from.at_ms)
		share = (double)(point[POINT_AT_MS] - from.at_ms) / (double)(to.at_ms - from.at_ms);
	return MIN(from.energy_mj +
			   llround(CLAMP(share, 0, 1) * (double)(to.energy_mj - from.energy_mj)),
		   to.energy_mj);
}

/* Shares the energy since the last charge among the points in which it was used. */
static void add_charge(struct series *series, const struct sample *sample)
{
	const int64_t *last = series->points[series->count - 1];
	int64_t uncharged_us = scaled(sample->uncharged_cpu_ns, NS_PER_US);
	const struct charge before = series->charge;
	struct charge charge = {
		last[POINT_AT_MS] - CLAMP(sample->uncharged_ms, 0, VALUE_LIMIT),
		uncharged_us < 0 ? SERIES_UNKNOWN : last[POINT_CPU_US] - uncharged_us,
		MAX(scaled(sample->energy_mj, 1), before.energy_mj),
	};

	if (sample->energy_mj < 0 ||
	    (sample->uncharged_ms > 0 && charge.at_ms <= before.at_ms + ROUNDING_MS))
		return;
	for (size_t i = series->count; i-- > 0 && series->points[i][POINT_ENERGY_MJ] < 0;)
		if (series->points[i][POINT_AT_MS] <= charge.at_ms + ROUNDING_MS)
			series->points[i][POINT_ENERGY_MJ] =
				energy_between(series->points[i], before, charge);
	series->charge = charge;
}

void series_add(struct series *series, const struct sample *sample)
{
	int64_t point[POINT_VALUES];

	make_point(series, sample, point);
	append(series, point);
	add_charge(series, sample);
	while (series->count > SERIES_POINTS_LIMIT)
		halve_resolution(series);
}

void series_add_gpus(struct series *series, const struct gpu_sample *sample)
{
	int64_t *last;

	if (!series->count)
		return;
	last = series->points[series->count - 1];
	last[POINT_GPU_BUSY_MS] = MAX(last[POINT_GPU_BUSY_MS], scaled(sample->busy_ms, 1));
	last[POINT_GPU_MEASURED_MS] =
		MAX(last[POINT_GPU_MEASURED_MS], scaled(sample->measured_ms, 1));
	last[POINT_GPU_KIB] = MAX(last[POINT_GPU_KIB], scaled(sample->memory_bytes, KIB));
}

void series_add_inner_cpu(struct series *series, int64_t cpu_ns)
{
	int64_t *last;

	if (!series->count || cpu_ns <= 0)
		return;
	last = series->points[series->count - 1];
	last[POINT_INNER_CPU_US] = MAX(last[POINT_INNER_CPU_US], scaled(cpu_ns, NS_PER_US));
}

static bool has_part(const struct series *series, const struct part *part)
{
	for (size_t i = 0; i < series->count; i++)
		for (int value = part->first; value < part->end; value++)
			if (series->points[i][value] != SERIES_UNKNOWN)
				return true;
	return false;
}

static int64_t thousandths(double value)
{
	return value >= 0 && value < VALUE_LIMIT ? llround(value * 1000) : SERIES_UNKNOWN;
}

/* Over a moment, the scheduler's tick would swamp the CPU load. */
static void absorb_short_end(struct series *series)
{
	int64_t(*last)[POINT_VALUES] = &series->points[series->count - 1];
	int64_t before_ms = series->count > 2 ? last[-2][POINT_AT_MS] : 0;

	if (4 * (last[0][POINT_AT_MS] - last[-1][POINT_AT_MS]) <
	    last[-1][POINT_AT_MS] - before_ms) {
		merge(last[-1], last[0]);
		series->count--;
	}
}

void series_finish(struct series *series, const json_t *record, double now_seconds)
{
	static const char *const keys[LEVEL_COUNT][2] = { { "anon_bytes", "anon_peak_bytes" },
							  { "memory_bytes", "memory_peak_bytes" },
							  { "swap_bytes", "swap_peak_bytes" } };
	double end = json_get_real(record, "end_time");
	struct sample sample = {
		.at_ms = thousandths((isnan(end) ? now_seconds : end) -
				     json_get_real(record, "start_time")),
		.cpu_ns = (int64_t)json_get_u64(record, "cpu_ns"),
		/* A running job's record does not say how far its energy reaches. */
		.energy_mj = isnan(end) ? SERIES_UNKNOWN :
					  thousandths(json_get_real(record, "energy_joules")),
		.uncharged_cpu_ns = series->charge.cpu_us < 0 ? SERIES_UNKNOWN : 0,
	};

	if (isnan(json_get_real(record, "start_time")))
		return;
	for (enum level level = 0; level < LEVEL_COUNT; level++) {
		sample.bytes[level] = (int64_t)json_get_u64(record, keys[level][0]);
		sample.peak_bytes[level] = (int64_t)json_get_u64(record, keys[level][1]);
		/* A finished job holds nothing, which says nothing of its last moments. */
		if (!isnan(end) && series->count)
			sample.bytes[level] =
				series->points[series->count - 1][POINT_LEVELS_KIB + level] *
				(int64_t)KIB;
	}
	series_add(series, &sample);
	series_add_inner_cpu(series,
			     (int64_t)subtract_or_zero(json_get_u64(record, "cpu_ns"),
						       json_get_u64(record, "own_cpu_ns")));
	if (series->count > 1)
		absorb_short_end(series);
}

static int64_t value_before(const struct series *series, size_t index, int value)
{
	return index ? series->points[index - 1][value] : 0;
}

static uint8_t *put_values(const struct series *series, int first, int end, uint8_t *out)
{
	for (size_t i = 0; i < series->count; i++) {
		for (int value = first; value < end; value++) {
			int64_t change = series->points[i][value] - value_before(series, i, value);
			uint64_t bits = change < 0 ? -2 * change - 1 : 2 * change;

			for (; bits >= 0x80; bits >>= 7)
				*out++ = bits | 0x80;
			*out++ = bits;
		}
	}
	return out;
}

size_t series_encode(const struct series *series, uint8_t *ret)
{
	uint8_t *out = ret;

	*out++ = FORMAT_VERSION;
	*out++ = series->width_shift;
	*out++ = series->count;
	out = put_values(series, 0, FIRST_OPTIONAL_VALUE, out);
	for (const struct part *part = parts; part < parts + ARRAY_SIZE(parts); part++) {
		if (!has_part(series, part))
			continue;
		*out++ = part->tag;
		out = put_values(series, part->first, part->end, out);
	}
	return out - ret;
}

static bool take_change(const uint8_t **data, const uint8_t *end, int64_t *ret)
{
	uint64_t bits = 0;

	for (unsigned shift = 0; *data < end && shift < 56; shift += 7) {
		uint8_t byte = *(*data)++;

		bits |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80) {
			*ret = bits & 1 ? -(int64_t)(bits / 2) - 1 : (int64_t)(bits / 2);
			return true;
		}
	}
	return false;
}

static bool take_values(const uint8_t **data, const uint8_t *data_end, size_t count, int first,
			int end, struct series *ret)
{
	for (size_t i = 0; i < count; i++) {
		for (int value = first; value < end; value++) {
			int64_t *slot = &ret->points[i][value], change;

			if (!take_change(data, data_end, &change))
				return false;
			*slot = value_before(ret, i, value) + change;
			if (*slot < SERIES_UNKNOWN || *slot > VALUE_LIMIT ||
			    (value == POINT_AT_MS && change <= 0))
				return false;
		}
	}
	return true;
}

int series_decode(const uint8_t *data, size_t size, struct series *ret)
{
	const uint8_t *next, *end;

	ret->count = ret->width_shift = 0;
	ret->charge = (struct charge){};
	if (size < 3 || data[0] != FORMAT_VERSION || data[1] > WIDTH_SHIFT_LIMIT ||
	    data[2] > SERIES_POINTS_LIMIT)
		return -EBADMSG;
	next = data + 3;
	end = data + size;
	if (!take_values(&next, end, data[2], 0, FIRST_OPTIONAL_VALUE, ret))
		return -EBADMSG;
	for (size_t i = 0; i < data[2]; i++)
		for (int value = FIRST_OPTIONAL_VALUE; value < POINT_VALUES; value++)
			ret->points[i][value] = SERIES_UNKNOWN;
	for (const struct part *part = parts; part < parts + ARRAY_SIZE(parts); part++) {
		if (next == end || *next != part->tag)
			continue;
		next++;
		if (!take_values(&next, end, data[2], part->first, part->end, ret))
			return -EBADMSG;
	}
	ret->width_shift = data[1];
	ret->count = data[2];
	for (size_t i = 0; i < ret->count; i++)
		if (ret->points[i][POINT_ENERGY_MJ] >= 0)
			ret->charge = (struct charge){ ret->points[i][POINT_AT_MS],
						       ret->points[i][POINT_CPU_US],
						       ret->points[i][POINT_ENERGY_MJ] };
	return 0;
}

/* Of a total, per millisecond. */
static double rate(const struct series *series, size_t index, int value)
{
	int64_t total = series->points[index][value];
	int64_t before = MAX(value_before(series, index, value), 0);
	int64_t ms = series->points[index][POINT_AT_MS] - value_before(series, index, POINT_AT_MS);

	return total < 0 ? NAN : (double)MAX(total - before, 0) / (double)ms;
}

/* Over the time that was measured, so that a late reading or a gap does not pass for idleness. */
static void put_gpus(const struct series *series, json_t *list)
{
	int64_t busy_ms = 0, measured_ms = 0;

	for (size_t i = 0; i < series->count; i++) {
		const int64_t *point = series->points[i];
		json_t *entry = json_array_get(list, i);
		double share = NAN;

		if (point[POINT_GPU_MEASURED_MS] > measured_ms) {
			share = CLAMP((double)(point[POINT_GPU_BUSY_MS] - busy_ms) /
					      (double)(point[POINT_GPU_MEASURED_MS] - measured_ms),
				      0, 1);
			busy_ms = point[POINT_GPU_BUSY_MS];
			measured_ms = point[POINT_GPU_MEASURED_MS];
		}
		json_put_real(entry, "gpu_utilization", share);
		json_put_u64(entry, "gpu_memory_bytes",
			     point[POINT_GPU_KIB] < 0 ? NO_VALUE : point[POINT_GPU_KIB] * KIB);
	}
}

json_t *series_to_json(const struct series *series)
{
	static const char *const keys[LEVEL_COUNT] = { "anon_bytes", "memory_bytes", "swap_bytes" };
	json_t *list = json_array();

	for (size_t i = 0; i < series->count; i++) {
		const int64_t *point = series->points[i];
		json_t *entry = json_object();

		json_put_real(entry, "seconds", (double)point[POINT_AT_MS] / 1000);
		json_put_real(entry, "cpu_load", rate(series, i, POINT_CPU_US) / 1000);
		json_put_real(entry, "watts", rate(series, i, POINT_ENERGY_MJ));
		for (enum level level = 0; level < LEVEL_COUNT; level++) {
			int64_t kib = point[POINT_LEVELS_KIB + level];

			json_put_u64(entry, keys[level], kib < 0 ? NO_VALUE : kib * KIB);
		}
		json_array_append_new(list, entry);
	}
	if (has_part(series, gpu_part))
		put_gpus(series, list);
	return list;
}
