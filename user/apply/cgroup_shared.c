// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/cgroup_shared.h"

#include "apply/cgroup.h"
#include "apply/limit_table.h"
#include "base/file.h"

#define LEAST_QUOTA_US 1000 /* that the kernel takes */

/* Each is as the file has it. The owner's period stays. */
static char *lower_quota(const char *dir, const char *owners, uint64_t quota_us)
{
	const char *period_text = strchrnul(owners, ' ');
	uint64_t period_us = strtoull(period_text, NULL, 10) ?: QUOTA_PERIOD_US;
	long long owners_us = strtoll(owners, NULL, 10);

	if (quota_us == NO_VALUE)
		return xstrdup(owners);
	if (cgroups_are_v1())
		attribute_read_u64(dir, "cpu.cfs_period_us", &period_us);
	quota_us = MAX(quota_us * period_us / QUOTA_PERIOD_US, LEAST_QUOTA_US);
	if (owners_us > 0 && (uint64_t)owners_us <= quota_us)
		return xstrdup(owners);
	return xasprintf("%" PRIu64 "%s", quota_us, period_text);
}

int shared_quota_set(struct journal *journal, const char *cgroup, uint64_t quota_us,
		     struct error *error)
{
	AUTO_FREE char *dir = cgroup_sibling(cgroup, "cpu"), *present = NULL, *wanted = NULL;
	const char *file = limit_file(LIMIT_QUOTA), *owners = journal_original(journal, dir, file);
	int r;

	if (!owners && quota_us == NO_VALUE)
		return 0;
	r = attribute_read(dir, file, &present);
	if (r < 0)
		return error_errno(error, r, "cannot read %s/%s", dir, file);
	wanted = lower_quota(dir, owners ?: present, quota_us);
	if (!streq(wanted, present))
		r = journal_write_shared(journal, dir, file, wanted, error);
	if (r == 0 && streq(wanted, journal_original(journal, dir, file) ?: ""))
		journal_drop(journal, dir, file);
	return r;
}

bool shared_quota_check(struct journal *journal, const char *cgroup)
{
	AUTO_FREE char *dir = cgroup_sibling(cgroup, "cpu");
	bool overwritten = journal_is_overwritten(journal, dir, limit_file(LIMIT_QUOTA));

	if (overwritten)
		journal_drop(journal, dir, limit_file(LIMIT_QUOTA));
	return overwritten;
}

static bool has_file(const char *cgroup, const char *controller, const char *file)
{
	AUTO_FREE char *dir = cgroup_sibling(cgroup, controller);
	AUTO_FREE char *path = xasprintf("%s/%s", dir, file);

	return path_exists(path);
}

bool shared_quota_is_possible(const char *cgroup)
{
	return has_file(cgroup, "cpu", limit_file(LIMIT_QUOTA));
}

static const char *freezer_file(void)
{
	return cgroups_are_v1() ? "freezer.state" : "cgroup.freeze";
}

/* The journal has an entry for just as long as the freeze is ours. */
int shared_freeze_set(struct journal *journal, const char *cgroup, bool freeze, struct error *error)
{
	AUTO_FREE char *dir = cgroup_sibling(cgroup, "freezer");
	int r = 0;

	if (!freeze && !journal_original(journal, dir, freezer_file()))
		return 0;
	if (cgroup_is_told_to_freeze(cgroup) != freeze)
		r = cgroup_set_freeze(journal, cgroup, freeze, error);
	if (!cgroup_is_told_to_freeze(cgroup))
		journal_drop(journal, dir, freezer_file());
	return r;
}

bool shared_freeze_was_undone(const struct journal *journal, const char *cgroup)
{
	AUTO_FREE char *dir = cgroup_sibling(cgroup, "freezer");

	return journal_original(journal, dir, freezer_file()) && !cgroup_is_told_to_freeze(cgroup);
}

bool shared_freeze_is_possible(const char *cgroup)
{
	return has_file(cgroup, "freezer", freezer_file());
}

void shared_forget(struct journal *journal, const char *cgroup)
{
	AUTO_FREE char *cpu = cgroup_sibling(cgroup, "cpu");
	AUTO_FREE char *freezer = cgroup_sibling(cgroup, "freezer");

	journal_forget(journal, cpu);
	journal_forget(journal, freezer);
}
