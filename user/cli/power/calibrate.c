// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The agent holds each frequency and reads the meter; this process makes the load. */
#include <math.h>

#include "base/file.h"
#include "base/log.h"
#include "cli/power/stimulus.h"
#include "command/view.h"
#include "policy/power/estimator.h"
#include "policy/probe_verdicts.h"

#define POLL_US 100000
#define IDLE_LOAD_LIMIT 0.25
#define BAR_WIDTH 30

struct calibration {
	struct client client;
	json_t *node; /* the agent's first answer */
	struct cpumask cpus;
	size_t step_count; /* 0 with no cpufreq driver */
	int64_t readings; /* to average at each point */
	size_t readings_done, readings_in_all;

	double idle_watts;
	double *loaded_watts; /* by step */
};

static void calibration_free(struct calibration *calibration)
{
	client_close(&calibration->client);
	json_decref(calibration->node);
	free(calibration->loaded_watts);
}

static uint64_t step_khz(const struct calibration *calibration, size_t step)
{
	const json_t *khz = json_array_get(json_object_get(calibration->node, "table_khz"), step);

	return khz ? (uint64_t)json_integer_value(khz) : NO_VALUE;
}

/* A bar that redraws itself on a terminal, and elsewhere a line for each point. */
static void show_progress(const struct calibration *calibration, const char *point, double watts,
			  bool point_done)
{
	size_t percent = 100 * calibration->readings_done / calibration->readings_in_all;
	bool redraws = isatty(STDERR_FILENO);
	char bar[BAR_WIDTH + 1] = "";

	if (!redraws && !point_done)
		return;
	memset(bar, '.', BAR_WIDTH);
	memset(bar, '#', percent * BAR_WIDTH / 100);
	fprintf(stderr, "%s[%s] %3zu%%  %-16s %-9s%s", redraws ? "\r" : "", bar, percent, point,
		format_watts(watts).text, redraws && percent < 100 ? "" : "\n");
}

/* The readings that may still be of the point before are passed over. */
static int measure(struct calibration *calibration, size_t step, bool loaded, double *ret_watts,
		   struct error *error)
{
	uint64_t khz = step_khz(calibration, step), seen = NO_VALUE;
	AUTO_FREE char *point =
		xasprintf("%s%s%s", loaded ? "loaded" : "idle", khz == NO_VALUE ? "" : " at ",
			  khz == NO_VALUE ? "" : format_khz(khz).text);
	double watts = 0, load = 0, count = (double)calibration->readings;

	for (int64_t taken = -(METER_LAG_LIMIT + 1); taken < calibration->readings;
	     usleep(POLL_US)) {
		AUTO_JSON json_t *state = NULL;
		int r = hold_frequency(&calibration->client, khz, AGENTS_METER, &state, error);
		double reading =
			json_get_real(state, "watts") - json_get_real(state, "other_watts");
		uint64_t before = seen;

		if (r < 0)
			return r;
		seen = json_get_u64(state, "readings");
		if (before == NO_VALUE || seen == before || isnan(reading))
			continue;
		if (taken++ >= 0) {
			watts += reading / count;
			load += json_get_real(state, "busy_cpus") /
				cpumask_count(&calibration->cpus) / count;
		}
		calibration->readings_done++;
		show_progress(calibration, point, taken < calibration->readings ? reading : watts,
			      taken == calibration->readings);
	}
	if (!loaded && load > IDLE_LOAD_LIMIT)
		return error_set(error, -EBUSY,
				 "calibration needs an idle node, and this one is %.0f%% busy",
				 100 * load);
	if (loaded && load < FULL_LOAD_LEAST)
		return error_set(error, -EBUSY,
				 "the load reached only %.0f%%; run this outside any CPU quota",
				 100 * load);
	*ret_watts = watts;
	return 0;
}

static int sweep(struct calibration *calibration, struct error *error)
{
	CLEANUP(load_stop) struct load load = { 0 };
	size_t points = MAX(calibration->step_count, 1);
	int r;

	calibration->loaded_watts = xcalloc(points, sizeof(double));
	calibration->readings_in_all = (points + 1) * (METER_LAG_LIMIT + 1 + calibration->readings);
	r = measure(calibration, 0, false, &calibration->idle_watts, error) ?:
		load_start(&load, &calibration->cpus, error);
	for (size_t step = 0; r == 0 && step < points; step++)
		r = measure(calibration, step, true, &calibration->loaded_watts[step], error);
	if (r < 0 && calibration->readings_done % calibration->readings_in_all > 0 &&
	    isatty(STDERR_FILENO))
		fputc('\n', stderr);
	return r;
}

static void write_entry(FILE *out, const struct calibration *calibration)
{
	const char *name = field_text(calibration->node, "node");
	unsigned cpus = cpumask_count(&calibration->cpus);
	double idle = calibration->idle_watts, most = idle;
	AUTO_FREE char *cores = xasprintf("%s-core[0-%u]", name, cpus - 1);

	for (size_t step = 0; step < MAX(calibration->step_count, 1); step++)
		most = MAX(most, calibration->loaded_watts[step]);
	fprintf(out,
		"# By ballast power calibrate, on the %s meter (scope: %s), without OtherWatts.\n"
		"# DownWatts and PowerSaveWatts cannot be measured from inside, and repeat "
		"IdleWatts.\n",
		field_text(calibration->node, "source"), field_text(calibration->node, "scope"));
	fprintf(out,
		"Entity=%s Type=Node IdleWatts=%.1f MaxWatts=%.1f DownWatts=%.1f "
		"PowerSaveWatts=%.1f \\\n"
		"\tCoresCount=%u NumFreqChoices=%zu Enclosed=%s",
		name, idle, most, idle, idle, cpus, calibration->step_count, cores);
	for (size_t step = 0; step < calibration->step_count; step++)
		fprintf(out, "%sCpufreq%zu=%" PRIu64, step % 4 ? " " : " \\\n\t", step + 1,
			step_khz(calibration, step));
	fprintf(out, "\nEntity=%s Type=Core IdleCoreWatts=%.3f MaxCoreWatts=%.3f", cores,
		idle / cpus, most / cpus);
	for (size_t step = 0; step < calibration->step_count; step++)
		fprintf(out, "%sCpufreq%zuWatts=%.3f", step % 4 ? " " : " \\\n\t", step + 1,
			MAX(calibration->loaded_watts[step], idle) / cpus);
	fputc('\n', out);
}

/* The entry is printed if it cannot be saved: it took minutes to measure. */
static int deliver(const struct calibration *calibration, const char *path)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = text_stream(&text, &size);
	int r;

	write_entry(out, calibration);
	fclose(out);
	r = path ? file_replace(path, text, 0644, SURVIVES_POWER_LOSS) : 0;
	if (!path || r < 0)
		fputs(text, stdout);
	if (r < 0)
		log_errno(r, "cannot write %s", path);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run_calibration(const struct arguments *arguments)
{
	CLEANUP(calibration_free)
	struct calibration calibration = { .client = CLIENT_UNCONNECTED, .readings = 3 };
	const char *path = option_text(arguments, "output");
	AUTO_JSON json_t *released = NULL;
	struct error error, ignored;
	int r;

	if (!option_integer(arguments, "readings", 1, 1000, &calibration.readings))
		return EXIT_USAGE;
	if (path && access(path, F_OK) == 0)
		return usage_error(arguments, "%s exists; remove it, or name another file", path);
	r = hold_frequency(&calibration.client, NO_VALUE, AGENTS_METER, &calibration.node, &error);
	if (r == 0 && cpumask_parse(field_text(calibration.node, "cpus"), &calibration.cpus) < 0)
		r = error_set(&error, -EIO, "the agent names no CPUs");
	if (r < 0)
		return report_failure(r, &error);
	calibration.step_count = json_array_size(json_object_get(calibration.node, "table_khz"));
	r = sweep(&calibration, &error);
	hold_frequency(&calibration.client, NO_VALUE, AGENTS_METER, &released, &ignored);
	return r < 0 ? report_failure(r, &error) : deliver(&calibration, path);
}

const struct command power_calibrate_command = {
	.name = "power calibrate",
	.summary = "Measure an idle node at each frequency, and write its layout entry",
	.details = "For root only, with the agent running, no jobs and no cap. It loads every CPU for about\n"
		   "6 s at each frequency. Entries from several nodes can be joined into one layout.",
	.example = "ballast power calibrate --output /etc/ballast/power.conf",
	.options = {
		{ "output", "FILE", "a new file for the entry (default: standard output)" },
		{ "readings", "N", "how many to average at each frequency (default: 3)" },
	},
	.run = run_calibration,
};
