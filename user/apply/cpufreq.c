// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/cpufreq.h"

#include "apply/cpufreq_request.h"
#include "base/file.h"
#include "base/units.h"
#include "policy/frequency_table.h"

#define KHZ_PER_MHZ 1000

/* Firmware may offer a few tens of MHz, where a server saves nothing and can barely answer. */
#define USEFUL_KHZ 400000
#define SERVER_KHZ 1600000

void cpufreq_list(const char *root, struct cpumask *ret_numbers)
{
	AUTO_FREE char *path = xasprintf("%s/cpufreq", root);
	AUTO_PATH_LIST struct path_list dirs = {};

	*ret_numbers = (struct cpumask){};
	list_matching(path, "policy*", &dirs);
	for (size_t i = 0; i < dirs.count; i++) {
		const char *digits = basename(dirs.paths[i]) + strlen("policy");
		struct cpumask number;

		if (cpumask_parse(digits, &number) == 0)
			cpumask_add(ret_numbers, &number);
	}
}

/* 0 if it cannot be read. */
static uint64_t number_in(const char *dir, const char *name)
{
	uint64_t value;

	return attribute_read_u64(dir, name, &value) < 0 || value > KHZ_LIMIT ? 0 : value;
}

static bool append_list(struct cpufreq_policy *policy, const char *name)
{
	AUTO_FREE char *text = NULL;
	size_t before = policy->count;
	char *next;

	if (attribute_read(policy->dir, name, &text) < 0)
		return false;
	next = text;
	for (uint64_t khz; (khz = strtoull(next, &next, 10)) > 0 && khz <= KHZ_LIMIT;)
		ARRAY_APPEND(policy->table_khz, policy->count, khz);
	return policy->count > before;
}

static enum listed_boost read_listed_boost(const char *root, const struct cpufreq_policy *policy)
{
	AUTO_FREE char *list = NULL;
	uint64_t on;

	if (attribute_read(policy->dir, "scaling_boost_frequencies", &list) < 0 || !*list)
		return BOOST_UNLISTED;
	if (attribute_read_u64(policy->dir, "boost", &on) < 0)
		on = number_in(root, "cpufreq/boost");
	return on ? BOOST_ON : BOOST_OFF;
}

static uint64_t read_top(const char *root, const struct cpufreq_policy *policy)
{
	uint64_t khz = number_in(policy->dir, "cpuinfo_max_freq");

	/* Some kernels leave cpuinfo_max_freq as it is while turbo is off. */
	if (number_in(root, "intel_pstate/no_turbo"))
		return MIN(khz, number_in(policy->dir, "base_frequency") ?: khz);
	return khz;
}

/* CPPC counts in units of performance, which map to MHz along a line through two known points. */
static uint64_t read_cppc_efficient(const char *root, const struct cpufreq_policy *policy)
{
	AUTO_FREE char *dir = xasprintf("%s/cpu%u/acpi_cppc", root, cpumask_next(&policy->cpus, 0));
	uint64_t lowest = number_in(dir, "lowest_perf"), nominal = number_in(dir, "nominal_perf");
	uint64_t efficient = number_in(dir, "lowest_nonlinear_perf");
	uint64_t lowest_khz = number_in(policy->dir, "cpuinfo_min_freq");
	uint64_t nominal_khz = number_in(dir, "nominal_freq") * KHZ_PER_MHZ;

	if (lowest == 0 || efficient <= lowest || efficient > nominal)
		return 0;
	if (nominal_khz <= lowest_khz)
		return lowest_khz * efficient / lowest;
	return lowest_khz + (nominal_khz - lowest_khz) * (efficient - lowest) / (nominal - lowest);
}

/* Below it the voltage falls no further, so the same work costs more energy. */
static uint64_t read_efficient(const char *root, const struct cpufreq_policy *policy)
{
	uint64_t khz = number_in(policy->dir, "amd_pstate_lowest_nonlinear_freq");
	AUTO_FREE char *driver = NULL;

	/* Intel's drivers have acpi_cppc too, but do not go by it. */
	attribute_read(policy->dir, "scaling_driver", &driver);
	if (khz == 0 && !skip_prefix(driver ?: "", "intel_"))
		khz = read_cppc_efficient(root, policy);
	return khz;
}

static int derive_table(const char *root, struct cpufreq_policy *policy)
{
	uint64_t min_khz, max_khz = policy->turbo_khz;
	int r = attribute_read_u64(policy->dir, "cpuinfo_min_freq", &min_khz);

	if (r < 0 || max_khz == 0)
		return r ?: -ERANGE;
	/* Once only, since each of those files can be a call to the firmware. */
	if (policy->efficient_khz == 0)
		policy->efficient_khz = MAX(read_efficient(root, policy), 1);
	if (policy->efficient_khz < max_khz)
		min_khz = MAX(min_khz, policy->efficient_khz);
	if (max_khz >= SERVER_KHZ)
		min_khz = MAX(min_khz, USEFUL_KHZ);
	policy->count = frequency_table_derive(min_khz, max_khz, &policy->table_khz);
	return 0;
}

static int read_table(const char *root, struct cpufreq_policy *policy)
{
	policy->turbo_khz = read_top(root, policy);
	policy->unlimited_khz = NO_MAX_KHZ;
	if (!append_list(policy, "scaling_available_frequencies"))
		return derive_table(root, policy);
	policy->boost = read_listed_boost(root, policy);
	if (policy->boost == BOOST_ON)
		append_list(policy, "scaling_boost_frequencies");
	policy->count = frequency_table_sort(policy->table_khz, policy->count);
	if (policy->boost == BOOST_UNLISTED)
		policy->unlimited_khz = MAX(policy->turbo_khz, cpufreq_top_khz(policy));
	return 0;
}

bool cpufreq_top_has_moved(const char *root, const struct cpufreq_policy *policy)
{
	uint64_t khz = read_top(root, policy);

	return (khz && khz != policy->turbo_khz) ||
		(policy->boost != BOOST_UNLISTED &&
		 read_listed_boost(root, policy) != policy->boost);
}

static int read_attributes(const char *dir, struct cpufreq_attributes *ret)
{
	struct cpufreq_attributes attributes = {};
	AUTO_FREE char *governor = NULL;
	int r = attribute_read(dir, GOVERNOR_FILE, &governor);

	if (r == 0)
		r = attribute_read_u64(dir, MIN_FREQ_FILE, &attributes.min_khz);
	if (r == 0)
		r = attribute_read_u64(dir, MAX_FREQ_FILE, &attributes.max_khz);
	if (r < 0)
		return r;
	cpufreq_name_governor(&attributes, governor);
	if (streq(governor, USERSPACE_GOVERNOR))
		attribute_read_u64(dir, SETSPEED_FILE, &attributes.setspeed_khz);
	*ret = attributes;
	return 0;
}

int cpufreq_read_again(struct cpufreq_policy *policy)
{
	int r = read_attributes(policy->dir, &policy->read);
	uint64_t max_khz = policy->read.max_khz, bios_khz;

	if (r < 0)
		return r;
	bios_khz = max_khz < cpufreq_top_khz(policy) ? number_in(policy->dir, "bios_limit") : 0;
	policy->firmware_khz = bios_khz;
	if (policy->firmware_says_so)
		policy->limit_khz = NO_VALUE;
	policy->firmware_says_so = bios_khz && bios_khz <= max_khz;
	if (policy->firmware_says_so)
		policy->limit_khz = max_khz;
	else if (max_khz > policy->limit_khz || max_khz >= cpufreq_top_khz(policy))
		policy->limit_khz = NO_VALUE;
	return 0;
}

void cpufreq_watch(const char *root, struct cpufreq_policy *policy)
{
	uint64_t max_khz = number_in(policy->dir, MAX_FREQ_FILE);
	AUTO_FREE char *cooling = xasprintf("cpu%u/firmware_node/thermal_cooling/cur_state",
					    cpumask_next(&policy->cpus, 0));

	if (max_khz > policy->own_max_khz)
		policy->own_max_khz = NO_VALUE;
	if (max_khz && max_khz < cpufreq_top_khz(policy) &&
	    max_khz < number_in(policy->dir, "bios_limit") && !number_in(root, cooling))
		policy->own_max_khz = max_khz;
}

void cpufreq_free(struct cpufreq_policy *policy)
{
	free(policy->dir);
	free(policy->table_khz);
	free(policy->governors);
	*policy = (struct cpufreq_policy){};
}

int cpufreq_read(const char *root, unsigned number, struct cpufreq_policy *policy,
		 struct error *error)
{
	struct cpufreq_policy kept = {
		.dir = xasprintf("%s/cpufreq/policy%u", root, number),
		.efficient_khz = policy->efficient_khz,
		.limit_khz = policy->limit_khz ?: NO_VALUE,
		.own_max_khz = policy->own_max_khz ?: NO_VALUE,
		.in_doubt = true,
	};
	int r;

	cpufreq_free(policy);
	*policy = kept;
	/* With all its CPUs offline, the list is empty on older kernels and busy on newer. */
	r = attribute_read_cpus(policy->dir, "affected_cpus", &policy->cpus);
	if (r == -EBUSY || (r == 0 && cpumask_count(&policy->cpus) == 0))
		return 0;
	r = r ?: read_table(root, policy);
	r = r ?: cpufreq_read_again(policy);
	if (r < 0) {
		policy->count = 0;
		return error_errno(error, r, "cannot read the frequencies of %s", policy->dir);
	}
	policy->held = policy->read;
	attribute_read(policy->dir, "scaling_available_governors", &policy->governors);
	return 0;
}

bool cpufreq_offers(const struct cpufreq_policy *policy, const char *governor)
{
	for (const char *word = policy->governors ?: ""; *word; word += *word == ' ') {
		const char *rest = skip_prefix(word, governor);

		if (rest && (!*rest || *rest == ' '))
			return true;
		word = strchrnul(word, ' ');
	}
	return false;
}

/* The kernel prints just this for such a driver, whichever governors it has. */
bool cpufreq_is_autonomous(const struct cpufreq_policy *policy)
{
	return streq(policy->governors ?: "", "performance powersave");
}

struct cpufreq_speed cpufreq_measure(const char *dir)
{
	uint64_t khz = number_in(dir, "scaling_cur_freq");

	return khz ? (struct cpufreq_speed){ khz, khz } : cpufreq_infer(dir);
}

struct cpufreq_speed cpufreq_infer(const char *dir)
{
	struct cpufreq_attributes now;
	uint64_t khz;

	if (read_attributes(dir, &now) < 0)
		return (struct cpufreq_speed){ NO_VALUE, NO_VALUE };
	khz = now.min_khz == now.max_khz ? now.max_khz : now.setspeed_khz;
	return (struct cpufreq_speed){ khz, MIN(khz, now.max_khz) };
}

/* Opening /proc/cpuinfo measures all the busy CPUs in one sleep. */
void cpufreq_prepare_present(void)
{
	host.files->peek("/proc/cpuinfo", &(struct stat){}, NULL, 0);
}

uint64_t cpufreq_present_khz(const struct cpufreq_policy *policy)
{
	return number_in(policy->dir, "scaling_cur_freq") ?: NO_VALUE;
}

void cpufreq_join_domains(const struct cpufreq_policy *policy, struct cpu_domains *domains)
{
	domains_join(domains, &policy->cpus);
	for_each_cpu(cpu, &policy->cpus) {
		AUTO_FREE char *name = xasprintf("cpu%u/topology/thread_siblings_list", cpu);
		struct cpumask core;

		if (attribute_read_cpus(CPU_SYSFS_ROOT, name, &core) == 0)
			domains_join(domains, &core);
	}
}

bool cpufreq_went_offline(const struct cpufreq_policy *policy)
{
	struct cpumask cpus = {};
	int r = attribute_read_cpus(policy->dir, "affected_cpus", &cpus);

	return r == -EBUSY || (r == 0 && cpumask_count(&cpus) == 0);
}

char *cpufreq_attributes_format(const struct cpufreq_attributes *attributes)
{
	bool has_speed = attributes->setspeed_khz != NO_VALUE;

	return xasprintf("%s%s%s within %s-%s", attributes->governor, has_speed ? " at " : "",
			 has_speed ? format_khz(attributes->setspeed_khz).text : "",
			 format_khz(attributes->min_khz).text,
			 format_khz(attributes->max_khz).text);
}

int cpufreq_check_request(const struct cpufreq_policy *policy,
			  const struct frequency_request *request, struct error *error)
{
	const char *governor = request->governor;
	struct frequency_range range;

	/* Any driver can be pinned, which is all that userspace asks for. */
	if (governor && !streq(governor, USERSPACE_GOVERNOR) && !cpufreq_offers(policy, governor))
		return error_set(error, -EINVAL, "this node has no governor %s; it has: %s",
				 governor, policy->governors ?: "none");
	return frequency_request_resolve(request, policy->table_khz, policy->count, &range, error);
}
