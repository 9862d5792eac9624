/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What a scenario can do to the made-up node's CPUs, besides node.h. */

#include "agent/node/node.h"

enum sim_driver_kind {
	ACPI_CPUFREQ, /* a table, the kernel's governors, and bios_limit */
	INTEL_PSTATE, /* no table, and only its own performance and powersave */
	CPPC_CPUFREQ, /* no table, but the kernel's governors */
};

/* Without a table it runs from 1.2 GHz to 3 GHz, or to 2.4 GHz with turbo off. */
struct sim_driver {
	enum sim_driver_kind kind;
	bool limits_lag; /* a limit shows only once time has passed, or a governor is written */
	uint64_t switch_ns; /* that a change of governor takes */
	uint64_t broken; /* CPUs, as bits, on which it takes that long and then fails */
	uint64_t nohz_full, isolated; /* CPUs, as bits */
	const char *release; /* the kernel's; NULL: 6.12 */
};

/* After boot(), and before the agent starts. */
#define use_driver(...) sim_use_driver((struct sim_driver){ __VA_ARGS__ })
void sim_use_driver(struct sim_driver chosen);

/*
 * Likewise. The threads of a core are numbered as on x86: with 8 CPUs and two threads, CPUs 1 and 5
 * are one core. The NUMA nodes divide the cores in order.
 */
void use_topology(unsigned threads_per_core, unsigned numa_nodes);

/* 0 lifts it. A thermal limit does not show in bios_limit. */
void set_firmware_limit(unsigned cpu, uint64_t khz);
void set_thermal_limit(unsigned cpu, uint64_t khz);
void set_turbo(bool on);

uint64_t true_khz(unsigned cpu);

/* Since the boot, by anyone. */
unsigned frequency_reads(unsigned cpu); /* of scaling_cur_freq */
unsigned policy_writes(unsigned cpu);

/* With lists such as "0-1,3". A kernel before 6.2 forgets a pin when the cpuset changes. */
void taskset(const struct sim_process *process, const char *list);
const char *affinity_of(const struct sim_process *process);

/* What ballast restore does, which must succeed. */
void restore_without_agent(void);
