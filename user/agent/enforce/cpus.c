// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The one writer of cpufreq policies and of jobs' cpusets. */

#include "agent/enforce/enforce.h"
#include "apply/cgroup.h"

/* The kernel applies a limit from a work queue, and until then shows the old one. */
#define WRITE_SHOWS_AFTER_NS (50 * NS_PER_MS)
#define FORGET_AFTER_NS (500 * NS_PER_MS)

/* Before Linux 5.19 every write gets EBUSY while any CPU is being plugged. About five seconds. */
#define BUSY_WRITES_LIMIT 500

static int apply_or_retake(struct cpu_policy *policy, const struct frequency_setting *setting,
			   struct journal *journal, struct error *error)
{
	int r = cpufreq_apply(&policy->kernel, setting, journal, error);

	if (r != -EINVAL || !cpufreq_retake(&policy->kernel, setting, journal, &policy->repair))
		return r;
	policy->retaken = true;
	return 0;
}

int policy_write(struct agent *agent, size_t index, const struct frequency_setting *setting,
		 struct error *error)
{
	struct cpu_policy *policy = &agent->node->policies[index];
	int r = apply_or_retake(policy, setting, agent->journal, error);
	bool went_offline = r < 0 && cpufreq_went_offline(&policy->kernel);
	bool is_busy = r == -EBUSY && !went_offline;

	policy->busy_writes = is_busy ? policy->busy_writes + 1 : 0;
	policy->failed = is_busy ? policy->busy_writes > BUSY_WRITES_LIMIT : r < 0 && !went_offline;
	agent->node->rescan_due |= went_offline;
	if (r == 0) {
		policy->applied = *setting;
		policy->applied_ns = monotonic_ns();
	}
	return policy->failed ? r : 0;
}

bool policy_audit(struct agent *agent, size_t index, struct cpufreq_repair *ret)
{
	struct cpu_policy *policy = &agent->node->policies[index];
	struct cpufreq_policy *kernel = &policy->kernel;
	uint64_t age_ns = subtract_or_zero(monotonic_ns(), policy->applied_ns);

	if (policy->retaken) {
		policy->retaken = false;
		*ret = policy->repair;
		return true;
	}
	/* One that is in doubt is about to be written anyway. */
	if (kernel->in_doubt || age_ns < WRITE_SHOWS_AFTER_NS)
		return false;
	if (policy->applied.mode == FREQUENCY_UNTOUCHED) {
		if (age_ns >= FORGET_AFTER_NS)
			journal_forget(agent->journal, kernel->dir);
		return false;
	}
	/* Switching turbo moves the limits, and on some drivers replaces the request too. */
	if (cpufreq_top_has_moved(CPU_SYSFS_ROOT, kernel)) {
		agent->node->rescan_due = true;
		return false;
	}
	return cpufreq_audit(kernel, &policy->applied, agent->journal, ret);
}

int cpuset_write(struct agent *agent, struct job *job, const char *list, struct error *error)
{
	int r;

	if (job->own_cpus && streq(list, job->own_cpus))
		cgroup_regain_v1_cpus(job->group.cgroup, list);
	r = cgroup_set_cpus(agent->journal, job->group.cgroup, list, error);
	/* One that is starting or ending may have no cgroup just now. */
	if (r < 0 && group_is_live(&job->group) && !json_object_get(agent->warnings, "cpusets"))
		agent_warn(agent, "cpusets", "%s is not kept to its CPUs: %s",
			   group_label(&job->group).text, error->text);
	if (r < 0)
		return r;
	REPLACE_PTR(job->written_cpuset, xstrdup(list));
	cgroup_refill_v1_cpuset(job->group.cgroup);
	return 0;
}

void cpuset_check(struct agent *agent, const struct group *group)
{
	struct cpumask own, found;

	if (!group->request.pin || !group->job->own_cpus || !group->job->written_cpuset ||
	    !streq(group->job->written_cpuset, group->job->own_cpus) ||
	    cpumask_parse(group->job->own_cpus, &own) < 0 ||
	    cgroup_read_cpus(group->cgroup, &found) < 0)
		return;
	cpumask_keep(&own, &agent->node->online);
	cpumask_keep(&found, &agent->node->online);
	if (!cpumask_equal(&own, &found))
		*group->job->written_cpuset = '\0';
}
