/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The kernel's cpufreq policies. `root` is CPU_SYSFS_ROOT, or a made-up tree like it. */

#include "apply/journal.h"
#include "base/cpumask.h"
#include "policy/frequency.h"
#include "policy/own_cpus.h"

#define CPU_SYSFS_ROOT "/sys/devices/system/cpu"
#define GOVERNOR_NAME_SIZE 32

struct cpufreq_attributes {
	char governor[GOVERNOR_NAME_SIZE];
	uint64_t min_khz, max_khz;
	uint64_t setspeed_khz; /* NO_VALUE unless the governor is userspace */
};

struct cpufreq_policy {
	char *dir;
	struct cpumask cpus; /* those that are online */
	uint64_t *table_khz;
	size_t count; /* 0 while no CPU of it is online */
	char *governors; /* on offer, separated by spaces */

	struct cpufreq_attributes held; /* as last read or written */
	bool in_doubt; /* so that the next apply writes even what seems to be in place */
};

/* The N of each policyN, none if there is no cpufreq driver. */
void cpufreq_list(const char *root, struct cpumask *ret_numbers);

/* Fills a zeroed policy, or refreshes one after CPU hot-plug. An offline one is no error. */
int cpufreq_read(const char *root, unsigned number, struct cpufreq_policy *policy,
		 struct error *error);
void cpufreq_free(struct cpufreq_policy *policy);

bool cpufreq_offers(const struct cpufreq_policy *policy, const char *governor);

/* Whether it could follow that --cpu-freq. */
int cpufreq_check_request(const struct cpufreq_policy *policy,
			  const struct frequency_request *request, struct error *error);

/* Call it before reading the present frequency of many policies. */
void cpufreq_prepare_present(void);

/* What the kernel says it runs at, or NO_VALUE. */
uint64_t cpufreq_present_khz(const struct cpufreq_policy *policy);

/*
 * Journals and writes what differs, and makes no system call if nothing does. An untouched setting
 * writes the originals back, but leaves them in the journal: limits take effect later, and one that
 * was read again at once could be taken for an original. journal_forget() them a while after.
 * Audit a policy that was left untouched for long before changing it.
 */
int cpufreq_apply(struct cpufreq_policy *policy, const struct frequency_setting *setting,
		  struct journal *journal, struct error *error);

/* Whether the journal holds an original of it. */
bool cpufreq_is_changed(const struct cpufreq_policy *policy, const struct journal *journal);

/* Reads the attributes again, so that the next apply mends what another writer has changed. */
int cpufreq_audit(struct cpufreq_policy *policy);

/* Whether a failure to write is only a CPU going offline. */
bool cpufreq_went_offline(const struct cpufreq_policy *policy);

/* Joins its CPUs, and those that share a core with them, into one frequency domain. */
void cpufreq_join_domains(const struct cpufreq_policy *policy, struct frequency_domains *domains);

/* "userspace at 2GHz within 1GHz-3GHz". The caller frees it. */
char *cpufreq_attributes_format(const struct cpufreq_attributes *attributes);
