// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/cgroup_limit.h"

#include "apply/cgroup_cpu.h"
#include "apply/cgroup_hugetlb.h"
#include "apply/cgroup_memory.h"
#include "apply/cgroup_tree.h"
#include "base/file.h"

int cgroup_read_limit(const char *cgroup, enum limit limit, uint64_t *ret)
{
	AUTO_FREE char *dir = NULL;

	if (limit < CEILING_COUNT)
		return cgroup_read_ceiling(cgroup, limit, ret);
	if (limit == LIMIT_QUOTA)
		return cgroup_read_quota(cgroup, ret);
	if (limit == LIMIT_HUGETLB)
		return MIN(cgroup_check_hugetlb_limit(cgroup, NO_VALUE, ret), 0);
	dir = cgroup_sibling(cgroup, limit_kinds[limit].controller);
	return limit_file(limit) ? attribute_read_u64(dir, limit_file(limit), ret) : -EOPNOTSUPP;
}

int cgroup_check_limit(const char *cgroup, struct limit_values written, enum limit limit,
		       uint64_t *ret)
{
	if (limit < CEILING_COUNT)
		return cgroup_check_ceiling(cgroup, written, limit, ret);
	if (limit == LIMIT_HUGETLB)
		return cgroup_check_hugetlb_limit(cgroup, written.of[limit], ret);
	return cgroup_read_limit(cgroup, limit, ret) ?: *ret != written.of[limit];
}

int cgroup_write_limit(struct journal *journal, const char *cgroup, enum limit limit,
		       uint64_t value, struct error *error)
{
	AUTO_FREE char *dir = cgroup_sibling(cgroup, limit_kinds[limit].controller);
	const char *file = limit_file(limit);
	int r;

	if (limit == LIMIT_HUGETLB)
		return cgroup_write_hugetlb_limit(cgroup, value, error);
	r = file ? journal_remember(journal, dir, file, error) : 0;
	if (r < 0 || !file)
		return r;
	if (limit == LIMIT_QUOTA)
		r = cgroup_write_quota(dir, value);
	else if (value == NO_VALUE)
		r = attribute_write(dir, file, "%s", journal_original(journal, dir, file));
	else
		r = attribute_write(dir, file, "%" PRIu64, value);
	return r < 0 ? error_errno(error, r, "cannot write %s/%s", dir, file) : 0;
}

bool cgroup_limit_was_written(const struct journal *journal, const char *cgroup, enum limit limit)
{
	AUTO_FREE char *dir = cgroup_sibling(cgroup, limit_kinds[limit].controller);

	return limit_file(limit) && journal_original(journal, dir, limit_file(limit));
}

uint64_t cgroup_outer_quota(const char *cgroup)
{
	AUTO_FREE char *level = xstrdup(cgroup);
	uint64_t lowest_us = NO_VALUE, quota_us;

	for (*strrchr(level, '/') = '\0'; strlen(level) > strlen(cgroup_top());
	     *strrchr(level, '/') = '\0')
		if (cgroup_read_quota(level, &quota_us) == 0)
			lowest_us = MIN(lowest_us, quota_us);
	return lowest_us;
}

bool cgroup_was_refused_a_task(const char *cgroup)
{
	AUTO_FREE char *dir = cgroup_sibling(cgroup, limit_kinds[LIMIT_TASKS].controller);
	uint64_t refusals = 0;

	return attribute_read_field(dir, "pids.events", "max", &refusals) == 0 && refusals > 0;
}
