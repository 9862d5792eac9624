// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Which plots a report has, and their scales. */

#include "cli/history/report_parts.h"

static struct short_text format_share(double share)
{
	struct short_text result;

	snprintf(result.text, sizeof(result.text), "%.0f%%", 100 * share);
	return result;
}

static struct short_text format_bytes(double bytes)
{
	return format_size(bytes >= 0 ? (uint64_t)bytes : NO_VALUE);
}

double round_top(double value, bool binary)
{
	static const double steps[] = { 1, 1.5, 2, 3, 4, 5, 6, 8 };
	double base = binary ? 2 : 10, unit = pow(base, floor(log(value) / log(base)));

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		if (steps[i] * unit * 1.02 >= value)
			return steps[i] * unit;
	return base * unit;
}

/* Unless it is unknown throughout, or is `optional` and never above 0. */
static void add_plot(struct report *report, struct plot plot, double least_top, bool optional)
{
	double highest = NAN;
	const json_t *point;
	size_t i;

	json_array_foreach(report->series, i, point)
		for (size_t c = 0; c < CURVES_LIMIT && plot.curves[c].key; c++)
			highest = fmax(highest, json_get_real(point, plot.curves[c].key));
	if (isnan(highest) || (optional && highest == 0))
		return;
	plot.top = round_top(fmax(fmax(highest, plot.request), least_top),
			     plot.format == format_bytes);
	report->plots[report->plot_count++] = plot;
}

void report_add_plots(struct report *report, const json_t *job)
{
	const struct plot cpu = { "CPU",
				  format_cpus,
				  { { "cpu_load", "CPUs in use" } },
				  .request = number_at(job, "request.cpus") };
	const struct plot memory = { "Memory",
				     format_bytes,
				     { { "anon_bytes", "heap and shared" },
				       { "memory_bytes", "file cache and kernel" } },
				     .request = number_at(job, "request.mem_bytes") };
	const struct plot swap = {
		"Swap", format_bytes, { { "swap_bytes", "swapped out" } }, .request = NAN
	};
	const struct plot power = {
		"Power", format_watts, { { "watts", "the job's share" } }, .request = NAN
	};
	const struct plot gpu = { "GPU use",
				  format_share,
				  { { "gpu_utilization", "the mean of its GPUs" } },
				  .request = NAN };
	const struct plot gpu_memory = { "GPU memory",
					 format_bytes,
					 { { "gpu_memory_bytes", "on all its GPUs" } },
					 .request = NAN };
	size_t count = json_array_size(report->series);

	report->seconds = json_get_real(json_array_get(report->series, count - 1), "seconds");
	if (!(report->seconds > 0))
		return;
	add_plot(report, cpu, 1, false);
	add_plot(report, memory, MIB, false);
	add_plot(report, swap, MIB, true);
	add_plot(report, power, 1, true);
	add_plot(report, gpu, 1, false);
	add_plot(report, gpu_memory, MIB, true);
}
