// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Keeps the joules: the node's, and each job's. */
#include "agent/power_state.h"

static void charge(struct job *job, double joules)
{
	job->energy_joules = (isnan(job->energy_joules) ? 0 : job->energy_joules) + joules;
	job->energy_modelled |= job->agent->power->meter.source == METER_MODEL;
}

/* CPU time that no reading covered costs what the job's other time does. */
static double owed_up_to(const struct job *job, uint64_t cpu_ns)
{
	double rate = job->power.joules_per_cpu_second > 0 ?
		job->power.joules_per_cpu_second :
		job->agent->power->energy.joules_per_cpu_second;

	return rate * (double)subtract_or_zero(cpu_ns, job->power.charged_cpu_ns) / NS_PER_SEC;
}

static double charge_up_to(struct job *job, uint64_t cpu_ns)
{
	double joules = owed_up_to(job, cpu_ns);

	charge(job, joules);
	job->power.charged_cpu_ns = MAX(job->power.charged_cpu_ns, cpu_ns);
	return joules;
}

/* The jobs that are users' slices. They are few, so each other job is held against these alone. */
static size_t list_users(struct agent *agent, struct job ***ret)
{
	size_t count = 0;

	for_each_job(job, agent)
		if (job->source == SOURCE_USER && job->group.cgroup)
			ARRAY_APPEND(*ret, count, job);
	return count;
}

static void discount_from_user(const struct job *job, struct job **users, size_t count)
{
	uint64_t new_cpu_ns = subtract_or_zero(
		job->group.usage.cpu_ns, MAX(job->power.seen_cpu_ns, job->power.charged_cpu_ns));

	if (job->source == SOURCE_USER || new_cpu_ns == 0)
		return;
	for (size_t i = 0; i < count; i++) {
		const char *rest = skip_prefix(job->group.cgroup, users[i]->group.cgroup);

		if (rest && *rest == '/') {
			users[i]->power.seen_cpu_ns += new_cpu_ns;
			users[i]->power.charged_cpu_ns += new_cpu_ns;
			return;
		}
	}
}

void power_discount_from_users(struct agent *agent, const struct job *only)
{
	AUTO_FREE struct job **users = NULL;
	size_t count = agent->logins ? list_users(agent, &users) : 0;

	if (count == 0)
		return;
	for_each_job(job, agent)
		if (only ? job == only : has_cpu_time(job))
			discount_from_user(job, users, count);
}

static void account_job(struct job *job, double watts, double seconds)
{
	struct job_power *account = &job->power;
	uint64_t interval_cpu_ns = (uint64_t)(account->busy_cpus * seconds * NS_PER_SEC);

	account->watts = watts;
	if (account->busy_cpus > 0)
		account->joules_per_cpu_second = watts / account->busy_cpus;
	/* There is a backlog after the meter has failed or the agent has been away. */
	charge_up_to(job, subtract_or_zero(account->seen_cpu_ns, interval_cpu_ns));
	charge(job, watts * seconds);
	account->charged_cpu_ns = account->seen_cpu_ns;
}

/* What a CPU-second would cost now, which must be known even while nothing runs. */
static double mean_rate(const struct power *power, const struct power_snapshot *snapshot)
{
	double watts = 0, weights = 0;

	for (size_t i = 0; i < snapshot->policy_count; i++) {
		const struct power_policy *policy = &snapshot->policies[i];
		double weight = policy->busy_cpus + 0.001 * policy->cpus;

		watts += weight * power_cpu_watts(&power->estimator, policy->khz);
		weights += weight;
	}
	return weights > 0 ? watts / weights : 0;
}

void power_account(struct agent *agent, const struct power_view *view, double seconds)
{
	struct power *power = agent->power;
	struct energy_totals *totals = &power->energy;
	AUTO_FREE double *job_watts = xcalloc(view->snapshot.job_count, sizeof(double));
	double from_system;

	if (isnan(power->watts)) {
		totals->unmetered_seconds += seconds;
		return;
	}
	power->split = power_split(&power->estimator, &view->snapshot, job_watts);
	totals->joules_per_cpu_second = mean_rate(power, &view->snapshot);
	for (size_t i = 0; i < view->snapshot.job_count; i++) {
		account_job(view->jobs[i], job_watts[i], seconds);
		totals->jobs_joules += job_watts[i] * seconds;
	}
	/* The last moments of jobs that have ended look like the system's in this interval. */
	from_system = MIN(totals->settled_joules, power->split.system_watts * seconds);
	power->split.system_watts -= from_system / seconds;
	totals->joules += power->watts * seconds;
	totals->jobs_joules += totals->settled_joules;
	totals->system_joules += power->split.system_watts * seconds;
	totals->idle_joules +=
		power->split.idle_watts * seconds - (totals->settled_joules - from_system);
	totals->settled_joules = 0;
}

double power_job_joules(const struct job *job)
{
	const struct power *power = job->agent->power;

	if (power->readings == 0 || power->meter.source == METER_NONE)
		return NAN;
	return fmax(job->energy_joules, 0) + owed_up_to(job, job->group.usage.cpu_ns);
}

void power_settle_job(struct job *job)
{
	struct power *power = job->agent->power;
	uint64_t cpu_ns = job->group.usage.cpu_ns;

	free(TAKE_PTR(job->power.affinity));
	if (power->readings == 0 || power->meter.source == METER_NONE || !job->group.cgroup ||
	    cpu_ns == NO_VALUE)
		return;
	power_discount_from_users(job->agent, job);
	charge_up_to(job, job->power.seen_cpu_ns);
	power->energy.settled_joules += charge_up_to(job, cpu_ns);
}
