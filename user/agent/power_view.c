// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Builds the policy's snapshot from the tick's sample, the cpufreq policies and the jobs. */

#include "agent/frequency.h"
#include "agent/power_state.h"
#include "agent/source.h"
#include "base/file.h"

/* With no cap only the energy split needs frequencies, and reading one can interrupt its CPU. */
#define UNCAPPED_READS_PER_INTERVAL 8
#define AFFINITY_READINGS 5
#define AFFINITY_THREADS_LIMIT 256

static void follow_policies(struct agent *agent)
{
	struct power *power = agent->power;
	size_t count = frequency_policy_count(agent) + 1;

	if (count == power->policy_count)
		return;
	/* The estimator knows nothing of frequencies if it started before there was a driver. */
	if (power->policy_count == 1)
		power->estimator = (struct power_estimator){
			.layout = power->estimator.layout,
			.layout_is_meter = power->estimator.layout_is_meter,
		};
	power->policies = xreallocarray(power->policies, count, sizeof(*power->policies));
	for (size_t i = subtract_or_zero(power->policy_count, 1); i < count; i++)
		power->policies[i] = (struct policy_power){ .ceiling_khz = NO_VALUE };
	power->policy_count = count;
}

/* Which policy each CPU belongs to; the last one if it has none. The caller frees the array. */
static size_t *map_cpus(struct agent *agent)
{
	unsigned count = host.probes->cpu_count(agent->probes);
	size_t *policy_of = xcalloc(count, sizeof(size_t));

	for (unsigned cpu = 0; cpu < count; cpu++)
		policy_of[cpu] = agent->power->policy_count - 1;
	for (size_t i = 0; i < frequency_policy_count(agent); i++)
		for_each_cpu(cpu, &frequency_policy(agent, i)->cpus)
			if (cpu < count)
				policy_of[cpu] = i;
	return policy_of;
}

static void sample_loads(struct agent *agent, double interval_ns)
{
	struct power *power = agent->power;
	AUTO_FREE size_t *policy_of = map_cpus(agent);

	for (size_t i = 0; i < power->policy_count; i++)
		power->policies[i].busy_cpus = 0;
	for (unsigned cpu = 0; agent->cpu_times && cpu < host.probes->cpu_count(agent->probes);
	     cpu++) {
		struct cpu_time now = agent->cpu_times[cpu], before = power->cpu_times[cpu];
		uint64_t busy_ns = subtract_or_zero(now.busy_ns + now.nice_ns,
						    before.busy_ns + before.nice_ns);

		power->policies[policy_of[cpu]].busy_cpus += fmin((double)busy_ns / interval_ns, 1);
		power->cpu_times[cpu] = now;
	}
}

static void sample_frequencies(struct agent *agent)
{
	struct power *power = agent->power;
	size_t count = frequency_policy_count(agent);
	bool reads_all = power->cap_watts > 0 || power->calibrating_until_ns ||
		power->meter.source == METER_MODEL || power->readings < power->cap_reading + 2;
	size_t reads = reads_all ? count : MIN(count, UNCAPPED_READS_PER_INTERVAL);

	for (size_t i = 0; i < count; i++)
		power->policies[i].last_khz = power->policies[i].khz;
	while (reads-- > 0) {
		size_t i = power->next_to_read++ % count;
		struct policy_power *policy = &power->policies[i];
		const struct cpufreq_policy *kernel = frequency_policy(agent, i);

		if (kernel->count == 0)
			continue;
		policy->khz = cpufreq_present_khz(kernel);
		if (policy->khz == NO_VALUE)
			policy->khz = MIN(frequency_wanted_khz(agent, i), policy->ceiling_khz);
	}
}

/* Returns how many threads the cgroup has. */
static uint64_t add_affinities(const char *cgroup, struct cpumask *cpus)
{
	AUTO_FREE char *list = NULL;
	uint64_t count = 0;
	char *rest = NULL;

	if (attribute_read(cgroup, "cgroup.threads", &list) < 0)
		return 0;
	for (char *word = strtok_r(list, "\n", &rest); word && count < AFFINITY_THREADS_LIMIT;
	     word = strtok_r(NULL, "\n", &rest), count++) {
		struct cpumask allowed = { 0 };

		host.processes->affinity((pid_t)strtol(word, NULL, 10), &allowed);
		cpumask_add(cpus, &allowed);
	}
	return count;
}

/* A job that pins its own threads, with taskset or MPI, is on separate CPUs just the same. */
static void learn_affinity(struct job *job)
{
	uint64_t readings = job->agent->power->readings, threads = 0;
	struct cpumask cpus = { 0 };

	if (readings < job->power.next_affinity_reading)
		return;
	job->power.next_affinity_reading = readings + AFFINITY_READINGS;
	free(TAKE_PTR(job->power.affinity));
	if (job->group.usage.tasks > AFFINITY_THREADS_LIMIT)
		return;
	for_each_step(step, job)
		if (group_is_active(&step->group))
			threads += add_affinities(step->group.cgroup, &cpus);
	if (threads < job->group.usage.tasks || cpumask_count(&cpus) == 0)
		return;
	job->power.affinity = xcalloc(1, sizeof(cpus));
	*job->power.affinity = cpus;
}

double power_sample(struct agent *agent)
{
	struct power *power = agent->power;
	double interval_ns = (double)MAX(agent->tick_ns - power->interval_start_ns, 1);

	power->interval_start_ns = agent->tick_ns;
	follow_policies(agent);
	sample_loads(agent, interval_ns);
	sample_frequencies(agent);
	power_discount_from_users(agent, NULL);
	for_each_job(job, agent) {
		if (!has_cpu_time(job))
			continue;
		job->power.busy_cpus =
			(double)subtract_or_zero(job->group.usage.cpu_ns, job->power.seen_cpu_ns) /
			interval_ns;
		job->power.seen_cpu_ns = job->group.usage.cpu_ns;
	}
	return interval_ns / NS_PER_SEC;
}

/* Joins policies into pools, each named by one of its members. */
struct pooling {
	struct power_policy *policies;
	size_t *policy_of;
	unsigned cpu_count;
	struct cpumask shared; /* online, and no job's own */
	bool shared_joined;
};

static size_t pool_of(struct power_policy *policies, size_t index)
{
	while (policies[index].pool != index)
		index = policies[index].pool = policies[policies[index].pool].pool;
	return index;
}

static size_t place(struct pooling *pooling, const struct cpumask *cpus, bool join)
{
	unsigned first = MIN(cpumask_next(cpus, 0), pooling->cpu_count - 1);
	size_t pool = pool_of(pooling->policies, pooling->policy_of[first]);

	if (!join || (cpus == &pooling->shared && pooling->shared_joined))
		return pool;
	pooling->shared_joined |= cpus == &pooling->shared;
	for_each_cpu(cpu, cpus)
		if (cpu < pooling->cpu_count)
			pooling->policies[pool_of(pooling->policies, pooling->policy_of[cpu])]
				.pool = pool;
	return pool;
}

static void describe_policies(struct agent *agent, struct pooling *pooling)
{
	const struct power *power = agent->power;
	size_t last = power->policy_count - 1;

	for (size_t i = 0; i <= last; i++) {
		const struct cpufreq_policy *kernel = i < last ? frequency_policy(agent, i) : NULL;
		struct power_policy *policy = &pooling->policies[i];

		/* CPUs that nothing slows count as running at the fastest. */
		*policy = (struct power_policy){ .pool = i,
						 .busy_cpus = power->policies[i].busy_cpus,
						 .khz = NO_VALUE,
						 .top_khz = NO_VALUE,
						 .ceiling_khz = power->policies[i].ceiling_khz };
		if (!kernel || kernel->count == 0)
			continue;
		policy->table_khz = kernel->table_khz;
		policy->step_count = kernel->count;
		policy->top_khz = frequency_wanted_khz(agent, i);
		policy->khz = power->policies[i].khz ?: policy->top_khz;
		policy->last_khz = power->policies[i].last_khz;
		policy->steered = power->policies[i].steered &&
			policy->ceiling_khz == power->policies[i].opening_ceiling_khz;
	}
	pooling->shared = *frequency_online_cpus(agent);
	for_each_cpu(cpu, &pooling->shared)
		if (cpu < pooling->cpu_count)
			pooling->policies[pooling->policy_of[cpu]].cpus++;
	for_each_job(job, agent) {
		struct cpumask own;

		if (!job->own_cpus || cpumask_parse(job->own_cpus, &own) < 0)
			continue;
		cpumask_remove(&pooling->shared, &own);
		for_each_cpu(cpu, &own) {
			struct power_policy *policy = &pooling->policies[pooling->policy_of[MIN(
				cpu, pooling->cpu_count - 1)]];

			policy->top_khz = MIN(policy->top_khz, admitted_khz(job));
		}
	}
}

static struct power_job describe_job(struct job *job, struct pooling *pooling)
{
	const struct group *group = &job->group;
	bool capped = job->agent->power->cap_watts > 0, ours = job_permits(job, CONTROL_POWER);
	const struct step *command = job_main_step(job);
	const struct cpumask *cpus = &pooling->shared;
	struct cpumask own;
	struct power_job entry = {
		.priority = job->priority,
		.busy_cpus = job->power.busy_cpus,
		.may_throttle = ours,
		.may_freeze = ours && job->agent->settings->power.freeze &&
			job_permits(job, CONTROL_SUSPEND) && !(command && command->protect) &&
			!group_is_ending(group),
		.limit = { group->limits.power_quota_cpus > 0 ? group->limits.power_quota_cpus :
								NO_QUOTA,
			   group->holds == HOLD_POWER },
	};

	if (capped && power_job_is_active(&entry))
		learn_affinity(job);
	if (capped && job->power.affinity)
		cpus = job->power.affinity;
	else if (job->own_cpus && cpumask_parse(job->own_cpus, &own) == 0)
		cpus = &own;
	entry.pool = place(pooling, cpus, !capped || power_job_is_active(&entry));
	entry.size_cpus = MIN(cpumask_count(cpus), MAX(group->usage.tasks, 1));
	if (group->request.cpus > 0 && !group->limits.has_own_cpus)
		entry.size_cpus = MIN(entry.size_cpus, group->request.cpus);
	return entry;
}

struct power_view power_view(struct agent *agent)
{
	struct power *power = agent->power;
	struct pooling pooling = { .cpu_count = host.probes->cpu_count(agent->probes) };
	struct power_view view = { 0 };
	size_t count = 0;

	follow_policies(agent);
	pooling.policy_of = map_cpus(agent);
	pooling.policies = view.policies = xcalloc(power->policy_count, sizeof(*view.policies));
	describe_policies(agent, &pooling);
	for_each_job(job, agent) {
		size_t index = count;

		if (!has_cpu_time(job))
			continue;
		ARRAY_APPEND(view.jobs, index, job);
		ARRAY_APPEND(view.entries, count, describe_job(job, &pooling));
	}
	for (size_t i = 0; i < count; i++)
		view.entries[i].pool = pool_of(view.policies, view.entries[i].pool);
	for (size_t i = 0; i < power->policy_count; i++)
		view.policies[i].pool = pool_of(view.policies, i);
	free(pooling.policy_of);
	view.snapshot = (struct power_snapshot){ view.policies, power->policy_count, view.entries,
						 count, power->watts };
	return view;
}

void power_view_free(struct power_view *view)
{
	free(view->policies);
	free(view->entries);
	free(view->jobs);
}
