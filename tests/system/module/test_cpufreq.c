// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A driver like intel_pstate in its active mode, registered with the kernel's cpufreq core. For the
 * test guest only. It has no table and chooses for itself: always the most that the limits allow.
 * Turbo is the core's own switch, /sys/devices/system/cpu/cpufreq/boost.
 */
#include <linux/cpu.h>
#include <linux/cpufreq.h>
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/pm_qos.h>
#include <linux/tick.h>
#include <linux/version.h>

static uint share = 1;
module_param(share, uint, 0444);
MODULE_PARM_DESC(share, "CPUs in each policy");

static uint min_khz = 800000, base_khz = 1600000, turbo_khz = 3400000;
module_param(min_khz, uint, 0444);
module_param(base_khz, uint, 0444);
module_param(turbo_khz, uint, 0444);

static uint efficient_khz;
module_param(efficient_khz, uint, 0444);
MODULE_PARM_DESC(efficient_khz,
		 "if set, each CPU has acpi_cppc, with this as its lowest nonlinear");

static uint get_ms;
module_param(get_ms, uint, 0644);
MODULE_PARM_DESC(get_ms, "how long a read of the frequency takes");

static bool asleep;
module_param(asleep, bool, 0444);
MODULE_PARM_DESC(asleep, "a read is sleeping, until get_ms has passed or is set to 0");

/* All but `cppc` are kept for the first CPU of each policy. */
struct cpu_state {
	uint min_khz, max_khz;
	struct freq_qos_request firmware;
	struct kobject *cppc;
};

static DEFINE_PER_CPU(struct cpu_state, states);
static struct cpufreq_driver driver;

static struct cpu_state *state_of(uint cpu)
{
	return per_cpu_ptr(&states, rounddown(cpu, share));
}

static uint limit_khz;

/* As ACPI's _PPC and the thermal drivers do, it limits through a request of its own. */
static int set_limit(const char *text, const struct kernel_param *parameter)
{
	int r = param_set_uint(text, parameter), cpu;

	cpus_read_lock();
	for_each_online_cpu(cpu)
		if (freq_qos_request_active(&state_of(cpu)->firmware))
			freq_qos_update_request(&state_of(cpu)->firmware,
						limit_khz ?: FREQ_QOS_MAX_DEFAULT_VALUE);
	cpus_read_unlock();
	return r;
}

static const struct kernel_param_ops limit_operations = { .set = set_limit, .get = param_get_uint };
module_param_cb(limit_khz, &limit_operations, &limit_khz, 0644);
MODULE_PARM_DESC(limit_khz, "the firmware's limit on every CPU, once loaded; 0: none");

static int init_policy(struct cpufreq_policy *policy)
{
	uint first = rounddown(policy->cpu, share), cpu;
	int r;

	for (cpu = first; cpu < first + share && cpu < nr_cpu_ids; cpu++)
		cpumask_set_cpu(cpu, policy->cpus);
	policy->policy = CPUFREQ_POLICY_POWERSAVE;
	policy->min = policy->cpuinfo.min_freq = min_khz;
	policy->cpuinfo.max_freq = driver.boost_enabled ? turbo_khz : base_khz;
	/* Older kernels make this the first request, which must leave room for turbo. */
	policy->max = turbo_khz;
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 15, 0)
	policy->boost_supported = true;
#endif
	r = freq_qos_add_request(&policy->constraints, &state_of(first)->firmware, FREQ_QOS_MAX,
				 FREQ_QOS_MAX_DEFAULT_VALUE);
	return min(r, 0);
}

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 11, 0)
static void exit_policy(struct cpufreq_policy *policy)
{
	freq_qos_remove_request(&state_of(policy->cpu)->firmware);
}
#else
static int exit_policy(struct cpufreq_policy *policy)
{
	return min(freq_qos_remove_request(&state_of(policy->cpu)->firmware), 0);
}
#endif

static int verify(struct cpufreq_policy_data *policy)
{
	cpufreq_verify_within_cpu_limits(policy);
	return 0;
}

static int set_policy(struct cpufreq_policy *policy)
{
	WRITE_ONCE(state_of(policy->cpu)->min_khz, policy->min);
	WRITE_ONCE(state_of(policy->cpu)->max_khz, policy->max);
	return 0;
}

static int set_boost(struct cpufreq_policy *policy, int on)
{
	policy->cpuinfo.max_freq = on ? turbo_khz : base_khz;
	schedule_work(&policy->update);
	return 0;
}

static void sleep_in_get(uint ms)
{
	unsigned long until = jiffies + msecs_to_jiffies(ms);

	WRITE_ONCE(asleep, true);
	while (READ_ONCE(get_ms) && time_before(jiffies, until))
		msleep(10);
	WRITE_ONCE(asleep, false);
}

/* For a CPU with no tick the kernel has no measurement, and intel_pstate gives the minimum. */
static uint get(uint cpu)
{
	uint ms = READ_ONCE(get_ms);

	/* From Linux 5.19 the core calls this with a spinlock held. */
	if (ms && LINUX_VERSION_CODE >= KERNEL_VERSION(5, 19, 0))
		mdelay(ms);
	else if (ms)
		sleep_in_get(ms);
	return tick_nohz_full_cpu(cpu) ? READ_ONCE(state_of(cpu)->min_khz) :
					 READ_ONCE(state_of(cpu)->max_khz);
}

static struct cpufreq_driver driver = {
	.name = "test_cpufreq",
	.flags = CPUFREQ_CONST_LOOPS,
	.init = init_policy,
	.exit = exit_policy,
	.verify = verify,
	.setpolicy = set_policy,
	.set_boost = set_boost,
	.get = get,
};

/* A unit of performance is 1 MHz here. */
#define CPPC_FILE(name, khz)                                                                     \
	static ssize_t name##_show(struct kobject *dir, struct kobj_attribute *file, char *text) \
	{                                                                                        \
		return sysfs_emit(text, "%u\n", (khz) / 1000);                                   \
	}                                                                                        \
	static struct kobj_attribute name = __ATTR_RO(name)

CPPC_FILE(lowest_perf, min_khz);
CPPC_FILE(lowest_nonlinear_perf, efficient_khz);
CPPC_FILE(nominal_perf, base_khz);
CPPC_FILE(nominal_freq, base_khz);

static struct attribute *cppc_files[] = { &lowest_perf.attr, &lowest_nonlinear_perf.attr,
					  &nominal_perf.attr, &nominal_freq.attr, NULL };
static const struct attribute_group cppc_group = { .attrs = cppc_files };

static int add_cppc(void)
{
	int cpu, r = 0;

	for_each_present_cpu(cpu)
	{
		struct kobject *dir =
			kobject_create_and_add("acpi_cppc", &get_cpu_device(cpu)->kobj);

		per_cpu(states, cpu).cppc = dir;
		r = r ?: dir ? sysfs_create_group(dir, &cppc_group) : -ENOMEM;
	}
	return r;
}

static void remove_cppc(void)
{
	int cpu;

	for_each_present_cpu(cpu) kobject_put(per_cpu(states, cpu).cppc);
}

static int __init load(void)
{
	int r;

	if (share == 0 || min_khz > base_khz || base_khz > turbo_khz)
		return -EINVAL;
	r = efficient_khz ? add_cppc() : 0;
	r = r ?: cpufreq_register_driver(&driver);
	if (r)
		remove_cppc();
	return r;
}

static void __exit unload(void)
{
	cpufreq_unregister_driver(&driver);
	remove_cppc();
}

module_init(load);
module_exit(unload);
MODULE_DESCRIPTION("A pstate-like cpufreq driver for ballast's tests");
MODULE_LICENSE("Dual BSD/GPL");
