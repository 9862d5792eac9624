/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Reading the kernel's cpufreq policies. `root` is CPU_SYSFS_ROOT, or a made-up tree like it. */

#include "base/cpumask.h"
#include "base/error.h"
#include "policy/frequency.h"
#include "policy/own_cpus.h"

#define CPU_SYSFS_ROOT "/sys/devices/system/cpu"
#define GOVERNOR_NAME_SIZE 32
#define USERSPACE_GOVERNOR "userspace"

struct cpufreq_attributes {
	char governor[GOVERNOR_NAME_SIZE];
	uint64_t min_khz, max_khz;
	uint64_t setspeed_khz; /* NO_VALUE unless the governor is userspace */
};

/* Some drivers list entries apart that they offer only while boost is on. */
enum listed_boost {
	BOOST_UNLISTED,
	BOOST_OFF,
	BOOST_ON
};

struct cpufreq_policy {
	char *dir;
	struct cpumask cpus; /* those that are online */
	uint64_t *table_khz;
	size_t count; /* 0 while no CPU of it is online */
	char *governors; /* on offer, separated by spaces */
	uint64_t turbo_khz; /* the top that the driver gave when the table was made */
	enum listed_boost boost;
	uint64_t efficient_khz; /* the least that is worth running at; 0: not read yet */
	uint64_t unlimited_khz; /* the request that sets no maximum */

	struct cpufreq_attributes read; /* what it showed last */
	uint64_t limit_khz; /* the firmware's or a thermal one, as last seen; NO_VALUE: none */
	uint64_t firmware_khz; /* bios_limit, which a lower ceiling does not hide; 0: none known */
	bool firmware_says_so; /* bios_limit accounts for read.max_khz */
	uint64_t own_max_khz; /* the administrator's, when last it showed; NO_VALUE: none known */

	struct cpufreq_attributes held; /* as last written, and the rest as last read */
	bool in_doubt; /* so that the next apply writes even what seems to be in place */
	bool write_failed; /* perhaps since someone has changed the governor */
	unsigned audits_under_limit;
	bool verified; /* `read` is what `held` gives, however unlike it */
};

static inline uint64_t cpufreq_top_khz(const struct cpufreq_policy *policy)
{
	return policy->table_khz[policy->count - 1];
}

static inline void cpufreq_name_governor(struct cpufreq_attributes *attributes, const char *name)
{
	snprintf(attributes->governor, sizeof(attributes->governor), "%s", name);
	attributes->setspeed_khz = NO_VALUE;
}

/* The N of each policyN, none if there is no cpufreq driver. */
void cpufreq_list(const char *root, struct cpumask *ret_numbers);

/* Fills a zeroed policy, or refreshes one after CPU hot-plug. An offline one is no error. */
int cpufreq_read(const char *root, unsigned number, struct cpufreq_policy *policy,
		 struct error *error);
void cpufreq_free(struct cpufreq_policy *policy);

/* For an online policy: updates `read`, and what that tells of its limits. */
int cpufreq_read_again(struct cpufreq_policy *policy);

/* For one that is not ours: notes the administrator's maximum, which firmware may later hide. */
void cpufreq_watch(const char *root, struct cpufreq_policy *policy);

/* Whether its table is out of date, since turbo was switched on or off. */
bool cpufreq_top_has_moved(const char *root, const struct cpufreq_policy *policy);

/* Whether the driver chooses frequencies by itself, and so stores none to be read. */
bool cpufreq_is_autonomous(const struct cpufreq_policy *policy);

bool cpufreq_offers(const struct cpufreq_policy *policy, const char *governor);

/* Whether it could follow that --cpu-freq. */
int cpufreq_check_request(const struct cpufreq_policy *policy,
			  const struct frequency_request *request, struct error *error);

struct cpufreq_speed {
	uint64_t khz; /* NO_VALUE: unknown */
	uint64_t busy_khz; /* the same, or failing that the most that its limits allow */
};

/* Before Linux 5.19 this can interrupt the CPU twice, and sleep for 10 ms. */
struct cpufreq_speed cpufreq_measure(const char *dir);

/* From its attributes alone, which tell only where they leave one frequency. */
struct cpufreq_speed cpufreq_infer(const char *dir);

/* For a program that may wait, and interrupt every CPU: the first makes many reads quicker. */
void cpufreq_prepare_present(void);
uint64_t cpufreq_present_khz(const struct cpufreq_policy *policy);

/* Whether a failure to write is only a CPU going offline. */
bool cpufreq_went_offline(const struct cpufreq_policy *policy);

/* Joins its CPUs, and those that share a core with them, into one frequency domain. */
void cpufreq_join_domains(const struct cpufreq_policy *policy, struct cpu_domains *domains);

/* "userspace at 2GHz within 1GHz-3GHz". The caller frees it. */
char *cpufreq_attributes_format(const struct cpufreq_attributes *attributes);
