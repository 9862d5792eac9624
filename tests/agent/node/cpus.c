// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The CPUs in sysfs, each with a cpufreq policy. */

#include "agent/node/cpus.h"

#include "agent/node/parts.h"
#include "apply/journal.h"
#include "protocol.h"

#define CPU_DIRECTORY "/sys/devices/system/cpu"
#define NUMA_DIRECTORY "/sys/devices/system/node"
#define OS_RELEASE "/proc/sys/kernel/osrelease"
#define LOWEST_KHZ 1200000
#define BASE_KHZ 2400000
#define HIGHEST_KHZ 3000000
#define NO_LIMIT_KHZ INT32_MAX

static const struct {
	uint64_t khz;
	double watts;
} pstates[] = { { LOWEST_KHZ, 16 }, { 1800000, 26 }, { 2400000, 40 }, { HIGHEST_KHZ, 60 } };

static const char *const governors[] = { "ondemand", "performance", "powersave", "userspace" };

struct sim_cpu sim_cpus[SIM_CPUS_LIMIT];

/* As in the kernel, the limits that a policy shows are worked out from requests that it does not.
 */
static struct requests {
	uint64_t min_khz, max_khz, firmware_khz, thermal_khz;
	uint64_t written_ns;
	unsigned reads, writes;
} requests[SIM_CPUS_LIMIT];

static struct sim_driver driver;
static uint64_t top_khz;
static unsigned core_count, numa_count;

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

static void update_limits(unsigned cpu)
{
	const struct requests *asked = &requests[cpu];
	uint64_t max_khz = MIN(asked->max_khz, MIN(asked->firmware_khz, asked->thermal_khz));

	sim_cpus[cpu].max_khz = CLAMP(max_khz, LOWEST_KHZ, top_khz);
	sim_cpus[cpu].min_khz = CLAMP(asked->min_khz, LOWEST_KHZ, sim_cpus[cpu].max_khz);
}

static void catch_up(const struct sim_cpu *cpu)
{
	if (!driver.limits_lag || sim.now_ns > requests[cpu->number].written_ns)
		update_limits(cpu->number);
}

static uint64_t present_khz(const struct sim_cpu *cpu)
{
	bool follows_load =
		streq(cpu->governor, driver.kind == INTEL_PSTATE ? "powersave" : "ondemand");
	uint64_t khz = HIGHEST_KHZ;

	catch_up(cpu);
	if (streq(cpu->governor, "userspace"))
		khz = cpu->setspeed_khz;
	else if (follows_load ? cpu->busy == 0 : streq(cpu->governor, "powersave"))
		khz = LOWEST_KHZ;
	return MIN(MAX(khz, cpu->min_khz), cpu->max_khz);
}

static size_t present_pstate(const struct sim_cpu *cpu)
{
	uint64_t khz = present_khz(cpu);
	size_t index = ARRAY_SIZE(pstates) - 1;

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

uint64_t true_khz(unsigned cpu)
{
	return driver.kind == ACPI_CPUFREQ ? pstates[present_pstate(&sim_cpus[cpu])].khz :
					     present_khz(&sim_cpus[cpu]);
}

/* With no tick to measure by, the kernel gives what the driver stored: for intel_pstate, the least.
 */
static char *show_present(void *object)
{
	const struct sim_cpu *cpu = object;

	requests[cpu->number].reads++;
	if (driver.release && strverscmp(driver.release, "5.19") < 0)
		sim_may_block("reading scaling_cur_freq");
	if (driver.kind == INTEL_PSTATE && driver.nohz_full >> cpu->number & 1)
		return khz_text(LOWEST_KHZ);
	return khz_text(true_khz(cpu->number));
}

static char *show_top(void *cpu)
{
	return khz_text(top_khz);
}

static char *show_bios_limit(void *cpu)
{
	return khz_text(MIN(requests[((struct sim_cpu *)cpu)->number].firmware_khz, top_khz));
}

static char *show_governor(void *cpu)
{
	return xasprintf("%s\n", ((struct sim_cpu *)cpu)->governor);
}

static char *show_min(void *cpu)
{
	catch_up(cpu);
	return khz_text(((struct sim_cpu *)cpu)->min_khz);
}

static char *show_max(void *cpu)
{
	catch_up(cpu);
	return khz_text(((struct sim_cpu *)cpu)->max_khz);
}

static char *show_setspeed(void *object)
{
	const struct sim_cpu *cpu = object;

	return streq(cpu->governor, "userspace") ? khz_text(present_khz(cpu)) :
						   xstrdup("<unsupported>\n");
}

static int store_governor(void *object, const char *text)
{
	struct sim_cpu *cpu = object;

	if (is_inactive(cpu))
		return -EBUSY;
	requests[cpu->number].writes++;
	update_limits(cpu->number);
	if (streq(text, cpu->governor))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(governors); i++) {
		if (streq(text, governors[i]) && (driver.kind != INTEL_PSTATE || *text == 'p')) {
			bool fails = driver.broken >> cpu->number & 1;

			if (!fails) {
				cpu->setspeed_khz = true_khz(cpu->number);
				cpu->governor = governors[i];
			}
			sim.now_ns += driver.switch_ns;
			return fails ? -EIO : 0;
		}
	}
	return -EINVAL;
}

static int store_request(const struct sim_cpu *cpu, uint64_t *request_khz, const char *text)
{
	uint64_t khz = strtoull(text, NULL, 10);

	if (is_inactive(cpu) || khz > NO_LIMIT_KHZ)
		return is_inactive(cpu) ? -EBUSY : -EINVAL;
	catch_up(cpu);
	*request_khz = khz;
	requests[cpu->number].written_ns = sim.now_ns;
	requests[cpu->number].writes++;
	catch_up(cpu);
	return 0;
}

static int store_min(void *cpu, const char *text)
{
	return store_request(cpu, &requests[((struct sim_cpu *)cpu)->number].min_khz, text);
}

static int store_max(void *cpu, const char *text)
{
	return store_request(cpu, &requests[((struct sim_cpu *)cpu)->number].max_khz, text);
}

static int store_setspeed(void *object, const char *text)
{
	struct sim_cpu *cpu = object;

	if (is_inactive(cpu) || !streq(cpu->governor, "userspace"))
		return is_inactive(cpu) ? -EBUSY : -EINVAL;
	cpu->setspeed_khz = strtoull(text, NULL, 10);
	requests[cpu->number].writes++;
	return 0;
}

static unsigned has_bios_limit(void *cpu)
{
	return driver.kind == ACPI_CPUFREQ;
}

static void mount_policy(struct sim_cpu *cpu)
{
	static const struct sim_attribute attributes[] = {
		{ "affected_cpus", show_cpus, NULL, 0 },
		{ "bios_limit", show_bios_limit, NULL, 1 },
		{ "cpuinfo_max_freq", show_top, NULL, 0 },
		{ "scaling_cur_freq", show_present, NULL, 0 },
		{ "scaling_governor", show_governor, store_governor, 0 },
		{ "scaling_min_freq", show_min, store_min, 0 },
		{ "scaling_max_freq", show_max, store_max, 0 },
		{ "scaling_setspeed", show_setspeed, store_setspeed, 0 },
		{},
	};
	static const struct sim_directory_kind kind = { .attributes = attributes,
							.features = has_bios_limit };
	const char *path = sim_text(POLICIES "/policy%u", cpu->number);

	sim_mount(path, &kind, cpu);
	sim_put(sim_text("%s/cpuinfo_min_freq", path), "1200000\n");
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

/* The kernel lists only the CPUs that are online. */
static void list_topology(void)
{
	uint64_t cores[SIM_CPUS_LIMIT] = {}, nodes[SIM_CPUS_LIMIT] = {};

	for (unsigned i = 0; i < sim.machine.cpus; i++) {
		cores[i % core_count] |= (uint64_t)!sim_cpus[i].offline << i;
		nodes[i % core_count * numa_count / core_count] |= (uint64_t)!sim_cpus[i].offline
			<< i;
	}
	for (unsigned i = 0; i < sim.machine.cpus; i++) {
		AUTO_FREE char *core = sim_cpu_list(cores[i % core_count]);
		AUTO_FREE char *node = sim_cpu_list(nodes[i]);

		sim_put(sim_text(CPU_DIRECTORY "/cpu%u/topology/thread_siblings_list", i), core);
		if (i < numa_count)
			sim_put(sim_text(NUMA_DIRECTORY "/node%u/cpulist", i), node);
	}
	sim_put(NUMA_DIRECTORY "/online", sim_text("0-%u\n", numa_count - 1));
}

void use_topology(unsigned threads_per_core, unsigned numa_nodes)
{
	core_count = sim.machine.cpus / threads_per_core;
	numa_count = numa_nodes;
	list_topology();
}

void sim_mount_cpus(void)
{
	driver = (struct sim_driver){};
	top_khz = HIGHEST_KHZ;
	sim_put(OS_RELEASE, "6.12.0\n");
	for (unsigned i = 0; i < sim.machine.cpus; i++) {
		requests[i] = (struct requests){ .max_khz = NO_LIMIT_KHZ,
						 .firmware_khz = NO_LIMIT_KHZ,
						 .thermal_khz = NO_LIMIT_KHZ };
		sim_cpus[i] = (struct sim_cpu){ .number = i,
						.governor = governors[0],
						.min_khz = LOWEST_KHZ,
						.max_khz = HIGHEST_KHZ };
		if (!sim.machine.no_cpufreq)
			mount_policy(&sim_cpus[i]);
	}
	use_topology(1, 1);
	list_cpus(CPU_DIRECTORY "/possible");
	list_cpus(CPU_DIRECTORY "/online");
}

void set_cpu_online(unsigned cpu, bool online)
{
	sim_trace(">", "CPU %u goes %s", cpu, online ? "online" : "offline");
	sim_cpus[cpu].offline = !online;
	sim_cpus[cpu].policy_back_ns = sim.now_ns + faults.policy_delay_ns;
	list_topology();
	list_cpus(CPU_DIRECTORY "/online");
}

void sim_use_driver(struct sim_driver chosen)
{
	static const char *const names[] = { "acpi-cpufreq", "intel_pstate", "cppc_cpufreq" };
	AUTO_FREE char *nohz_full = sim_cpu_list(chosen.nohz_full);
	AUTO_FREE char *isolated = sim_cpu_list(chosen.isolated);

	driver = chosen;
	sim_put(OS_RELEASE, driver.release ?: "6.12.0");
	sim_put(CPU_DIRECTORY "/nohz_full", driver.nohz_full ? nohz_full : "(null)\n");
	sim_put(CPU_DIRECTORY "/isolated", isolated);
	for (unsigned i = 0; i < sim.machine.cpus; i++) {
		const char *path = sim_text(POLICIES "/policy%u", i);

		sim_put(sim_text("%s/scaling_driver", path), names[driver.kind]);
		if (driver.kind != ACPI_CPUFREQ)
			sim_unlink(sim_find(sim_text("%s/scaling_available_frequencies", path)));
		if (driver.kind != INTEL_PSTATE)
			continue;
		sim_put(sim_text("%s/scaling_available_governors", path),
			"performance powersave\n");
		sim_cpus[i].governor = "powersave";
	}
}

void set_firmware_limit(unsigned cpu, uint64_t khz)
{
	sim_trace(">", "the firmware's limit on CPU %u is %" PRIu64, cpu, khz);
	requests[cpu].firmware_khz = khz ?: NO_LIMIT_KHZ;
	update_limits(cpu);
}

void set_thermal_limit(unsigned cpu, uint64_t khz)
{
	sim_trace(">", "the thermal limit on CPU %u is %" PRIu64, cpu, khz);
	sim_put(sim_text(CPU_DIRECTORY "/cpu%u/firmware_node/thermal_cooling/cur_state", cpu),
		khz ? "1\n" : "0\n");
	requests[cpu].thermal_khz = khz ?: NO_LIMIT_KHZ;
	update_limits(cpu);
}

/* cppc_cpufreq also replaces the request that scaling_max_freq made. */
void set_turbo(bool on)
{
	sim_trace(">", "turbo is switched %s", on ? "on" : "off");
	top_khz = on ? HIGHEST_KHZ : BASE_KHZ;
	for (unsigned i = 0; i < sim.machine.cpus; i++) {
		if (driver.kind == CPPC_CPUFREQ)
			requests[i].max_khz = top_khz;
		update_limits(i);
	}
}

unsigned frequency_reads(unsigned cpu)
{
	return requests[cpu].reads;
}

unsigned policy_writes(unsigned cpu)
{
	return requests[cpu].writes;
}

void restore_without_agent(void)
{
	AUTO_JOURNAL_PATHS struct journal_paths paths = journal_paths_in(STATE_DIRECTORY);
	struct journal *journal;
	struct error error;

	sim_trace(">", "ballast restore");
	if (journal_open(paths.file, paths.mirror, &journal, &error) < 0)
		sim_fail("%s", error.text);
	if (journal_restore(journal, NULL, NULL, NULL) > 0)
		sim_fail("not everything is put back");
	journal_close(journal);
}
