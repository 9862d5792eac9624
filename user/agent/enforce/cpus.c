// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The one writer of cpufreq policies and of jobs' cpusets. */

#include "agent/enforce/enforce.h"
#include "apply/cgroup_cpu.h"

/* The kernel applies a limit from a work queue, and until then shows the old one. */
#define WRITE_SHOWS_AFTER_NS (50 * NS_PER_MS)
#define FORGET_AFTER_NS (500 * NS_PER_MS)

int policy_write(struct agent *agent, size_t index, const struct frequency_setting *setting,
		 struct error *error)
{
	struct cpu_policy *policy = &agent->node->policies[index];
	int r;

	/* The administrator may have changed a policy that was not ours. */
	if (!cpufreq_is_changed(&policy->kernel, agent->journal))
		cpufreq_audit(&policy->kernel);
	r = cpufreq_apply(&policy->kernel, setting, agent->journal, error);
	policy->failed = r < 0 && !cpufreq_went_offline(&policy->kernel);
	agent->node->rescan_due |= r < 0 && !policy->failed;
	if (r == 0) {
		policy->applied = *setting;
		policy->applied_ns = monotonic_ns();
	}
	return policy->failed ? r : 0;
}

bool policy_audit(struct agent *agent, size_t index, struct cpufreq_attributes *ret_written)
{
	struct cpu_policy *policy = &agent->node->policies[index];
	struct cpufreq_policy *kernel = &policy->kernel;
	uint64_t age_ns = subtract_or_zero(monotonic_ns(), policy->applied_ns);
	bool was_in_doubt = kernel->in_doubt, was_disputed = policy->disputed;

	*ret_written = kernel->held;
	if (policy->applied.mode == FREQUENCY_UNTOUCHED && !was_in_doubt) {
		if (age_ns >= FORGET_AFTER_NS)
			journal_forget(agent->journal, kernel->dir);
		return false;
	}
	if ((age_ns < WRITE_SHOWS_AFTER_NS && !was_in_doubt) || cpufreq_audit(kernel) < 0)
		return false;
	policy->disputed = kernel->in_doubt;
	/* Firmware can hold a limit down for hours, which is worth saying only once. */
	return !streq(ret_written->governor, kernel->held.governor) ||
		(kernel->in_doubt && !was_in_doubt && !was_disputed);
}

int cpuset_write(struct agent *agent, struct job *job, const char *list, struct error *error)
{
	int r = cgroup_set_cpus(agent->journal, job->group.cgroup, list, error);

	/* One that is starting or ending may have no cgroup just now. */
	if (r < 0 && group_is_live(&job->group) && !json_object_get(agent->warnings, "cpusets"))
		agent_warn(agent, "cpusets", "%s is not kept to its CPUs: %s",
			   group_label(&job->group).text, error->text);
	if (r < 0)
		return r;
	REPLACE_PTR(job->written_cpuset, xstrdup(list));
	return 0;
}
