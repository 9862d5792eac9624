// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "history/usage_split.h"

#include <math.h>

/* What a job had used by some moment. */
struct progress {
	int64_t time_ms;
	double cpu_ns, joules, idle_gpu_seconds;
};

static double known(int64_t value)
{
	return (double)MAX(value, 0);
}

static struct progress progress_at(const struct usage_row *row, const int64_t *point)
{
	return (struct progress){
		row->start_ms + point[POINT_AT_MS],
		(known(point[POINT_CPU_US]) - known(point[POINT_INNER_CPU_US])) * NS_PER_US,
		known(point[POINT_ENERGY_MJ]) * 1e-3,
		(known(point[POINT_GPU_MEASURED_MS]) - known(point[POINT_GPU_BUSY_MS])) * 1e-3,
	};
}

static double growth(double now, double before)
{
	return now > before ? now - before : 0;
}

static inline void add_point(struct usage_split *split, double requested_ns_per_ms,
			     struct progress now)
{
	const struct split_point *last = &split->points[split->count - 1];
	struct split_point *point = &split->points[split->count++];
	double ms = (double)(now.time_ms - last->time_ms);
	double cpu_ns = growth(now.cpu_ns, last->totals[BY_CPU]);

	point->time_ms = now.time_ms;
	point->totals[BY_TIME] = last->totals[BY_TIME] + ms;
	point->totals[BY_CPU] = last->totals[BY_CPU] + cpu_ns;
	point->totals[BY_IDLE_CPU] =
		last->totals[BY_IDLE_CPU] + growth(requested_ns_per_ms * ms, cpu_ns);
	point->totals[BY_IDLE_GPU] =
		last->totals[BY_IDLE_GPU] + growth(now.idle_gpu_seconds, last->totals[BY_IDLE_GPU]);
	point->totals[BY_ENERGY] =
		last->totals[BY_ENERGY] + growth(now.joules, last->totals[BY_ENERGY]);
}

void usage_split_init(struct usage_split *split, const struct usage_row *row,
		      const struct series *series)
{
	const double *figures = row->figures;
	double requested = figures[FIGURE_REQUESTED_CPU] / (double)(row->end_ms - row->start_ms);

	split->count = 1;
	split->points[0] = (struct split_point){ .time_ms = row->start_ms };
	for (size_t i = 0;
	     i < series->count && series->points[i][POINT_AT_MS] < row->end_ms - row->start_ms; i++)
		add_point(split, requested, progress_at(row, series->points[i]));
	add_point(split, requested,
		  (struct progress){ row->end_ms,
				     fmax(figures[FIGURE_CPU], figures[FIGURE_UNSPLIT_CPU]),
				     figures[FIGURE_ENERGY], figures[FIGURE_IDLE_GPU] });
}

static void shares_until(const struct usage_split *split, int64_t time_ms, double *ret)
{
	const struct split_point *last = &split->points[split->count - 1],
				 *point = &split->points[1];
	double part;

	while (point < last && point->time_ms < time_ms)
		point++;
	part = (double)(time_ms - point[-1].time_ms) / (double)(point->time_ms - point[-1].time_ms);
	for (enum usage_curve curve = 0; curve < USAGE_CURVES; curve++) {
		enum usage_curve by = last->totals[curve] > 0 ? curve : BY_TIME;

		ret[curve] =
			(point[-1].totals[by] + part * (point->totals[by] - point[-1].totals[by])) /
			last->totals[by];
	}
}

void usage_split_figures(const struct usage_split *split, const struct usage_row *row,
			 int64_t from_ms, int64_t to_ms, double *ret)
{
	double from[USAGE_CURVES], to[USAGE_CURVES];

	shares_until(split, from_ms, from);
	shares_until(split, to_ms, to);
	for (enum usage_figure i = 0; i < FIGURE_COUNT; i++)
		ret[i] = row->figures[i] *
			growth(to[figure_kinds[i].curve], from[figure_kinds[i].curve]);
}
