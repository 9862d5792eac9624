// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/sample/stalls.h"

#include <math.h>

#include "base/file.h"

const char *const stall_names[STALLS] = { "cpu", "memory", "memory_full", "io", "io_full" };

struct node_stalls sample_node_stalls(void)
{
	AUTO_FREE char *cpu = NULL, *memory = NULL, *io = NULL;

	attribute_read("/proc/pressure", "cpu", &cpu);
	attribute_read("/proc/pressure", "memory", &memory);
	attribute_read("/proc/pressure", "io", &io);
	return (struct node_stalls){
		{ pressure_total_ns(cpu, "some"), pressure_total_ns(memory, "some"),
		  pressure_total_ns(memory, "full"), pressure_total_ns(io, "some"),
		  pressure_total_ns(io, "full") }
	};
}

double sample_load_average(void)
{
	AUTO_FREE char *text = NULL;

	return attribute_read("/proc", "loadavg", &text) == 0 ? strtod(text, NULL) : NAN;
}
