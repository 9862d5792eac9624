// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* An ACPI meter of the whole node, and one RAPL package, whose limit is kept but slows nothing. */

#include <math.h>

#include "agent/node/parts.h"

#define IDLE_NODE_WATTS 60
#define IDLE_PACKAGE_WATTS 10

static struct {
	double node_joules, package_joules;
	double read_joules; /* at the ACPI meter's last reading */
	uint64_t read_ns;
	uint64_t limit_uw, limit_enabled;
} meters;

double sim_watts(void)
{
	double watts = IDLE_NODE_WATTS;

	for (unsigned i = 0; i < sim.machine.cpus; i++)
		watts += sim_cpu_watts(&sim_cpus[i]);
	return watts;
}

void sim_energy_passes(uint64_t ns)
{
	double seconds = (double)ns / NS_PER_SEC, watts = sim_watts();

	meters.node_joules += watts * seconds;
	meters.package_joules += (watts - IDLE_NODE_WATTS + IDLE_PACKAGE_WATTS) * seconds;
}

/* The mean since it was last read, if that was within a few seconds. */
static char *show_average(void *unused)
{
	double seconds = (double)(sim.now_ns - meters.read_ns) / NS_PER_SEC, watts = sim_watts();

	if (seconds > 0 && seconds < 3)
		watts = (meters.node_joules - meters.read_joules) / seconds;
	meters.read_joules = meters.node_joules;
	meters.read_ns = sim.now_ns;
	return faults.meter_down ? NULL : xasprintf("%.0f\n", round(watts * 1000) * 1000);
}

static char *show_energy(void *unused)
{
	return faults.meter_down ? NULL : xasprintf("%.0f\n", meters.package_joules * 1e6);
}

static char *show_limit(void *unused)
{
	return xasprintf("%" PRIu64 "\n", meters.limit_uw);
}

static char *show_enabled(void *unused)
{
	return xasprintf("%" PRIu64 "\n", meters.limit_enabled);
}

static int store_limit(void *unused, const char *text)
{
	meters.limit_uw = strtoull(text, NULL, 10);
	return 0;
}

static int store_enabled(void *unused, const char *text)
{
	meters.limit_enabled = strtoull(text, NULL, 10);
	return 0;
}

void sim_mount_meters(void)
{
	static const struct sim_attribute acpi[] = { { "power1_average", show_average, NULL, 0 },
						     {} };
	static const struct sim_attribute rapl[] = {
		{ "energy_uj", show_energy, NULL, 0 },
		{ "constraint_0_power_limit_uw", show_limit, store_limit, 0 },
		{ "enabled", show_enabled, store_enabled, 0 },
		{},
	};
	static const struct sim_directory_kind acpi_kind = { .attributes = acpi },
					       rapl_kind = { .attributes = rapl };

	meters = (typeof(meters)){ .limit_uw = 250000000 };
	if (sim.machine.acpi_meter) {
		sim_mount(ACPI_METER, &acpi_kind, NULL);
		sim_put(ACPI_METER "/name", "power_meter\n");
	}
	if (sim.machine.rapl) {
		sim_mount(RAPL_ZONE, &rapl_kind, NULL);
		sim_put(RAPL_ZONE "/name", "package-0\n");
		sim_put(RAPL_ZONE "/max_energy_range_uj", "262143328850\n");
	}
}
