// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/cpufreq.h"

#include "base/file.h"
#include "base/units.h"
#include "policy/frequency_table.h"

#define GOVERNOR "scaling_governor"
#define MIN_FREQ "scaling_min_freq"
#define MAX_FREQ "scaling_max_freq"
#define SETSPEED "scaling_setspeed"
#define USERSPACE "userspace"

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

static void read_listed_table(struct cpufreq_policy *policy)
{
	AUTO_FREE char *text = NULL;
	char *next;

	if (attribute_read(policy->dir, "scaling_available_frequencies", &text) < 0)
		return;
	next = text;
	for (uint64_t khz; (khz = strtoull(next, &next, 10)) > 0 && khz <= KHZ_LIMIT;)
		ARRAY_APPEND(policy->table_khz, policy->count, khz);
	if (policy->count > 0)
		policy->count = frequency_table_sort(policy->table_khz, policy->count);
}

static int derive_table(struct cpufreq_policy *policy)
{
	uint64_t min_khz, max_khz = 0;
	int r = attribute_read_u64(policy->dir, "cpuinfo_min_freq", &min_khz);

	if (r == 0)
		r = attribute_read_u64(policy->dir, "cpuinfo_max_freq", &max_khz);
	if (r < 0)
		return r;
	if (max_khz == 0 || max_khz > KHZ_LIMIT)
		return -ERANGE;
	policy->count = frequency_table_derive(min_khz, max_khz, &policy->table_khz);
	return 0;
}

static void set_governor(struct cpufreq_attributes *attributes, const char *governor)
{
	snprintf(attributes->governor, sizeof(attributes->governor), "%s", governor);
}

static int read_attributes(const char *dir, struct cpufreq_attributes *ret)
{
	struct cpufreq_attributes attributes = { .setspeed_khz = NO_VALUE };
	AUTO_FREE char *governor = NULL;
	int r = attribute_read(dir, GOVERNOR, &governor);

	if (r == 0)
		r = attribute_read_u64(dir, MIN_FREQ, &attributes.min_khz);
	if (r == 0)
		r = attribute_read_u64(dir, MAX_FREQ, &attributes.max_khz);
	if (r < 0)
		return r;
	set_governor(&attributes, governor);
	if (streq(governor, USERSPACE))
		attribute_read_u64(dir, SETSPEED, &attributes.setspeed_khz);
	*ret = attributes;
	return 0;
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
	int r;

	cpufreq_free(policy);
	policy->dir = xasprintf("%s/cpufreq/policy%u", root, number);
	policy->in_doubt = true;
	/* With all its CPUs offline, the list is empty on older kernels and busy on newer. */
	r = attribute_read_cpus(policy->dir, "affected_cpus", &policy->cpus);
	if (r == -EBUSY || (r == 0 && cpumask_count(&policy->cpus) == 0))
		return 0;
	if (r == 0)
		r = read_attributes(policy->dir, &policy->held);
	if (r == 0)
		read_listed_table(policy);
	if (r == 0 && policy->count == 0)
		r = derive_table(policy);
	if (r < 0)
		return error_errno(error, r, "cannot read the frequencies of %s", policy->dir);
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

/*
 * Older x86 kernels sleep 10 ms in each read of scaling_cur_freq to measure that CPU, unless it was
 * measured lately. Opening /proc/cpuinfo measures them all in one such sleep.
 */
void cpufreq_prepare_present(void)
{
	host.files->peek("/proc/cpuinfo", &(struct stat){}, NULL, 0);
}

uint64_t cpufreq_present_khz(const struct cpufreq_policy *policy)
{
	uint64_t khz;

	return attribute_read_u64(policy->dir, "scaling_cur_freq", &khz) < 0 ? NO_VALUE : khz;
}

bool cpufreq_is_changed(const struct cpufreq_policy *policy, const struct journal *journal)
{
	return journal_original(journal, policy->dir, GOVERNOR) ||
		journal_original(journal, policy->dir, MIN_FREQ);
}

int cpufreq_audit(struct cpufreq_policy *policy)
{
	struct cpufreq_attributes before = policy->held, *now = &policy->held;
	int r = read_attributes(policy->dir, now);

	policy->in_doubt |= !streq(now->governor, before.governor) ||
		now->min_khz != before.min_khz || now->max_khz != before.max_khz ||
		now->setspeed_khz != before.setspeed_khz;
	return r;
}

static void take_original(const struct cpufreq_policy *policy, const struct journal *journal,
			  const char *name, uint64_t *khz)
{
	const char *text = journal_original(journal, policy->dir, name);

	if (text)
		*khz = strtoull(text, NULL, 10);
}

/* What is not in the journal is still as the administrator has it. */
static struct cpufreq_attributes originals(const struct cpufreq_policy *policy,
					   const struct journal *journal)
{
	const char *governor = journal_original(journal, policy->dir, GOVERNOR);
	struct cpufreq_attributes original = policy->held;

	if (governor) {
		set_governor(&original, governor);
		original.setspeed_khz = NO_VALUE;
	}
	take_original(policy, journal, MIN_FREQ, &original.min_khz);
	take_original(policy, journal, MAX_FREQ, &original.max_khz);
	take_original(policy, journal, SETSPEED, &original.setspeed_khz);
	return original;
}

static struct cpufreq_attributes attributes_for(const struct cpufreq_policy *policy,
						const struct frequency_setting *setting,
						const struct journal *journal)
{
	struct cpufreq_attributes wanted = originals(policy, journal);

	if (setting->mode == FREQUENCY_UNTOUCHED)
		return wanted;
	if (setting->mode == FREQUENCY_CAPPED) {
		wanted.min_khz = MIN(wanted.min_khz, setting->max_khz);
		wanted.max_khz = MIN(wanted.max_khz, setting->max_khz);
	} else if (setting->mode == FREQUENCY_PINNED && cpufreq_offers(policy, USERSPACE)) {
		set_governor(&wanted, USERSPACE);
		wanted.setspeed_khz = setting->max_khz;
		wanted.min_khz = MIN(wanted.min_khz, setting->min_khz);
		wanted.max_khz = MAX(wanted.max_khz, setting->max_khz);
	} else {
		wanted.min_khz = setting->min_khz;
		wanted.max_khz = setting->max_khz;
	}
	if (setting->governor) {
		set_governor(&wanted, setting->governor);
		wanted.setspeed_khz = NO_VALUE;
	}
	return wanted;
}

static int write_khz(const struct cpufreq_policy *policy, const char *name, uint64_t khz,
		     uint64_t *held_khz, struct error *error)
{
	int r;

	if (khz == *held_khz && !policy->in_doubt)
		return 0;
	r = attribute_write(policy->dir, name, "%" PRIu64, khz);
	if (r < 0)
		return error_errno(error, r, "cannot write %" PRIu64 " to %s/%s", khz, policy->dir,
				   name);
	*held_khz = khz;
	return 0;
}

/* Some kernels refuse a minimum above the maximum, even for a moment. */
static int write_limits(struct cpufreq_policy *policy, const struct cpufreq_attributes *wanted,
			struct error *error)
{
	struct cpufreq_attributes *held = &policy->held;

	if (wanted->min_khz > held->max_khz)
		return write_khz(policy, MAX_FREQ, wanted->max_khz, &held->max_khz, error) ?:
			write_khz(policy, MIN_FREQ, wanted->min_khz, &held->min_khz, error);
	return write_khz(policy, MIN_FREQ, wanted->min_khz, &held->min_khz, error) ?:
		write_khz(policy, MAX_FREQ, wanted->max_khz, &held->max_khz, error);
}

static int write_governor(struct cpufreq_policy *policy, const struct cpufreq_attributes *wanted,
			  struct error *error)
{
	struct cpufreq_attributes *held = &policy->held;

	if (!streq(wanted->governor, held->governor)) {
		int r = attribute_write(policy->dir, GOVERNOR, "%s", wanted->governor);

		if (r < 0)
			return error_errno(error, r, "cannot write %s to %s/" GOVERNOR,
					   wanted->governor, policy->dir);
		set_governor(held, wanted->governor);
		held->setspeed_khz = NO_VALUE;
	}
	if (wanted->setspeed_khz == NO_VALUE)
		return 0;
	return write_khz(policy, SETSPEED, wanted->setspeed_khz, &held->setspeed_khz, error);
}

/* Each of a pair changes how the other reads, so both are recorded before either is written. */
static int remember(const struct cpufreq_policy *policy, const struct cpufreq_attributes *wanted,
		    struct journal *journal, struct error *error)
{
	const struct cpufreq_attributes *held = &policy->held;
	bool changes_governor = !streq(wanted->governor, held->governor) ||
		wanted->setspeed_khz != held->setspeed_khz;
	int r = 0;

	if (changes_governor && !journal_original(journal, policy->dir, GOVERNOR)) {
		if (held->setspeed_khz != NO_VALUE)
			r = journal_remember(journal, policy->dir, SETSPEED, error);
		r = r ?: journal_remember(journal, policy->dir, GOVERNOR, error);
	}
	if (r == 0 && (wanted->min_khz != held->min_khz || wanted->max_khz != held->max_khz))
		r = journal_remember(journal, policy->dir, MAX_FREQ, error) ?:
			journal_remember(journal, policy->dir, MIN_FREQ, error);
	return r;
}

int cpufreq_apply(struct cpufreq_policy *policy, const struct frequency_setting *setting,
		  struct journal *journal, struct error *error)
{
	struct cpufreq_attributes wanted = attributes_for(policy, setting, journal);
	int r = remember(policy, &wanted, journal, error);

	if (r == 0 && journal_original(journal, policy->dir, MIN_FREQ))
		r = write_limits(policy, &wanted, error);
	if (r == 0 && journal_original(journal, policy->dir, GOVERNOR))
		r = write_governor(policy, &wanted, error);
	policy->in_doubt = r < 0;
	return r;
}

void cpufreq_join_domains(const struct cpufreq_policy *policy, struct frequency_domains *domains)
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
	if (governor && !streq(governor, "userspace") && !cpufreq_offers(policy, governor))
		return error_set(error, -EINVAL, "this node has no governor %s; it has: %s",
				 governor, policy->governors ?: "none");
	return frequency_request_resolve(request, policy->table_khz, policy->count, &range, error);
}
