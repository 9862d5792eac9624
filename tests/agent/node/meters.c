// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* An ACPI meter of the whole node, and one RAPL package, whose limit is kept but slows nothing. */

#include "agent/node/meters.h"

#include <math.h>

#include "agent/node/gpus.h"
#include "agent/node/parts.h"

#define IDLE_NODE_WATTS 60
#define IDLE_PACKAGE_WATTS 10
#define SECONDS_KEPT 601

struct sim_meter_quirks meter_quirks;

static struct {
	double node_joules, package_joules;
	double read_joules; /* at the ACPI meter's last reading */
	uint64_t read_ns;
	double shown_watts;
	uint64_t shown_ns, noise_state;
	double seconds, joules_at[SECONDS_KEPT]; /* since the boot, and at each whole second */
	uint64_t limit_uw, limit_enabled;
} meters;

double sim_watts(void)
{
	double watts = IDLE_NODE_WATTS + meter_quirks.gpu_watts + sim_gpu_watts();

	for (unsigned i = 0; i < sim.machine.cpus; i++)
		watts += sim_cpu_watts(&sim_cpus[i]);
	return watts;
}

double true_watts(void)
{
	return sim_watts();
}

void sim_energy_passes(uint64_t ns)
{
	double seconds = (double)ns / NS_PER_SEC, watts = sim_watts();
	double package_watts = watts - meter_quirks.gpu_watts - sim_gpu_watts() - IDLE_NODE_WATTS +
		IDLE_PACKAGE_WATTS;

	for (size_t second = (size_t)meters.seconds + 1; (double)second <= meters.seconds + seconds;
	     second++)
		meters.joules_at[second % SECONDS_KEPT] =
			meters.node_joules + watts * ((double)second - meters.seconds);
	meters.seconds += seconds;
	meters.node_joules += watts * seconds;
	meters.package_joules += package_watts * (meter_quirks.rapl_gain ?: 1) * seconds;
}

/* The node was idle before its boot. */
static double mean_watts(double seconds)
{
	double now = floor(meters.seconds), before = fmax(now - seconds, 0);

	return (meters.joules_at[(size_t)now % SECONDS_KEPT] -
		meters.joules_at[(size_t)before % SECONDS_KEPT] +
		IDLE_NODE_WATTS * (seconds - (now - before))) /
		seconds;
}

static double busy_node_watts(void)
{
	double watts = IDLE_NODE_WATTS;

	for (unsigned i = 0; i < sim.machine.cpus; i++) {
		struct sim_cpu cpu = sim_cpus[i];

		if (cpu.busy == 0 && streq(cpu.governor, "ondemand"))
			cpu.governor = "powersave";
		cpu.busy = 1;
		watts += sim_cpu_watts(&cpu);
	}
	return watts;
}

static double distort(double watts)
{
	const struct sim_meter_quirks *quirks = &meter_quirks;
	double step = quirks->step_watts ?: 0.001;

	if (quirks->mean_seconds > 0)
		watts = mean_watts(quirks->mean_seconds);
	if (quirks->ignores_load)
		watts = busy_node_watts();
	meters.noise_state = meters.noise_state * 6364136223846793005U + 1442695040888963407U;
	watts *= 1 + quirks->noise * ((double)(meters.noise_state >> 32) / 0x1p31 - 1);
	return quirks->says_watts ?: round(watts * (quirks->gain ?: 1) / step) * step;
}

/* The mean since it was last read, if that was within a few seconds. */
static char *show_average(void *unused)
{
	double seconds = (double)(sim.now_ns - meters.read_ns) / NS_PER_SEC, watts = sim_watts();

	if (seconds > 0 && seconds < 3)
		watts = (meters.node_joules - meters.read_joules) / seconds;
	meters.read_joules = meters.node_joules;
	meters.read_ns = sim.now_ns;
	if (meters.shown_watts == 0 ||
	    (!meter_quirks.dead &&
	     (double)(sim.now_ns - meters.shown_ns) >= meter_quirks.hold_seconds * NS_PER_SEC)) {
		meters.shown_watts = distort(watts);
		meters.shown_ns = sim.now_ns;
	}
	if (faults.meter_down || meter_quirks.refuses)
		return NULL;
	return xasprintf("%.0f\n", meters.shown_watts * 1e6);
}

static char *show_interval(void *unused)
{
	return xasprintf("%.0f\n", meter_quirks.claimed_seconds * 1000);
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
						     { "power1_average_interval", show_interval,
						       NULL, 0 },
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
	meter_quirks = (struct sim_meter_quirks){};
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
