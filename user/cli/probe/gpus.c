// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Watches the GPUs for a moment, and changes nothing. A GPU is named only by its index. */
#include <math.h>

#include "base/units.h"
#include "cli/probe/parts.h"

#define READINGS 9
#define READ_EVERY_US 250000
/* The counter moves in steps of 100 ms, and the watts are a mean over the last second. */
#define ENERGY_TOLERANCE 0.25
#define ENERGY_TOLERANCE_WATTS 5

enum figure {
	FIGURE_USE,
	FIGURE_MEMORY,
	FIGURE_PROCESSES,
	FIGURE_PROCESS_MEMORY,
	FIGURE_WATTS,
	FIGURE_ENERGY,
	FIGURE_LIMIT,
	FIGURE_LIMIT_RANGE,
	FIGURE_COUNT,
};

static const char *const figure_names[FIGURE_COUNT] = {
	"use",	 "memory", "processes",	  "processes' memory",
	"watts", "energy", "power limit", "its range",
};

struct watched_gpu {
	const struct gpu_reading *gpu; /* as it was at first */
	unsigned given, missing; /* bits by enum figure: in some reading, and in some other */
	size_t readings, watts_count;
	double watts_sum;
	uint64_t first_mj, last_mj;
	double first_seconds, last_seconds; /* of those two; 0: none */
};

static void note_figure(struct watched_gpu *watched, enum figure figure, bool known)
{
	*(known ? &watched->given : &watched->missing) |= 1U << figure;
}

static void take_reading(struct watched_gpu *watched, const struct gpu_reading *gpu, double seconds)
{
	note_figure(watched, FIGURE_USE, !isnan(gpu->utilization));
	note_figure(watched, FIGURE_MEMORY, gpu->memory_bytes != NO_VALUE);
	note_figure(watched, FIGURE_PROCESSES, gpu->processes_known);
	for (size_t i = 0; i < gpu->process_count; i++)
		note_figure(watched, FIGURE_PROCESS_MEMORY,
			    gpu->processes[i].memory_bytes != NO_VALUE);
	note_figure(watched, FIGURE_WATTS, !isnan(gpu->watts));
	note_figure(watched, FIGURE_ENERGY, gpu->energy_mj != NO_VALUE);
	note_figure(watched, FIGURE_LIMIT, gpu->limit_mw != NO_VALUE);
	note_figure(watched, FIGURE_LIMIT_RANGE,
		    gpu->least_limit_mw != NO_VALUE && gpu->most_limit_mw != NO_VALUE);
	watched->readings++;
	if (!isnan(gpu->watts)) {
		watched->watts_sum += gpu->watts;
		watched->watts_count++;
	}
	if (gpu->energy_mj == NO_VALUE)
		return;
	if (!watched->first_seconds) {
		watched->first_mj = gpu->energy_mj;
		watched->first_seconds = seconds;
	}
	watched->last_mj = gpu->energy_mj;
	watched->last_seconds = seconds;
}

/* The first reading waited for the driver to start, so its time is unknown, and it is left out. */
static void watch(struct probe *probe, struct gpu_helper *helper, struct watched_gpu *all,
		  size_t count)
{
	for (int round = 0; round < READINGS; round++) {
		CLEANUP(gpu_readings_clear) struct gpu_readings readings = {};
		double before, seconds;

		usleep(READ_EVERY_US);
		before = monotonic_seconds();
		gpu_helper_read(helper, &readings);
		seconds = (before + monotonic_seconds()) / 2;
		if (!readings.count) {
			doctor_warn(probe->doctor, NULL, "the GPUs stopped answering: %s",
				    readings.trouble.text);
			return;
		}
		for (size_t i = 0; i < count; i++) {
			const struct gpu_reading *gpu =
				gpu_readings_find(&readings, all[i].gpu->uuid);

			if (gpu && !gpu->lost)
				take_reading(&all[i], gpu, seconds);
		}
		/* A slow driver must not use up the time for the steps. */
		if (monotonic_seconds() - before > 1 && round >= 1)
			return;
	}
}

/* Adds them to the list too. NULL if there is none. */
static char *name_figures(unsigned figures, json_t *list)
{
	char *text = NULL;

	for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
		if (!(figures & 1U << figure))
			continue;
		json_array_append_new(list, json_string(figure_names[figure]));
		REPLACE_PTR(
			text,
			xasprintf("%s%s%s", text ?: "", text ? ", " : "", figure_names[figure]));
	}
	return text;
}

static void report_figures(struct probe *probe, const struct watched_gpu *watched, json_t *entry)
{
	json_t *given_list = json_array(), *missing_list = json_array();
	AUTO_FREE char *given = name_figures(watched->given, given_list);
	AUTO_FREE char *missing = name_figures(watched->missing & ~watched->given, missing_list);
	uint64_t index = watched->gpu->index;

	json_object_set_new(entry, "given", given_list);
	json_object_set_new(entry, "missing", missing_list);
	probe->doctor->check = "gpu-figures";
	if (!watched->readings)
		doctor_warn(probe->doctor, NULL, "GPU %" PRIu64 " gave no reading", index);
	else if (missing)
		doctor_warn(probe->doctor, NULL,
			    "GPU %" PRIu64 " gives %s; missing, and so shown as unknown: %s", index,
			    given ?: "nothing", missing);
	else
		doctor_ok(probe->doctor, "GPU %" PRIu64 " gives %s", index, given);
}

static void report_energy(struct probe *probe, const struct watched_gpu *watched, json_t *entry)
{
	double seconds = watched->last_seconds - watched->first_seconds;
	double counted = seconds > 0 ?
		((double)watched->last_mj - (double)watched->first_mj) / 1000 / seconds :
		NAN;
	double watts =
		watched->watts_count ? watched->watts_sum / (double)watched->watts_count : NAN;
	uint64_t index = watched->gpu->index;

	json_put_real(entry, "watts", watts);
	json_put_real(entry, "counter_watts", counted);
	probe->doctor->check = "gpu-energy";
	if (isnan(counted))
		return;
	if (counted < 0 || (counted == 0 && watts != 0)) /* one that sleeps draws nothing */
		doctor_fail(probe->doctor, "do not rely on its jobs' gpu_energy_joules",
			    "the energy counter of GPU %" PRIu64 " did not rise in %.1fs", index,
			    seconds);
	else if (fabs(counted - watts) > ENERGY_TOLERANCE * watts + ENERGY_TOLERANCE_WATTS)
		doctor_warn(probe->doctor, "run it again while the GPU's load is steady",
			    "the energy counter of GPU %" PRIu64 " gives %s, but its watts read %s",
			    index, format_watts(counted).text, format_watts(watts).text);
	else
		doctor_ok(probe->doctor,
			  "the energy counter of GPU %" PRIu64 " gives %s, and its watts read %s",
			  index, format_watts(counted).text, format_watts(watts).text);
}

static void report_gpu(struct probe *probe, const struct watched_gpu *watched, json_t *entry)
{
	const struct gpu_reading *gpu = watched->gpu;

	json_put_u64(entry, "index", gpu->index);
	json_put_text(entry, "vendor", gpu_vendor_names[gpu->vendor]);
	json_put_text(entry, "name", gpu->name);
	json_put_u64(entry, "memory_total_bytes", gpu->memory_total_bytes);
	json_put_bool(entry, "mig", gpu->mig);
	json_put_u64(entry, "readings", watched->readings);
	report_figures(probe, watched, entry);
	report_energy(probe, watched, entry);
}

void probe_gpus(struct probe *probe)
{
	struct doctor *doctor = probe->doctor;
	CLEANUP(gpu_helper_stop)
	struct gpu_helper helper =
		GPU_HELPER_FOR(doctor_gpu_vendors(doctor), doctor->gpu_patience_ns);
	CLEANUP(gpu_readings_clear) struct gpu_readings first = {};
	AUTO_FREE struct watched_gpu *all = NULL;
	json_t *entries;

	if (!json_array_size(doctor->gpus))
		return;
	doctor->check = "gpu-figures";
	gpu_helper_read(&helper, &first);
	if (!first.count) {
		doctor_warn(doctor, NULL, "skipped: %s",
			    *first.trouble.text ? first.trouble.text :
						  "only the agent sees the GPUs");
		return;
	}
	all = xcalloc(first.count, sizeof(*all));
	for (size_t i = 0; i < first.count; i++)
		all[i].gpu = &first.list[i];
	watch(probe, &helper, all, first.count);
	entries = json_array();
	for (size_t i = 0; i < first.count; i++)
		report_gpu(probe, &all[i], json_add_object(entries));
	json_object_set_new(probe->measurements, "gpus", entries);
	compare_with_nvidia_smi(probe, &helper);
}
