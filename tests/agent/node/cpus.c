// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The CPUs in sysfs, each with a cpufreq policy like acpi-cpufreq's. */

#include "agent/node/parts.h"

#define CPU_DIRECTORY "/sys/devices/system/cpu"
#define LOWEST_KHZ 1200000
#define HIGHEST_KHZ 3000000

static const struct {
	uint64_t khz;
	double watts;
} pstates[] = { { LOWEST_KHZ, 16 }, { 1800000, 26 }, { 2400000, 40 }, { HIGHEST_KHZ, 60 } };

static const char *const governors[] = { "ondemand", "performance", "powersave", "userspace" };

struct sim_cpu sim_cpus[SIM_CPUS_LIMIT];

uint64_t sim_online_cpus(void)
{
	uint64_t cpus = 0;

	for (unsigned i = 0; i < sim.machine.cpus; i++)
		cpus |= (uint64_t)!sim_cpus[i].offline << i;
	return cpus;
}

char *sim_cpu_list(uint64_t cpus)
{
	return cpumask_format(&(struct cpumask){ { cpus } });
}

static size_t present_pstate(const struct sim_cpu *cpu)
{
	uint64_t khz = HIGHEST_KHZ;
	size_t index = ARRAY_SIZE(pstates) - 1;

	if (streq(cpu->governor, "userspace"))
		khz = cpu->setspeed_khz;
	else if (streq(cpu->governor, "powersave") ||
		 (streq(cpu->governor, "ondemand") && cpu->busy == 0))
		khz = LOWEST_KHZ;
	khz = MIN(MAX(khz, cpu->min_khz), cpu->max_khz);
	while (index > 0 && pstates[index].khz > khz)
		index--;
	return index;
}

double sim_cpu_watts(const struct sim_cpu *cpu)
{
	return cpu->busy * pstates[present_pstate(cpu)].watts;
}

static char *khz_text(uint64_t khz)
{
	return xasprintf("%" PRIu64 "\n", khz);
}

static bool is_inactive(const struct sim_cpu *cpu)
{
	return cpu->offline || sim.now_ns < cpu->policy_back_ns;
}

static char *show_cpus(void *object)
{
	const struct sim_cpu *cpu = object;

	return is_inactive(cpu) ? xstrdup("\n") : xasprintf("%u\n", cpu->number);
}

static char *show_present(void *cpu)
{
	return khz_text(pstates[present_pstate(cpu)].khz);
}

static char *show_governor(void *cpu)
{
	return xasprintf("%s\n", ((struct sim_cpu *)cpu)->governor);
}

static char *show_min(void *cpu)
{
	return khz_text(((struct sim_cpu *)cpu)->min_khz);
}

static char *show_max(void *cpu)
{
	return khz_text(((struct sim_cpu *)cpu)->max_khz);
}

static char *show_setspeed(void *object)
{
	const struct sim_cpu *cpu = object;

	return streq(cpu->governor, "userspace") ? khz_text(cpu->setspeed_khz) :
						   xstrdup("<unsupported>\n");
}

static int store_governor(void *object, const char *text)
{
	struct sim_cpu *cpu = object;

	if (is_inactive(cpu))
		return -EBUSY;
	for (size_t i = 0; i < ARRAY_SIZE(governors); i++) {
		if (streq(text, governors[i])) {
			cpu->setspeed_khz = pstates[present_pstate(cpu)].khz;
			cpu->governor = governors[i];
			return 0;
		}
	}
	return -EINVAL;
}

/* Like older kernels, it refuses a minimum above the maximum. */
static int store_limits(struct sim_cpu *cpu, uint64_t min_khz, uint64_t max_khz)
{
	if (is_inactive(cpu) || min_khz > max_khz)
		return is_inactive(cpu) ? -EBUSY : -EINVAL;
	cpu->min_khz = CLAMP(min_khz, LOWEST_KHZ, HIGHEST_KHZ);
	cpu->max_khz = CLAMP(max_khz, LOWEST_KHZ, HIGHEST_KHZ);
	return 0;
}

static int store_min(void *cpu, const char *text)
{
	return store_limits(cpu, strtoull(text, NULL, 10), ((struct sim_cpu *)cpu)->max_khz);
}

static int store_max(void *cpu, const char *text)
{
	return store_limits(cpu, ((struct sim_cpu *)cpu)->min_khz, strtoull(text, NULL, 10));
}

static int store_setspeed(void *object, const char *text)
{
	struct sim_cpu *cpu = object;

	if (is_inactive(cpu) || !streq(cpu->governor, "userspace"))
		return is_inactive(cpu) ? -EBUSY : -EINVAL;
	cpu->setspeed_khz = strtoull(text, NULL, 10);
	return 0;
}

static void mount_policy(struct sim_cpu *cpu)
{
	static const struct sim_attribute attributes[] = {
		{ "affected_cpus", show_cpus, NULL, 0 },
		{ "scaling_cur_freq", show_present, NULL, 0 },
		{ "scaling_governor", show_governor, store_governor, 0 },
		{ "scaling_min_freq", show_min, store_min, 0 },
		{ "scaling_max_freq", show_max, store_max, 0 },
		{ "scaling_setspeed", show_setspeed, store_setspeed, 0 },
		{},
	};
	static const struct sim_directory_kind kind = { .attributes = attributes };
	const char *path = sim_text(POLICIES "/policy%u", cpu->number);

	sim_mount(path, &kind, cpu);
	sim_put(sim_text("%s/cpuinfo_min_freq", path), "1200000\n");
	sim_put(sim_text("%s/cpuinfo_max_freq", path), "3000000\n");
	sim_put(sim_text("%s/scaling_available_frequencies", path),
		"3000000 2400000 1800000 1200000\n");
	sim_put(sim_text("%s/scaling_available_governors", path),
		"ondemand performance powersave userspace\n");
}

static void list_cpus(const char *path)
{
	AUTO_FREE char *list = sim_cpu_list(sim_online_cpus());

	sim_put(path, list);
}

void sim_mount_cpus(void)
{
	for (unsigned i = 0; i < sim.machine.cpus; i++) {
		sim_cpus[i] = (struct sim_cpu){ .number = i,
						.governor = governors[0],
						.min_khz = LOWEST_KHZ,
						.max_khz = HIGHEST_KHZ };
		sim_put(sim_text(CPU_DIRECTORY "/cpu%u/topology/thread_siblings_list", i),
			sim_text("%u\n", i));
		if (!sim.machine.no_cpufreq)
			mount_policy(&sim_cpus[i]);
	}
	list_cpus(CPU_DIRECTORY "/possible");
	list_cpus(CPU_DIRECTORY "/online");
}

void set_cpu_online(unsigned cpu, bool online)
{
	sim_trace(">", "CPU %u goes %s", cpu, online ? "online" : "offline");
	sim_cpus[cpu].offline = !online;
	sim_cpus[cpu].policy_back_ns = sim.now_ns + faults.policy_delay_ns;
	list_cpus(CPU_DIRECTORY "/online");
}
