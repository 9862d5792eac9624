// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Describes the snapshot to the rule that admits jobs under a power cap. */

#include "agent/control/power.h"
#include "base/units.h"

/* By then a new job's draw has reached even a late meter. */
#define BOOKED_READINGS (METER_LAG_LIMIT + 3)

static bool is_admitting(const struct power *power)
{
	return power->own_cap_watts > 0 && power->estimator.started;
}

/* One that this round has just resumed is still held. A pod's containers are never preempted. */
static bool is_drawing(const struct job *job)
{
	if (job->group.holds == HOLD_PREEMPTION)
		for_each_step(step, job)
			if (group_is_active(&step->group) && !step->schedule.preempted &&
			    (!job->source->is_external || step_stands_for_job(step)))
				return true;
	return (job->group.state == STATE_RUNNING && !job->group.holds) ||
		group_is_launching(&job->group);
}

double power_job_watts(const struct power *power, const struct job *job)
{
	bool booked = power->readings < job->power.booked_until_reading;

	return is_drawing(job) ? MAX(job->power.watts, booked ? job->power.booked_watts : 0) : 0;
}

/* A suspended job is charged for its GPUs, but no preemption would free those watts. */
static double idle_gpu_watts(const struct power *power, const struct node_snapshot *node)
{
	double watts = power->split.gpu_watts;

	if (power->gpus.count > 0)
		for_each_job(job, node)
			watts += is_drawing(job) ? 0 :
						   MIN(job->power.watts, fmax(job->gpus.watts, 0));
	return watts;
}

static struct live_power describe_node(const struct power *power, const struct node_snapshot *node)
{
	const struct power_settings *settings = &node->settings->power;
	double gpu_watts = idle_gpu_watts(power, node);

	return (struct live_power){
		.estimator = &power->estimator,
		.cap_watts = power->own_cap_watts,
		.reserved_watts = settings->reserved_watts,
		.other_watts = settings->other_watts,
		.has_gpus = power->gpus.count > 0,
		.idle_gpu_watts = gpu_watts,
		.rest_watts = power->split.rest_watts + gpu_watts,
		.system_watts = power->split.system_watts,
		.reachable = power->verdict.reachable,
		.strategy = settings->strategy,
	};
}

double power_capacity_watts(const struct power *power, const struct node_snapshot *node)
{
	struct live_power live = describe_node(power, node);

	return is_admitting(power) ? live_capacity_watts(&live) : INFINITY;
}

struct power_fit power_check_job(const struct power *power, const struct node_snapshot *node,
				 const struct job *job)
{
	struct live_power live = describe_node(power, node);
	const struct cpufreq_policy *fastest;

	if (!is_admitting(power))
		return (struct power_fit){ .fits = true, .khz = NO_VALUE };
	fastest = fastest_policy(node);
	live.table_khz = fastest ? fastest->table_khz : NULL;
	live.step_count = fastest ? fastest->count : 0;
	live.cpus = cpumask_count(&node->online);
	live.job_gpu_watts = power_gpus_least_watts(&power->gpus, node, job);
	for_each_job(other, node) {
		if (other != job && is_drawing(other)) {
			live.has_jobs = true;
			live.jobs_watts += power_job_watts(power, other);
		}
	}
	return live_power_fit(&live, job->group.request.cpus, job->group.request.cpu_freq);
}

void power_explain_wait(const struct power *power, const struct node_snapshot *node,
			const struct power_fit *fit, struct error *ret_reason)
{
	double job_cap_watts = power->own_cap_watts - node->settings->power.reserved_watts;

	error_format(ret_reason,
		     "waits for power (%s): with it the node would draw %s, and the cap %s %s",
		     fit->reason, format_watts(job_cap_watts + fit->lacking_watts).text,
		     job_cap_watts < power->own_cap_watts ? "less PowerReserved is" : "is",
		     format_watts(job_cap_watts).text);
}

struct power_fit power_book_job(const struct power *power, const struct node_snapshot *node,
				struct job *job)
{
	struct power_fit fit = power_check_job(power, node, job);

	job->power.booked_watts = fit.watts;
	job->power.booked_until_reading = power->readings + BOOKED_READINGS;
	return fit;
}

void power_admit_job(const struct power *power, const struct node_snapshot *node, struct job *job,
		     struct actions *actions)
{
	struct power_fit fit = power_book_job(power, node, job);

	job->power.admitted_khz = fit.khz;
	job->power.admitted_cap_watts = power->own_cap_watts;
	if (admitted_khz(power, job) == NO_VALUE)
		return;
	power_pass_ceilings(power, node);
	act_event(actions,
		  (struct event){ "power_admit", &job->group, false, "khz", json_null(),
				  event_value(fit.khz) },
		  "%s runs at up to %s, where it adds about %s under the cap of %s",
		  group_label(&job->group).text, format_khz(fit.khz).text,
		  format_watts(fit.watts).text, format_watts(power->own_cap_watts).text);
}
