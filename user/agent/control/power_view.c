// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Describes the snapshot's CPUs, GPUs and jobs to the power cap. */

#include "agent/control/power.h"
#include "policy/power/pooling.h"

#define AFFINITY_READINGS 5

/* Which part each CPU belongs to; the last one if it has none. The caller frees the array. */
static size_t *map_cpus(const struct power *power, const struct node_snapshot *node)
{
	size_t *part_of = xcalloc(node->cpu_count, sizeof(size_t));

	for (unsigned cpu = 0; cpu < node->cpu_count; cpu++)
		part_of[cpu] = power->part_count - 1;
	for (size_t i = 0; i < power->part_count; i++) {
		const struct cpumask *cpus =
			power_describe_part(power, node, i, &(struct power_policy){});

		if (cpus)
			for_each_cpu(cpu, cpus)
				if (cpu < node->cpu_count)
					part_of[cpu] = i;
	}
	return part_of;
}

static void take_loads(struct power *power, const struct node_snapshot *node, double interval_ns)
{
	AUTO_FREE size_t *part_of = map_cpus(power, node);

	for (size_t i = 0; i < power->part_count; i++) {
		struct power_part *part = &power->parts[i];
		struct power_policy seen;

		power_describe_part(power, node, i, &seen);
		part->busy_cpus = 0;
		part->last_khz = part->khz;
		if (seen.step_count > 0)
			part->khz = seen.khz == NO_VALUE ? MIN(seen.top_khz, part->ceiling_khz) :
							   seen.khz;
	}
	for (unsigned cpu = 0; node->cpu_times && cpu < node->cpu_count; cpu++) {
		struct cpu_time now = node->cpu_times[cpu], before = power->cpu_times[cpu];
		uint64_t busy_ns = subtract_or_zero(now.busy_ns + now.nice_ns,
						    before.busy_ns + before.nice_ns);

		power->parts[part_of[cpu]].busy_cpus += fmin((double)busy_ns / interval_ns, 1);
		power->cpu_times[cpu] = now;
	}
}

double power_end_interval(struct power *power, const struct node_snapshot *node)
{
	double interval_ns = (double)MAX(node->tick_ns - power->interval_start_ns, 1);

	power->interval_start_ns = node->tick_ns;
	take_loads(power, node, interval_ns);
	energy_discount_inner(node, NULL);
	for_each_busy_job(job, node) {
		if (!has_cpu_time(job))
			continue;
		job->power.busy_cpus =
			(double)subtract_or_zero(job->group.usage.cpu_ns, job->power.seen_cpu_ns) /
			interval_ns;
		job->power.seen_cpu_ns = job->group.usage.cpu_ns;
	}
	return interval_ns / NS_PER_SEC;
}

static void describe_parts(const struct power *power, const struct node_snapshot *node,
			   struct pooling *pooling)
{
	for (size_t i = 0; i < power->part_count; i++) {
		const struct power_part *part = &power->parts[i];
		struct power_policy *policy = &pooling->policies[i];

		power_describe_part(power, node, i, policy);
		if (policy->step_count == 0)
			continue;
		policy->khz = part->khz ?: policy->top_khz;
		policy->last_khz = part->last_khz;
		policy->steered = part->steered && part->ceiling_khz == part->opening_ceiling_khz;
	}
	pooling->shared = node->online;
	for_each_cpu(cpu, &pooling->shared)
		if (cpu < pooling->cpu_count)
			pooling->policies[pooling->policy_of[cpu]].cpus++;
	for_each_busy_job(job, node) {
		struct cpumask own;

		if (!job->own_cpus || cpumask_parse(job->own_cpus, &own) < 0)
			continue;
		cpumask_remove(&pooling->shared, &own);
		for_each_cpu(cpu, &own) {
			size_t part = pooling->policy_of[MIN(cpu, pooling->cpu_count - 1)];
			uint64_t *top_khz = &pooling->policies[part].top_khz;

			*top_khz = MIN(*top_khz, admitted_khz(power, job));
		}
	}
}

/* A frequency domain with several policies is a core, with a policy for each thread. */
static void merge_cores(const struct node_snapshot *node, struct pooling *pooling)
{
	for (size_t i = 0; i < node->frequency_domains.count; i++) {
		const struct cpumask *cpus = &node->frequency_domains.sets[i];
		size_t leader = pooling->policy_of[MIN(cpumask_next(cpus, 0), node->cpu_count - 1)];

		for_each_cpu(cpu, cpus) {
			size_t part = pooling->policy_of[MIN(cpu, node->cpu_count - 1)];

			if (part != leader && pooling->policies[part].step_count > 0 &&
			    pooling->policies[leader].step_count > 0)
				pooling_merge_siblings(pooling->policies, leader, part);
		}
	}
}

static struct power_job entry_of(const struct power *power, const struct job *job)
{
	const struct group *group = &job->group;

	return (struct power_job){
		.priority = job->priority,
		.busy_cpus = job->power.busy_cpus,
		.may_throttle = job_permits(job, CONTROL_POWER),
		.limit = { group->limits.power_quota_cpus ?: NO_QUOTA, group->holds == HOLD_POWER },
		.feeds_gpu = power->gpus.count > 0 && job->gpus.load > 0,
	};
}

static void describe_gpus(const struct power *power, const struct node_snapshot *node,
			  struct power_view *view)
{
	view->snapshot.gpus = view->gpus = xcalloc(power->gpus.count, sizeof(*view->gpus));
	view->snapshot.gpu_count = power->gpus.count;
	for (size_t i = 0; i < power->gpus.count; i++) {
		struct power_gpu *gpu = &view->gpus[i];
		const struct job *job;

		*gpu = power->gpus.parts[i].state;
		job = power_gpu_job(node, i, &gpu->shared);
		for (size_t j = 0; job && j < view->snapshot.job_count; j++) {
			if (view->jobs[j] != job)
				continue;
			gpu->job = &view->entries[j];
			view->entries[j].feeds_gpu |= !gpu->draw.idle;
		}
	}
}

/* A job that pins its own threads, with taskset or MPI, is on separate CPUs just the same. */
bool power_wants_affinity(const struct power *power, struct job *job)
{
	struct power_job entry = entry_of(power, job);

	if (power->cap_watts == 0 || !has_cpu_time(job) || !power_job_is_active(&entry) ||
	    power->readings < job->power.next_affinity_reading)
		return false;
	job->power.next_affinity_reading = power->readings + AFFINITY_READINGS;
	return true;
}

static struct power_job describe_job(const struct power *power, const struct node_snapshot *node,
				     struct job *job, struct pooling *pooling)
{
	const struct group *group = &job->group;
	const struct step *command = job_main_step(job);
	const struct cpumask *cpus = &pooling->shared;
	struct power_job entry = entry_of(power, job);
	bool capped = power->cap_watts > 0;
	struct cpumask own;

	entry.may_freeze = entry.may_throttle && node->settings->power.freeze &&
		job_permits(job, CONTROL_SUSPEND) && !(command && command->protect) &&
		!group_is_ending(group);
	if (capped && job->affinity)
		cpus = job->affinity;
	else if (job->own_cpus && cpumask_parse(job->own_cpus, &own) == 0)
		cpus = &own;
	entry.pool = pooling_place(pooling, cpus, !capped || power_job_is_active(&entry));
	entry.size_cpus = MIN(cpumask_count(cpus), MAX(group->usage.tasks, 1));
	if (group->request.cpus > 0 && !group->limits.has_own_cpus)
		entry.size_cpus = MIN(entry.size_cpus, group->request.cpus);
	return entry;
}

/* A counter covers the whole interval. Any other meter that is read seldom shows only its end. */
static double drift_cpus(const struct power *power, const struct node_snapshot *node)
{
	const struct meter *meter = power_meter_used(&power->meters);
	const struct settings *settings = node->settings;
	double cpus = 0;

	if ((meter->source != METER_FILE && meter->source != METER_ACPI) ||
	    settings->power.interval_ns <= MAX(settings->sample_interval_ns, meter->interval_ns))
		return 0;
	for (unsigned cpu = 0; cpu < node->cpu_count; cpu++)
		cpus += node->cpu_loads[cpu].load;
	for (size_t i = 0; i < power->part_count; i++)
		cpus -= power->parts[i].busy_cpus;
	return cpus;
}

struct power_view power_view(const struct power *power, const struct node_snapshot *node,
			     bool with_idle_jobs)
{
	struct power_view view = { .policies = xcalloc(power->part_count, sizeof(*view.policies)) };
	AUTO_FREE size_t *part_of = map_cpus(power, node);
	struct pooling pooling = { view.policies, part_of, .cpu_count = node->cpu_count };
	size_t count = 0;

	describe_parts(power, node, &pooling);
	merge_cores(node, &pooling);
	for (struct job *job = NULL; (job = next_job(node->jobs, job, with_idle_jobs));) {
		size_t index = count;

		if (!has_cpu_time(job))
			continue;
		ARRAY_APPEND(view.jobs, index, job);
		ARRAY_APPEND(view.entries, count, describe_job(power, node, job, &pooling));
	}
	for (size_t i = 0; i < count; i++)
		view.entries[i].pool = pool_of(view.policies, view.entries[i].pool);
	for (size_t i = 0; i < power->part_count; i++)
		view.policies[i].pool = pool_of(view.policies, i);
	view.snapshot = (struct power_snapshot){ view.policies, power->part_count, view.entries,
						 count, .watts = power->watts };
	view.snapshot.drift_cpus = drift_cpus(power, node);
	if (power->gpus.count > 0)
		describe_gpus(power, node, &view);
	return view;
}

void power_view_free(struct power_view *view)
{
	free(view->policies);
	free(view->entries);
	free(view->jobs);
	free(view->gpus);
}
