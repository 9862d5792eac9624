// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/control/frequency.h"

/* The jobs' requests, gathered once for a pass over the policies. */
struct claims {
	struct job_claim *all;
	size_t count;
	struct frequency_claim *scratch;
	struct cpumask left_alone; /* of jobs whose frequency is not the agent's to choose */
};

static struct claims claims_gather(const struct frequency *frequency,
				   const struct node_snapshot *node)
{
	struct claims claims = {};

	if (node->now_ns < frequency->hands_off_until_ns || frequency->stopping)
		claims.left_alone = node->possible;
	for_each_busy_job(job, node) {
		struct frequency_claim claim = { .job = job->id, .priority = job->priority };
		const char *text = job->group.request.cpu_freq;
		struct error ignored;

		if (text && is_on_its_cpus(job) && (job->own_cpus || !wants_own_cpus(job)) &&
		    frequency_request_parse(text, &claim.request, &ignored) == 0)
			ARRAY_APPEND(
				claims.all, claims.count,
				(struct job_claim){ claim, job->own_cpus != NULL, own_cpus(job) });
		if (job->source->sets_frequency && !job_permits(job, CONTROL_FREQUENCY)) {
			struct cpumask cpus = node->possible;

			if (job->managers_cpus)
				cpumask_parse(job->managers_cpus, &cpus);
			cpumask_add(&claims.left_alone, &cpus);
		}
	}
	claims.scratch = xcalloc(claims.count, sizeof(*claims.scratch));
	return claims;
}

static void claims_free(struct claims *claims)
{
	free(claims->all);
	free(claims->scratch);
}

void frequency_follow_policies(struct frequency *frequency, const struct node_snapshot *node)
{
	while (frequency->count < node->policy_count)
		ARRAY_APPEND(
			frequency->policies, frequency->count,
			(struct policy_control){ .ceiling_khz = NO_VALUE, .forced_khz = NO_VALUE });
	for (size_t i = 0; i < frequency->count; i++) {
		struct policy_control *control = &frequency->policies[i];
		size_t count = node->policies[i].kernel.count;

		if (count > 0 && count != control->step_count)
			control->governor = governor_start(count);
		control->step_count = count;
		control->deferred &= count > 0;
	}
}

static void decide(struct policy_control *control, const struct node_snapshot *node, size_t index,
		   const struct claims *claims, struct actions *actions)
{
	const struct cpu_policy *policy = &node->policies[index];
	const struct cpufreq_policy *kernel = &policy->kernel;
	struct frequency_demands demands = {
		.table_khz = kernel->table_khz,
		.count = kernel->count,
		.claims = claims->scratch,
		.claim_count =
			claims_on_cpus(claims->all, claims->count, &kernel->cpus, claims->scratch),
		.forced_khz = control->forced_khz,
		.governor_khz =
			is_governing(node) ? kernel->table_khz[control->governor.index] : NO_VALUE,
		.ceiling_khz = NO_VALUE,
	};
	struct frequency_setting setting;

	if (cpumask_intersects(&claims->left_alone, &kernel->cpus)) {
		demands.claim_count = 0;
		demands.governor_khz = NO_VALUE;
	}
	control->wanted = frequency_resolve(&demands);
	demands.ceiling_khz = control->ceiling_khz;
	setting = frequency_resolve(&demands).setting;
	/* A calibration needs every policy at once, and changing a governor is slow. */
	if (control->wanted.decider == DECIDED_BY_FORCE)
		setting.mode = FREQUENCY_BOUNDED;
	/* Outside a job's range, the governor would need idle steps to come back into it. */
	if (control->wanted.follows_load)
		control->governor.index =
			CLAMP(control->governor.index, control->wanted.range.slowest,
			      control->wanted.range.fastest);
	if (kernel->in_doubt || !frequency_setting_equal(&setting, &policy->applied))
		act(actions, (struct action){ DO_FREQUENCY, .policy = index, .setting = setting });
	else
		control->deferred = false;
}

void frequency_decide(struct frequency *frequency, const struct node_snapshot *node,
		      struct actions *actions)
{
	CLEANUP(claims_free) struct claims claims = claims_gather(frequency, node);

	for (size_t i = 0; i < frequency->count; i++)
		if (policy_is_online(&node->policies[i]))
			decide(&frequency->policies[i], node, i, &claims, actions);
}

static int busiest_load(const struct frequency *frequency, const struct node_snapshot *node,
			const struct cpu_time *times, const struct cpumask *cpus)
{
	uint64_t most_ns = 0;

	for_each_cpu(cpu, cpus) {
		uint64_t busy_ns;

		if (cpu >= node->cpu_count)
			break;
		busy_ns = subtract_or_zero(times[cpu].busy_ns, frequency->times[cpu].busy_ns);
		if (node->settings->governor.consider_nice)
			busy_ns +=
				subtract_or_zero(times[cpu].nice_ns, frequency->times[cpu].nice_ns);
		most_ns = MAX(most_ns, busy_ns);
	}
	return governor_load(most_ns, node->now_ns - frequency->times_ns);
}

void frequency_govern(struct frequency *frequency, const struct node_snapshot *node,
		      const struct cpu_time *times, struct actions *actions)
{
	CLEANUP(claims_free) struct claims claims = claims_gather(frequency, node);
	struct governor_thresholds thresholds = thresholds_of(&node->settings->governor);

	for (size_t i = 0; i < frequency->count; i++) {
		struct policy_control *control = &frequency->policies[i];
		const struct cpufreq_policy *kernel = &node->policies[i].kernel;

		control->before = control->governor;
		control->before_khz = node->policies[i].applied.max_khz;
		if (kernel->count == 0 || frequency->times_ns == 0)
			continue;
		control->governor =
			governor_step(control->before, thresholds, kernel->table_khz, kernel->count,
				      busiest_load(frequency, node, times, &kernel->cpus));
		if (control->governor.index != control->before.index)
			decide(control, node, i, &claims, actions);
	}
	memcpy(frequency->times, times, node->cpu_count * sizeof(*times));
	frequency->times_ns = node->now_ns;
}

uint64_t frequency_wanted_khz(const struct frequency *frequency, const struct node_snapshot *node,
			      size_t index)
{
	const struct cpufreq_policy *kernel = &node->policies[index].kernel;

	if (kernel->count == 0)
		return NO_VALUE;
	return frequency->policies[index].wanted.setting.max_khz ?:
		kernel->table_khz[kernel->count - 1];
}
