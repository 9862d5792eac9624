// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Keeps the joules: the node's, and each job's. */
#include "agent/control/power.h"

static void charge(const struct power *power, struct job *job, double joules)
{
	job->energy_joules = (isnan(job->energy_joules) ? 0 : job->energy_joules) + joules;
	job->energy_modelled |= power->meters.panel.choice.modelled;
}

/* CPU time that no reading covered costs what the job's other time does. */
static double owed_up_to(const struct power *power, const struct job *job, uint64_t cpu_ns)
{
	double rate = job->power.joules_per_cpu_second > 0 ? job->power.joules_per_cpu_second :
							     power->energy.joules_per_cpu_second;

	return rate * (double)subtract_or_zero(cpu_ns, job->power.charged_cpu_ns) / NS_PER_SEC;
}

static double charge_up_to(const struct power *power, struct job *job, uint64_t cpu_ns)
{
	double joules = owed_up_to(power, job, cpu_ns);

	charge(power, job, joules);
	job->power.charged_cpu_ns = MAX(job->power.charged_cpu_ns, cpu_ns);
	return joules;
}

static void discount_from_outer(const struct node_snapshot *node, const struct job *job)
{
	uint64_t new_cpu_ns = subtract_or_zero(
		job->group.usage.cpu_ns, MAX(job->power.seen_cpu_ns, job->power.charged_cpu_ns));
	struct job *outer = job_around(node->jobs, job);

	for (int depth = 0; outer && depth < GROUP_DEPTH_LIMIT; depth++) {
		outer->power.seen_cpu_ns += new_cpu_ns;
		outer->power.charged_cpu_ns += new_cpu_ns;
		outer = job_around(node->jobs, outer);
	}
}

/* The jobs around count that time too. The newest come first, as they are the innermost. */
void energy_discount_inner(const struct node_snapshot *node, const struct job *only)
{
	const struct job *job;

	if (only) {
		discount_from_outer(node, only);
		return;
	}
	TAILQ_FOREACH_REVERSE(job, &node->jobs->busy, job_list, idle.link)
		if (has_cpu_time(job))
			discount_from_outer(node, job);
}

static void account_job(const struct power *power, struct job *job, double watts, double seconds)
{
	struct job_power *account = &job->power;
	uint64_t interval_cpu_ns = (uint64_t)(account->busy_cpus * seconds * NS_PER_SEC);

	account->watts = watts;
	if (account->busy_cpus > 0)
		account->joules_per_cpu_second = watts / account->busy_cpus;
	/* There is a backlog after the meter has failed or the agent has been away. */
	charge_up_to(power, job, subtract_or_zero(account->seen_cpu_ns, interval_cpu_ns));
	charge(power, job, watts * seconds);
	account->charged_cpu_ns = account->seen_cpu_ns;
	account->charged_ns = power->interval_start_ns;
}

/* By the GPUs' counters, as its gpu_energy_joules are. */
static void charge_gpus(struct power *power, const struct node_snapshot *node, struct job *job)
{
	double joules = job->gpus.energy_joules - job->power.charged_gpu_joules;

	if (!(joules > 0))
		return;
	job->power.charged_gpu_joules = job->gpus.energy_joules;
	if (!node->settings->gpus.power || !power_has_meter(&power->meters))
		return;
	charge(power, job, joules);
	power->gpus.charged_joules += joules;
}

/* Moves the jobs' GPUs out of the idle watts, as far as the reading shows them yet. */
static void share_gpu_watts(struct power *power, const struct power_view *view)
{
	struct power_split *split = &power->split;
	double watts = 0, shown_watts;

	for (size_t i = 0; i < view->snapshot.job_count; i++)
		watts += fmax(view->jobs[i]->gpus.watts, 0);
	shown_watts = MIN(watts, split->gpu_watts);
	for (size_t i = 0; shown_watts > 0 && i < view->snapshot.job_count; i++)
		view->jobs[i]->power.watts +=
			fmax(view->jobs[i]->gpus.watts, 0) * shown_watts / watts;
	split->idle_watts -= shown_watts;
	split->gpu_watts -= shown_watts;
}

static void account_gpus(struct power *power, const struct power_view *view, double seconds)
{
	double missed_joules = power->gpus.counted_joules - power->gpus.watts * seconds;
	double charged_joules;

	if (!power_meter_used_sees_gpus(&power->meters)) {
		power->energy.joules += missed_joules;
		power->energy.idle_joules += missed_joules;
	}
	/* What the node's total never had, as while the agent was away, stays out of it. */
	charged_joules = MIN(power->gpus.charged_joules, MAX(power->energy.idle_joules, 0));
	power->energy.jobs_joules += charged_joules;
	power->energy.idle_joules -= charged_joules;
	power->gpus.charged_joules = 0;
	share_gpu_watts(power, view);
}

void energy_account(struct power *power, const struct power_view *view, double seconds)
{
	AUTO_FREE double *job_watts = xcalloc(view->snapshot.job_count, sizeof(double));

	if (isnan(power->watts)) {
		power->energy.unmetered_seconds += seconds;
		power->gpus.charged_joules = 0;
		return;
	}
	if (power_is_modelled(power))
		power->modelled_joules += power->watts * seconds;
	power->split = power_split(&power->estimator, &view->snapshot, job_watts);
	energy_add_interval(&power->energy, &power->estimator, &view->snapshot, &power->split,
			    job_watts, seconds);
	for (size_t i = 0; i < view->snapshot.job_count; i++)
		account_job(power, view->jobs[i], job_watts[i], seconds);
	if (power->gpus.count > 0)
		account_gpus(power, view, seconds);
}

void energy_charge_gpus(struct power *power, const struct node_snapshot *node)
{
	for_each_busy_job(job, node)
		charge_gpus(power, node, job);
}

double energy_so_far(const struct power *power, const struct node_snapshot *node,
		     const struct job *job)
{
	if (power->readings == 0 || !power_has_meter(&power->meters))
		return NAN;
	return fmax(job->energy_joules, 0) + owed_up_to(power, job, job->group.usage.cpu_ns);
}

void energy_close_job(struct power *power, const struct node_snapshot *node, struct job *job)
{
	uint64_t cpu_ns = job->group.usage.cpu_ns;

	if (power->readings == 0 || !power_has_meter(&power->meters) || !job->group.cgroup ||
	    cpu_ns == NO_VALUE)
		return;
	charge_gpus(power, node, job);
	energy_discount_inner(node, job);
	charge_up_to(power, job, job->power.seen_cpu_ns);
	power->energy.settled_joules += charge_up_to(power, job, cpu_ns);
}
