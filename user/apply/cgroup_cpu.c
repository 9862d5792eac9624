// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/cgroup_cpu.h"

#include <libgen.h>
#include <math.h>
#include <sys/stat.h>

#include "apply/cgroup_tree.h"
#include "apply/limit_table.h"
#include "base/file.h"

#define CPUSET "cpuset.cpus"

/* The period of a v1 cgroup is a file of its own, which is left as it is. */
static uint64_t v1_period_us(const char *dir)
{
	uint64_t period_us = QUOTA_PERIOD_US;

	attribute_read_u64(dir, "cpu.cfs_period_us", &period_us);
	return period_us;
}

int cgroup_write_quota(const char *dir, uint64_t quota_us)
{
	const char *file = limit_file(LIMIT_QUOTA);

	if (cgroups_are_v1() && quota_us == NO_VALUE)
		return attribute_write(dir, file, "-1");
	if (cgroups_are_v1())
		return attribute_write(dir, file, "%" PRIu64,
				       quota_us * v1_period_us(dir) / QUOTA_PERIOD_US);
	if (quota_us == NO_VALUE)
		return attribute_write(dir, file, "max %d", QUOTA_PERIOD_US);
	return attribute_write(dir, file, "%" PRIu64 " %d", quota_us, QUOTA_PERIOD_US);
}

int cgroup_read_quota(const char *cgroup, uint64_t *ret_us)
{
	AUTO_FREE char *dir = cgroup_sibling(cgroup, "cpu"), *text = NULL;
	int r = attribute_read(dir, limit_file(LIMIT_QUOTA), &text);
	long long quota_us;
	uint64_t period_us;
	char *rest;

	if (r < 0)
		return r;
	quota_us = strtoll(text, &rest, 10);
	period_us = *rest ? strtoull(rest, NULL, 10) : v1_period_us(dir);
	*ret_us = quota_us > 0 && period_us ? quota_us * QUOTA_PERIOD_US / period_us : NO_VALUE;
	return 0;
}

int cgroup_read_cpu_time(const char *cgroup, uint64_t *ret_ns)
{
	AUTO_FREE char *dir = cgroup_sibling(cgroup, "cpuacct");
	uint64_t used_us;
	int r;

	if (cgroups_are_v1())
		return attribute_read_u64(dir, "cpuacct.usage", ret_ns);
	r = attribute_read_field(dir, "cpu.stat", "usage_usec", &used_us);
	if (r == 0)
		*ret_ns = used_us * NS_PER_US;
	return r;
}

int cgroup_read_throttled(const char *cgroup, uint64_t *ret_ns)
{
	AUTO_FREE char *dir = cgroup_sibling(cgroup, "cpu");
	uint64_t us = 0;
	int r;

	if (cgroups_are_v1())
		return attribute_read_field(dir, "cpu.stat", "throttled_time", ret_ns);
	r = attribute_read_field(dir, "cpu.stat", "throttled_usec", &us);
	if (r == 0)
		*ret_ns = us * NS_PER_US;
	return r;
}

const char *cgroup_quota_limit_file(const char *cgroup)
{
	uint64_t quota_us = NO_VALUE;

	cgroup_read_quota(cgroup, &quota_us);
	return quota_us == NO_VALUE ? NULL : limit_file(LIMIT_QUOTA);
}

void cgroup_read_allowed_cpus(const char *cgroup, struct cpumask *ret)
{
	const char *file = cgroups_are_v1() ? "cpuset.effective_cpus" : CPUSET ".effective";
	AUTO_FREE char *dir = cgroup_sibling(cgroup, "cpuset");

	while (skip_prefix(dir, CGROUP_ROOT) && attribute_read_cpus(dir, file, ret) < 0)
		*strrchr(dir, '/') = '\0';
}

int cgroup_read_cpus(const char *cgroup, struct cpumask *ret)
{
	AUTO_FREE char *dir = cgroup_sibling(cgroup, "cpuset");

	return attribute_read_cpus(dir, CPUSET, ret);
}

/* v1 refuses a CPU that the parent lacks. v2 passes over it, and left with none takes the parent's.
 */
static char *keep_to_parent(const char *dir, const char *list)
{
	AUTO_FREE char *parent = xstrdup(dir);
	struct cpumask wanted = {}, allowed = {};

	cpumask_parse(list, &wanted);
	attribute_read_cpus(dirname(parent), CPUSET, &allowed);
	if (cpumask_intersects(&allowed, &wanted))
		cpumask_keep(&allowed, &wanted);
	return cpumask_format(&allowed);
}

static int inherit_if_empty(const char *dir, const char *parent, const char *name)
{
	AUTO_FREE char *own = NULL, *inherited = NULL;
	int r = attribute_read(dir, name, &own);

	if (r < 0 || *own)
		return r;
	return attribute_read(parent, name, &inherited) ?:
							  attribute_write(dir, name, "%s", inherited);
}

/* From the outside in. Returns those of the CPUs that the root has, which are the online ones. */
static struct cpumask regain_above(const char *dir, struct cpumask cpus)
{
	AUTO_FREE char *copy = xstrdup(dir), *list = NULL;
	const char *parent = dirname(copy);
	struct cpumask has = {}, wide;

	if (!streq(parent, CGROUP_ROOT "/cpuset")) {
		AUTO_FREE char *above = xstrdup(parent);

		cpus = regain_above(parent, cpus);
		/* A crash may have left it empty, and it must not end up with only these. */
		inherit_if_empty(parent, dirname(above), CPUSET);
	}
	attribute_read_cpus(parent, CPUSET, &has);
	if (streq(parent, CGROUP_ROOT "/cpuset"))
		cpumask_keep(&cpus, &has);
	wide = has;
	cpumask_add(&wide, &cpus);
	list = cpumask_format(&wide);
	if (!cpumask_equal(&wide, &has))
		attribute_write(parent, CPUSET, "%s", list);
	return cpus;
}

void cgroup_regain_v1_cpus(const char *cgroup, const char *list)
{
	AUTO_FREE char *dir = cgroup_sibling(cgroup, "cpuset");
	struct cpumask cpus;

	if (skip_prefix(dir, CGROUP_ROOT "/cpuset/") && cgroups_are_v1() &&
	    cpumask_parse(list, &cpus) == 0)
		regain_above(dir, cpus);
}

int cgroup_set_cpus(struct journal *journal, const char *cgroup, const char *list,
		    struct error *error)
{
	AUTO_FREE char *dir = cgroup_sibling(cgroup, "cpuset");
	AUTO_FREE char *fitted = cgroups_are_v1() ? keep_to_parent(dir, list) : NULL;
	int r = journal_remember(journal, dir, CPUSET, error);

	if (r < 0)
		return r;
	r = journal_write_cpuset(journal, dir, fitted ?: list);
	return r < 0 ? error_errno(error, r, "cannot write %s to %s/" CPUSET, list, dir) : 0;
}

bool cgroup_cpus_were_set(const struct journal *journal, const char *cgroup)
{
	AUTO_FREE char *dir = cgroup_sibling(cgroup, "cpuset");

	return journal_original(journal, dir, CPUSET) != NULL;
}

static int create_cpuset(const char *dir)
{
	AUTO_FREE char *parent = xstrdup(dir);
	int r;

	if (streq(dirname(parent), CGROUP_ROOT))
		return 0;
	r = create_cpuset(parent);
	if (r == 0)
		r = make_directories(dir, 0755);
	return r				      ?:
		inherit_if_empty(dir, parent, CPUSET) ?:
							inherit_if_empty(dir, parent, "cpuset.mems");
}

int cgroup_create_v1_cpuset(const char *cgroup, struct error *error)
{
	AUTO_FREE char *dir = cgroup_sibling(cgroup, "cpuset");
	int r = create_cpuset(dir);

	return r < 0 ? error_errno(error, r, "cannot create the cpuset %s", dir) : 0;
}

const char *cgroup_cpuset_limit_file(const char *cgroup)
{
	struct cpumask own = {}, missing = {};

	attribute_read_cpus("/sys/devices/system/cpu", "online", &missing);
	attribute_read_cpus(cgroup, CPUSET, &own);
	cpumask_remove(&missing, &own);
	return cpumask_count(&own) && cpumask_count(&missing) ? CPUSET : NULL;
}
