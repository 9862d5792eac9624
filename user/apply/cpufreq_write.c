// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/cpufreq_write.h"

#include "apply/cpufreq_request.h"
#include "base/file.h"

#define AUDITS_PER_RETEST 256

static bool is_journalled(const struct cpufreq_policy *policy, const struct journal *journal,
			  const char *name)
{
	return journal_original(journal, policy->dir, name) != NULL;
}

bool cpufreq_is_changed(const struct cpufreq_policy *policy, const struct journal *journal)
{
	return is_journalled(policy, journal, GOVERNOR_FILE) ||
		is_journalled(policy, journal, MIN_FREQ_FILE) ||
		is_journalled(policy, journal, MAX_FREQ_FILE);
}

/* The kernel shows no minimum above the maximum, so this one may stand for any higher. */
static bool min_is_hidden(const struct cpufreq_policy *policy, const struct journal *journal)
{
	const struct cpufreq_attributes *read = &policy->read;

	return read->min_khz >= read->max_khz && read->max_khz < cpufreq_top_khz(policy) &&
		!is_journalled(policy, journal, MIN_FREQ_FILE);
}

static bool max_is_the_kernels(const struct cpufreq_policy *policy)
{
	return policy->limit_khz <= policy->read.max_khz;
}

/* What is not in the journal is still as the administrator has it. */
static int refresh(struct cpufreq_policy *policy, const struct journal *journal,
		   struct error *error)
{
	struct cpufreq_attributes before = policy->held, *held = &policy->held;
	int r = cpufreq_read_again(policy);

	if (r < 0)
		return error_errno(error, r, "cannot read the frequencies of %s", policy->dir);
	if (!is_journalled(policy, journal, GOVERNOR_FILE))
		*held = policy->read;
	held->min_khz = is_journalled(policy, journal, MIN_FREQ_FILE) ? before.min_khz :
									policy->read.min_khz;
	held->max_khz = is_journalled(policy, journal, MAX_FREQ_FILE) ? before.max_khz :
									policy->read.max_khz;
	return 0;
}

static int write_governor_name(const struct cpufreq_policy *policy, const char *governor,
			       struct error *error)
{
	int r = attribute_write(policy->dir, GOVERNOR_FILE, "%s", governor);

	if (r < 0)
		return error_errno(error, r, "cannot write %s to %s/" GOVERNOR_FILE, governor,
				   policy->dir);
	return 0;
}

/* New limits wait for a work queue, but naming the present governor again applies them at once. */
static int flush_and_refresh(struct cpufreq_policy *policy, const struct journal *journal,
			     struct error *error)
{
	AUTO_FREE char *governor = NULL;
	int r = attribute_read(policy->dir, GOVERNOR_FILE, &governor);

	if (r < 0)
		return error_errno(error, r, "cannot read %s/" GOVERNOR_FILE, policy->dir);
	r = write_governor_name(policy, governor, error);
	return r < 0 ? r : refresh(policy, journal, error);
}

static int write_khz(struct cpufreq_policy *policy, const char *name, uint64_t khz,
		     uint64_t *held_khz, struct error *error)
{
	int r;

	if (khz == *held_khz && !policy->in_doubt)
		return 0;
	policy->verified = false;
	r = khz == NO_MAX_KHZ ? cpufreq_lift_max(policy->dir) :
				attribute_write(policy->dir, name, "%" PRIu64, khz);
	if (r < 0)
		return error_errno(error, r, "cannot write %" PRIu64 " to %s/%s", khz, policy->dir,
				   name);
	*held_khz = khz;
	return 0;
}

static int record_khz(const struct cpufreq_policy *policy, struct journal *journal,
		      const char *name, uint64_t khz, struct error *error)
{
	AUTO_FREE char *text = xasprintf("%" PRIu64, khz);

	return journal_replace_value(journal, policy->dir, name, text, error);
}

/* The administrator's maximum, while it is at the top or hidden behind a limit of the kernel's. */
static uint64_t unseen_max_khz(const struct cpufreq_policy *policy)
{
	return policy->own_max_khz != NO_VALUE ? policy->own_max_khz : policy->unlimited_khz;
}

/* Whose a maximum is shows only by withdrawing the request: if it then rises, it was that. */
static int probe_max(struct cpufreq_policy *policy, struct journal *journal, struct error *error)
{
	uint64_t shown_khz = policy->read.max_khz;
	int r = record_khz(policy, journal, MAX_FREQ_FILE, shown_khz, error);

	if (r < 0)
		return r;
	r = write_khz(policy, MAX_FREQ_FILE, policy->unlimited_khz, &policy->held.max_khz, error);
	if (r < 0)
		journal_drop(journal, policy->dir, MAX_FREQ_FILE);
	r = r ?: flush_and_refresh(policy, journal, error);
	if (r < 0)
		return r;
	if (policy->read.max_khz < cpufreq_top_khz(policy))
		policy->limit_khz = policy->read.max_khz;
	if (policy->read.max_khz > shown_khz)
		policy->own_max_khz = shown_khz;
	if (unseen_max_khz(policy) == shown_khz)
		return 0;
	return record_khz(policy, journal, MAX_FREQ_FILE, unseen_max_khz(policy), error);
}

static bool max_is_unexplained(const struct cpufreq_policy *policy)
{
	return policy->read.max_khz < cpufreq_top_khz(policy) && !policy->firmware_says_so;
}

static int remember_max(struct cpufreq_policy *policy, struct journal *journal, struct error *error)
{
	int r = max_is_unexplained(policy) ? flush_and_refresh(policy, journal, error) : 0;

	if (r < 0)
		return r;
	if (policy->read.max_khz > policy->own_max_khz)
		policy->own_max_khz = NO_VALUE;
	if (max_is_unexplained(policy))
		return probe_max(policy, journal, error);
	/* What it shows is not what was requested, so it is written even if it seems in place. */
	policy->held.max_khz = unseen_max_khz(policy);
	policy->in_doubt |= policy->firmware_says_so;
	return record_khz(policy, journal, MAX_FREQ_FILE, unseen_max_khz(policy), error);
}

/* scaling_setspeed too reads as no more than the maximum. */
static int remember_governor(struct cpufreq_policy *policy,
			     const struct cpufreq_attributes *original, struct journal *journal,
			     struct error *error)
{
	uint64_t khz = original->setspeed_khz;
	int r = 0;

	if (khz != NO_VALUE)
		r = record_khz(policy, journal, SETSPEED_FILE,
			       khz >= policy->limit_khz ? cpufreq_top_khz(policy) : khz, error);
	return r ?:
		   journal_remember_value(journal, policy->dir, GOVERNOR_FILE, original->governor,
					  error);
}

static bool pins_by_speed(const struct cpufreq_policy *policy,
			  const struct frequency_setting *setting)
{
	return setting->mode == FREQUENCY_PINNED && cpufreq_offers(policy, USERSPACE_GOVERNOR);
}

/* The attributes that a setting needs, and that are not in the journal yet. */
struct needs {
	bool governor, min, max;
};

/* A request that cannot be read is best not overwritten, so each limit is taken only if need be. */
static struct needs needs_of(const struct cpufreq_policy *policy,
			     const struct frequency_setting *setting, const struct journal *journal)
{
	const struct cpufreq_attributes *read = &policy->read;
	bool has_max = is_journalled(policy, journal, MAX_FREQ_FILE);
	bool by_speed = pins_by_speed(policy, setting), hidden = min_is_hidden(policy, journal);
	bool has_own_speed = read->setspeed_khz != NO_VALUE;
	struct needs needs = {};

	if (setting->mode == FREQUENCY_UNTOUCHED)
		return needs;
	needs.governor = (by_speed || setting->governor || has_own_speed) &&
		!is_journalled(policy, journal, GOVERNOR_FILE);
	needs.max = !has_max &&
		(!by_speed || (hidden && setting->max_khz < read->min_khz) ||
		 (max_is_unexplained(policy) &&
		  (setting->max_khz > read->max_khz ||
		   (needs.governor && read->setspeed_khz == read->max_khz))));
	needs.min = !hidden && !is_journalled(policy, journal, MIN_FREQ_FILE) &&
		(has_max || needs.max || setting->min_khz < read->min_khz);
	return needs;
}

static int remember(struct cpufreq_policy *policy, const struct frequency_setting *setting,
		    struct journal *journal, struct error *error)
{
	struct needs needs = needs_of(policy, setting, journal);
	struct cpufreq_attributes original;
	int r;

	if (!needs.governor && !needs.min && !needs.max)
		return 0;
	r = refresh(policy, journal, error);
	original = policy->read;
	needs = needs_of(policy, setting, journal);
	if (r == 0 && needs.max)
		r = remember_max(policy, journal, error);
	if (r == 0 && needs_of(policy, setting, journal).min)
		r = record_khz(policy, journal, MIN_FREQ_FILE, policy->read.min_khz, error);
	if (r == 0 && needs.governor)
		r = remember_governor(policy, &original, journal, error);
	return r;
}

static void take_original(const struct cpufreq_policy *policy, const struct journal *journal,
			  const char *name, uint64_t *khz)
{
	const char *text = journal_original(journal, policy->dir, name);

	if (text)
		*khz = strtoull(text, NULL, 10);
}

static struct cpufreq_attributes originals(const struct cpufreq_policy *policy,
					   const struct journal *journal)
{
	const char *governor = journal_original(journal, policy->dir, GOVERNOR_FILE);
	struct cpufreq_attributes original = policy->held;

	if (governor)
		cpufreq_name_governor(&original, governor);
	take_original(policy, journal, MIN_FREQ_FILE, &original.min_khz);
	take_original(policy, journal, MAX_FREQ_FILE, &original.max_khz);
	take_original(policy, journal, SETSPEED_FILE, &original.setspeed_khz);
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
	} else if (pins_by_speed(policy, setting)) {
		cpufreq_name_governor(&wanted, USERSPACE_GOVERNOR);
		wanted.setspeed_khz = setting->max_khz;
		wanted.min_khz = MIN(wanted.min_khz, setting->min_khz);
		/* A minimum that is left alone gives way to the maximum. */
		wanted.max_khz = is_journalled(policy, journal, MIN_FREQ_FILE) ?
			MAX(wanted.max_khz, setting->max_khz) :
			setting->max_khz;
	} else {
		wanted.min_khz = setting->min_khz;
		wanted.max_khz = setting->max_khz;
	}
	if (setting->governor)
		cpufreq_name_governor(&wanted, setting->governor);
	return wanted;
}

static int write_limit(struct cpufreq_policy *policy, const struct journal *journal,
		       const char *name, uint64_t khz, uint64_t *held_khz, struct error *error)
{
	if (!is_journalled(policy, journal, name))
		return 0;
	return write_khz(policy, name, khz, held_khz, error);
}

/* Some kernels refuse a minimum above the maximum, even for a moment. */
static int write_limits(struct cpufreq_policy *policy, const struct cpufreq_attributes *wanted,
			const struct journal *journal, struct error *error)
{
	struct cpufreq_attributes *held = &policy->held;
	bool max_first = wanted->min_khz > held->max_khz;
	int r = 0;

	if (max_first)
		r = write_limit(policy, journal, MAX_FREQ_FILE, wanted->max_khz, &held->max_khz,
				error);
	if (r == 0)
		r = write_limit(policy, journal, MIN_FREQ_FILE, wanted->min_khz, &held->min_khz,
				error);
	if (r == 0 && !max_first)
		r = write_limit(policy, journal, MAX_FREQ_FILE, wanted->max_khz, &held->max_khz,
				error);
	return r;
}

static int write_governor(struct cpufreq_policy *policy, const struct cpufreq_attributes *wanted,
			  struct error *error)
{
	struct cpufreq_attributes *held = &policy->held;

	if (!streq(wanted->governor, held->governor) || policy->write_failed) {
		int r = write_governor_name(policy, wanted->governor, error);

		if (r < 0)
			return r;
		cpufreq_name_governor(held, wanted->governor);
		policy->verified = false;
	}
	if (wanted->setspeed_khz == NO_VALUE)
		return 0;
	return write_khz(policy, SETSPEED_FILE, wanted->setspeed_khz, &held->setspeed_khz, error);
}

int cpufreq_apply(struct cpufreq_policy *policy, const struct frequency_setting *setting,
		  struct journal *journal, struct error *error)
{
	int r = remember(policy, setting, journal, error);
	struct cpufreq_attributes wanted = attributes_for(policy, setting, journal);

	if (r == 0)
		r = write_limits(policy, &wanted, journal, error);
	if (r == 0 && is_journalled(policy, journal, GOVERNOR_FILE))
		r = write_governor(policy, &wanted, error);
	policy->in_doubt = policy->write_failed = r < 0;
	return r;
}

bool cpufreq_retake(struct cpufreq_policy *policy, const struct frequency_setting *setting,
		    struct journal *journal, struct cpufreq_repair *ret)
{
	struct cpufreq_attributes found;
	struct error ignored; /* the caller has the first */

	if (cpufreq_read_again(policy) < 0 || streq(policy->read.governor, policy->held.governor))
		return false;
	found = policy->read;
	if (cpufreq_apply(policy, setting, journal, &ignored) < 0 ||
	    flush_and_refresh(policy, journal, &ignored) < 0)
		return false;
	*ret = (struct cpufreq_repair){ found, policy->read };
	return true;
}

static bool attributes_equal(const struct cpufreq_attributes *a, const struct cpufreq_attributes *b)
{
	return streq(a->governor, b->governor) && a->min_khz == b->min_khz &&
		a->max_khz == b->max_khz && a->setspeed_khz == b->setspeed_khz;
}

/* Whether it reads as what is held would, under the kernel's limit. */
static bool reads_as_held(const struct cpufreq_policy *policy,
			  const struct cpufreq_attributes *held)
{
	const struct cpufreq_attributes *read = &policy->read;
	uint64_t top_khz = MIN(cpufreq_top_khz(policy), policy->limit_khz);

	return streq(read->governor, held->governor) &&
		MIN(read->max_khz, cpufreq_top_khz(policy)) == MIN(held->max_khz, top_khz) &&
		read->min_khz == MIN(held->min_khz, read->max_khz) &&
		(held->setspeed_khz == NO_VALUE ||
		 read->setspeed_khz == CLAMP(held->setspeed_khz, read->min_khz, read->max_khz));
}

static bool needs_more(const struct cpufreq_policy *policy, const struct frequency_setting *setting,
		       const struct journal *journal)
{
	struct needs needs = needs_of(policy, setting, journal);

	return needs.governor || needs.min || needs.max;
}

/* A limit that is taken for the kernel's may by now be another program's, at the same frequency. */
static bool limit_needs_retest(struct cpufreq_policy *policy, uint64_t last_limit_khz)
{
	if (policy->limit_khz == NO_VALUE)
		return last_limit_khz != NO_VALUE && policy->read.max_khz <= last_limit_khz;
	return !policy->firmware_says_so && ++policy->audits_under_limit % AUDITS_PER_RETEST == 0;
}

bool cpufreq_audit(struct cpufreq_policy *policy, const struct frequency_setting *setting,
		   struct journal *journal, struct cpufreq_repair *ret)
{
	struct cpufreq_attributes held = policy->held, last = policy->read;
	bool was_hidden = max_is_the_kernels(policy) || min_is_hidden(policy, journal);
	uint64_t last_limit_khz = policy->limit_khz;
	bool has_come_to_light;
	struct error ignored; /* the policy stays in doubt, and the next apply says why */

	if (refresh(policy, journal, &ignored) < 0)
		return false;
	if (!limit_needs_retest(policy, last_limit_khz) && !needs_more(policy, setting, journal) &&
	    (reads_as_held(policy, &held) ||
	     (policy->verified && attributes_equal(&last, &policy->read))))
		return false;
	policy->in_doubt = true;
	if (flush_and_refresh(policy, journal, &ignored) < 0)
		return false;
	/* A request of the administrator's that was there all along is nobody's fault. */
	has_come_to_light = was_hidden && needs_more(policy, setting, journal) &&
		policy->read.max_khz >= last.max_khz;
	ret->found = policy->held = policy->read;
	if (cpufreq_apply(policy, setting, journal, &ignored) < 0 ||
	    flush_and_refresh(policy, journal, &ignored) < 0)
		return false;
	ret->mended = policy->read;
	policy->verified = true;
	if (policy->read.max_khz < MIN(policy->held.max_khz, cpufreq_top_khz(policy)))
		policy->limit_khz = policy->read.max_khz;
	return !has_come_to_light && !attributes_equal(&ret->found, &ret->mended);
}
