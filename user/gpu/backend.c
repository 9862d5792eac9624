// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "gpu/backend.h"

#include <math.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"

/* An energy counter may move in steps of 100 ms. */
#define LEAST_ENERGY_INTERVAL_NS (400 * NS_PER_MS)

struct gpu_process *reading_process(struct gpu_reading *reading, uint64_t pid, bool *ret_is_new)
{
	*ret_is_new = false;
	for (size_t i = 0; i < reading->process_count; i++)
		if (reading->processes[i].pid == pid)
			return &reading->processes[i];
	if (reading->process_count == GPU_PROCESSES_LIMIT) {
		reading_note(reading, "only its first %d processes are listed",
			     GPU_PROCESSES_LIMIT);
		return NULL;
	}
	*ret_is_new = true;
	ARRAY_APPEND(reading->processes, reading->process_count,
		     (struct gpu_process){ pid, NO_VALUE, .utilization = NAN });
	return &reading->processes[reading->process_count - 1];
}

void reading_note(struct gpu_reading *reading, const char *format, ...)
{
	AUTO_FREE char *text = format_arguments(format);

	if (!reading->note)
		reading->note = TAKE_PTR(text);
	else if (!strstr(reading->note, text))
		REPLACE_PTR(reading->note, xasprintf("%s; %s", reading->note, text));
}

void reading_begin(struct gpu_reading *reading)
{
	gpu_reading_forget_figures(reading);
	free(TAKE_PTR(reading->note));
	reading->lost = false;
}

void reading_take_energy(struct gpu_reading *reading, uint64_t mj, struct energy_rate *rate)
{
	uint64_t now_ns = monotonic_ns(), interval_ns = now_ns - rate->read_ns;

	if (!rate->read_ns || mj < rate->mj)
		*rate = (struct energy_rate){ mj, now_ns, NAN };
	else if (interval_ns >= LEAST_ENERGY_INTERVAL_NS)
		*rate = (struct energy_rate){ mj, now_ns, (mj - rate->mj) * 1e6 / interval_ns };
	reading->energy_mj = mj;
	if (isnan(reading->watts))
		reading->watts = rate->watts;
}

void reading_place(struct gpu_reading *reading, const char *pci)
{
	AUTO_FREE char *directory = xasprintf("/sys/bus/pci/devices/%s", pci), *cpus = NULL;

	REPLACE_PTR(reading->pci, xstrdup(pci));
	if (attribute_read(directory, "local_cpulist", &cpus) == 0 && *cpus)
		REPLACE_PTR(reading->cpus, TAKE_PTR(cpus));
}

int limit_out_of_range(const struct gpu_reading *reading, uint64_t limit_mw, struct error *error)
{
	return error_set(error, -ERANGE, "%s is outside its range of %s to %s",
			 format_mw((int64_t)limit_mw).text,
			 format_mw((int64_t)reading->least_limit_mw).text,
			 format_mw((int64_t)reading->most_limit_mw).text);
}
