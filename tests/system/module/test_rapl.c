// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Zones like intel-rapl's, registered with the kernel's powercap core. For the test guest only.
 * The CPUs are dealt out to the packages and their dies in turn.
 */
#include <linux/cpufreq.h>
#include <linux/module.h>
#include <linux/powercap.h>
#include <linux/workqueue.h>

#define MAX_DIES 8 /* in all packages together */
#define MAX_ZONES (4 * MAX_DIES + 1)
#define MICRO 1000000ULL
#define NOMINAL_MHZ 3000
#define UPDATE_MS 20
#define POWER_UNIT_UW 125000
#define POWER_FIELD 0x7fff
#define TIME_UNIT_US 976

#define PARAMETER(type, name, value, mode, text) \
	static type name = value;                \
	module_param(name, type, mode);          \
	MODULE_PARM_DESC(name, text)
#define FIXED(type, name, value, text) PARAMETER(type, name, value, 0444, text)
#define LIVE(type, name, value, text) PARAMETER(type, name, value, 0644, text)

FIXED(uint, packages, 1, "sockets");
FIXED(uint, dies, 1, "dies in each package; with several, zones are named package-P-die-D");
FIXED(bool, mirrored, false, "the dies of a package all show the same registers");
FIXED(bool, dram, false, "a dram zone under each package or die");
FIXED(bool, psys, false, "a zone for the whole platform");
FIXED(bool, mmio, false, "each package again, under intel-rapl-mmio");
FIXED(uint, range_joules, 262143, "where the counters wrap");
FIXED(uint, constraints, 2, "0 as on AMD, 1 for long_term alone, 2 with short_term");
FIXED(bool, long_enabled, true, "the long-term limit is on at first");
FIXED(bool, short_enabled, true, "the short-term limit is on at first");
FIXED(uint, long_watts, 200, "the long-term limit at first");
FIXED(uint, short_watts, 240, "the short-term limit at first");
FIXED(uint, long_window_us, 999424, "the long-term window at first");
FIXED(uint, short_window_us, 7808, "the short-term window at first");
LIVE(bool, locked, false, "the firmware has locked the limits");
LIVE(bool, fixed_windows, false, "a write to a window succeeds, and changes nothing");
LIVE(bool, obey, false, "the counted watts keep to the limits; no CPU is slowed");
LIVE(bool, stuck, false, "the counters stand still");
LIVE(bool, unreadable, false, "reading a counter fails");
LIVE(uint, idle_watts, 20, "a package at rest");
LIVE(uint, busy_watts, 48, "a busy CPU at 3 GHz; it goes with the square of the frequency");
LIVE(uint, dram_watts, 8, "a package's memory");
LIVE(uint, platform_watts, 30, "what psys counts besides packages and memory");

enum {
	LONG_TERM,
	SHORT_TERM,
	LIMITS
};

struct limit {
	u64 power_uw, window_us;
	bool enabled, clamped;
	u64 mean_uw; /* the draw, averaged over the window */
};

/* The registers behind a zone. Several zones may show the same ones. */
struct domain {
	u64 energy_uj;
	struct limit limits[LIMITS];
};

struct die {
	struct domain package, core, dram;
};

struct rapl_zone {
	struct powercap_zone powercap;
	struct domain *domain;
	unsigned int limit_count;
};

static DEFINE_MUTEX(lock);
static struct die all_dies[MAX_DIES];
static struct domain platform;
static struct rapl_zone zones[MAX_ZONES];
static unsigned int zone_count;
static struct powercap_control_type *msr_type, *mmio_type;
static u64 updated_us;
static DEFINE_PER_CPU(u64, last_idle_us);

static unsigned int counters_per_package(void)
{
	return mirrored ? 1 : dies;
}

static unsigned int die_count(void)
{
	return packages * counters_per_package();
}

/* What a CPU has drawn since the last call. */
static u64 cpu_energy_uj(unsigned int cpu, u64 elapsed_us)
{
	u64 mhz = cpufreq_quick_get(cpu) / 1000 ?: NOMINAL_MHZ;
	u64 idle_us = get_cpu_idle_time(cpu, NULL, 0);
	u64 busy_us = elapsed_us - min(elapsed_us, idle_us - per_cpu(last_idle_us, cpu));

	per_cpu(last_idle_us, cpu) = idle_us;
	return busy_us * busy_watts * mhz / NOMINAL_MHZ * mhz / NOMINAL_MHZ;
}

/* A limit bites only once the mean over its window has reached it. */
static u64 limited_uj(struct domain *domain, u64 wanted_uj, u64 elapsed_us)
{
	u64 power_uw = wanted_uj * MICRO / elapsed_us;
	struct limit *limit;

	for (limit = domain->limits; limit < domain->limits + constraints; limit++) {
		u64 weight_us = min(elapsed_us, limit->window_us);

		limit->mean_uw =
			(limit->mean_uw * (limit->window_us - weight_us) + power_uw * weight_us) /
			limit->window_us;
		if (obey && limit->enabled && limit->mean_uw > limit->power_uw)
			power_uw = limit->mean_uw = limit->power_uw;
	}
	return power_uw * elapsed_us / MICRO;
}

static void count(struct domain *domain, u64 energy_uj)
{
	if (!stuck)
		domain->energy_uj += energy_uj;
}

static void update_counters(void)
{
	u64 now_us = ktime_to_us(ktime_get()), elapsed_us = now_us - updated_us;
	u64 cores_uj[MAX_DIES] = { 0 }, all_uj = platform_watts * elapsed_us;
	unsigned int i, share = counters_per_package();

	/* The hardware's counters move about once a millisecond. */
	if (elapsed_us < TIME_UNIT_US)
		return;
	updated_us = now_us;
	for_each_online_cpu(i)
		cores_uj[i % die_count()] += cpu_energy_uj(i, elapsed_us);
	for (i = 0; i < die_count(); i++) {
		struct die *die = &all_dies[i];
		u64 dram_uj = dram_watts * elapsed_us / share;
		u64 package_uj = cores_uj[i] + idle_watts * elapsed_us / share;

		package_uj = limited_uj(&die->package, package_uj, elapsed_us);
		count(&die->core, min(cores_uj[i], package_uj));
		count(&die->package, package_uj);
		count(&die->dram, dram_uj);
		all_uj += package_uj + dram_uj;
	}
	count(&platform, all_uj);
}

/* So that time is charged at the frequency that it ran at, however seldom anyone reads. */
static void keep_counting(struct work_struct *work)
{
	mutex_lock(&lock);
	update_counters();
	mutex_unlock(&lock);
	schedule_delayed_work(to_delayed_work(work), msecs_to_jiffies(UPDATE_MS));
}

static DECLARE_DELAYED_WORK(counting, keep_counting);

static struct rapl_zone *to_zone(struct powercap_zone *powercap)
{
	return container_of(powercap, struct rapl_zone, powercap);
}

static struct limit *to_limit(struct powercap_zone *powercap, int id)
{
	return &to_zone(powercap)->domain->limits[id];
}

static int get_energy(struct powercap_zone *powercap, u64 *ret_uj)
{
	mutex_lock(&lock);
	update_counters();
	*ret_uj = to_zone(powercap)->domain->energy_uj % (range_joules * MICRO);
	mutex_unlock(&lock);
	return unreadable ? -EIO : 0;
}

static int get_range(struct powercap_zone *powercap, u64 *ret_uj)
{
	*ret_uj = range_joules * MICRO;
	return 0;
}

/* It shows the long-term limit's bit alone, and a locked zone reads as off. */
static int get_enabled(struct powercap_zone *powercap, bool *ret)
{
	*ret = to_zone(powercap)->limit_count && !locked && to_limit(powercap, LONG_TERM)->enabled;
	return 0;
}

/* But a write sets the enable and clamp bits of both limits. */
static int set_enabled(struct powercap_zone *powercap, bool enabled)
{
	unsigned int id;

	if (locked)
		return -EACCES;
	for (id = 0; id < to_zone(powercap)->limit_count; id++) {
		to_limit(powercap, id)->enabled = enabled;
		to_limit(powercap, id)->clamped = enabled;
	}
	return 0;
}

static int release_zone(struct powercap_zone *powercap)
{
	return 0;
}

static const struct powercap_zone_ops zone_ops = {
	.get_energy_uj = get_energy,
	.get_max_energy_range_uj = get_range,
	.get_enable = get_enabled,
	.set_enable = set_enabled,
	.release = release_zone,
};

static int get_power_limit(struct powercap_zone *powercap, int id, u64 *ret_uw)
{
	*ret_uw = to_limit(powercap, id)->power_uw;
	return 0;
}

/* The register has 15 bits, and what does not fit is lost. */
static int set_power_limit(struct powercap_zone *powercap, int id, u64 power_uw)
{
	if (locked)
		return -EACCES;
	to_limit(powercap, id)->power_uw = (power_uw / POWER_UNIT_UW & POWER_FIELD) * POWER_UNIT_UW;
	return 0;
}

/* The register holds a power of two times 1, 1.25, 1.5 or 1.75 units. */
static u64 rounded_window_us(u64 window_us)
{
	u64 units = max(window_us / TIME_UNIT_US, 1ULL);
	u64 power_of_two = rounddown_pow_of_two(units);

	return 4 * units / power_of_two * power_of_two * TIME_UNIT_US / 4;
}

static int get_window(struct powercap_zone *powercap, int id, u64 *ret_us)
{
	*ret_us = to_limit(powercap, id)->window_us;
	return 0;
}

/* Through 6.1 at least, the driver reports no error for a window that it could not set. */
static int set_window(struct powercap_zone *powercap, int id, u64 window_us)
{
	mutex_lock(&lock);
	if (!locked && !fixed_windows)
		to_limit(powercap, id)->window_us = rounded_window_us(window_us);
	mutex_unlock(&lock);
	return 0;
}

static int get_max_power(struct powercap_zone *powercap, int id, u64 *ret_uw)
{
	*ret_uw = (id == LONG_TERM ? long_watts : short_watts) * MICRO;
	return 0;
}

static const char *get_limit_name(struct powercap_zone *powercap, int id)
{
	return id == LONG_TERM ? "long_term" : "short_term";
}

static const struct powercap_zone_constraint_ops limit_ops = {
	.get_power_limit_uw = get_power_limit,
	.set_power_limit_uw = set_power_limit,
	.get_time_window_us = get_window,
	.set_time_window_us = set_window,
	.get_max_power_uw = get_max_power,
	.get_name = get_limit_name,
};

/* A line for each limit of each die, with the bits that sysfs does not show. */
static int show_registers(char *buffer, const struct kernel_param *parameter)
{
	unsigned int i, id;
	int length = 0;

	for (i = 0; i < die_count(); i++) {
		for (id = 0; id < constraints; id++) {
			const struct limit *limit = &all_dies[i].package.limits[id];

			length += scnprintf(buffer + length, PAGE_SIZE - length,
					    "%u %s %llu uW %llu us enabled=%d clamped=%d\n", i,
					    get_limit_name(NULL, id), limit->power_uw,
					    limit->window_us, limit->enabled, limit->clamped);
		}
	}
	return length;
}

static const struct kernel_param_ops registers_ops = { .get = show_registers };
module_param_cb(registers, &registers_ops, NULL, 0444);

static void reset_domain(struct domain *domain, unsigned int serial)
{
	/* No two counters of a running machine agree. */
	domain->energy_uj = (serial + 1) * 37 * MICRO;
	domain->limits[LONG_TERM] = (struct limit){
		.power_uw = long_watts * MICRO,
		.window_us = rounded_window_us(long_window_us),
		.enabled = long_enabled,
		.clamped = long_enabled,
	};
	domain->limits[SHORT_TERM] = (struct limit){
		.power_uw = short_watts * MICRO,
		.window_us = rounded_window_us(short_window_us),
		.enabled = short_enabled,
		.clamped = short_enabled,
	};
}

static int add_zone(struct powercap_control_type *type, struct rapl_zone *parent, const char *name,
		    struct domain *domain, unsigned int most_limits)
{
	struct rapl_zone *zone = &zones[zone_count];
	int r;

	reset_domain(domain, zone_count);
	zone->domain = domain;
	zone->limit_count = min(constraints, most_limits);
	r = PTR_ERR_OR_ZERO(powercap_register_zone(&zone->powercap, type, name,
						   parent ? &parent->powercap : NULL, &zone_ops,
						   zone->limit_count, &limit_ops));
	if (r == 0)
		zone_count++;
	return r;
}

static int add_die(unsigned int package, unsigned int number)
{
	struct die *die = &all_dies[mirrored ? package : package * dies + number];
	struct rapl_zone *parent = &zones[zone_count];
	char name[40];
	int r;

	if (dies > 1)
		snprintf(name, sizeof(name), "package-%u-die-%u", package, number);
	else
		snprintf(name, sizeof(name), "package-%u", package);
	r = add_zone(msr_type, NULL, name, &die->package, LIMITS) ?:
		add_zone(msr_type, parent, "core", &die->core, 1);
	if (r == 0 && dram)
		r = add_zone(msr_type, parent, "dram", &die->dram, 1);
	if (r == 0 && mmio)
		r = add_zone(mmio_type, NULL, name, &die->package, LIMITS);
	return r;
}

static int add_type(const char *name, struct powercap_control_type **ret)
{
	struct powercap_control_type *type = powercap_register_control_type(NULL, name, NULL);

	if (!IS_ERR(type))
		*ret = type;
	return PTR_ERR_OR_ZERO(type);
}

static void remove_all(void)
{
	cancel_delayed_work_sync(&counting);
	while (zone_count > 0) {
		struct powercap_zone *zone = &zones[--zone_count].powercap;

		powercap_unregister_zone(zone->control_type_inst, zone);
	}
	if (mmio_type)
		powercap_unregister_control_type(mmio_type);
	if (msr_type)
		powercap_unregister_control_type(msr_type);
}

static int __init add_all(void)
{
	unsigned int i;
	int r;

	if (!packages || !dies || (u64)packages * dies > MAX_DIES || constraints > LIMITS ||
	    !range_joules)
		return -EINVAL;
	updated_us = ktime_to_us(ktime_get());
	for_each_online_cpu(i)
		cpu_energy_uj(i, 0);
	r = add_type("intel-rapl", &msr_type);
	if (r == 0 && mmio)
		r = add_type("intel-rapl-mmio", &mmio_type);
	mutex_lock(&lock);
	for (i = 0; r == 0 && i < packages * dies; i++)
		r = add_die(i / dies, i % dies);
	if (r == 0 && psys)
		r = add_zone(msr_type, NULL, "psys", &platform, LIMITS);
	mutex_unlock(&lock);
	if (r < 0)
		remove_all();
	else
		schedule_delayed_work(&counting, 0);
	return r;
}

module_init(add_all);
module_exit(remove_all);
MODULE_DESCRIPTION("RAPL-like zones for ballast's tests");
MODULE_LICENSE("Dual BSD/GPL");
