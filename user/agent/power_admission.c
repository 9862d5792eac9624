// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Puts the live node to the same admission rule that `plan power` uses. */
#include "agent/power_admission.h"

#include "agent/events.h"
#include "agent/frequency.h"
#include "agent/power_state.h"
#include "base/units.h"

/* By then a new job's draw has reached even a late meter. */
#define BOOKED_READINGS (METER_LAG_LIMIT + 3)

static bool is_admitting(const struct power *power)
{
	return power->own_cap_watts > 0 && power->estimator.started;
}

static bool is_drawing(const struct job *job)
{
	return (job->group.state == STATE_RUNNING && !job->group.holds) ||
		group_is_launching(&job->group);
}

double power_job_watts(const struct job *job)
{
	bool booked = job->agent->power->readings < job->power.booked_until_reading;

	return is_drawing(job) ? MAX(job->power.watts, booked ? job->power.booked_watts : 0) : 0;
}

/* The clocks of idle CPUs are left out, since the cap sheds those first. */
static double jobless_watts(const struct power *power)
{
	return power->split.rest_watts + power->split.system_watts;
}

double power_capacity_watts(struct agent *agent)
{
	const struct power *power = agent->power;

	if (!is_admitting(power))
		return INFINITY;
	return MAX(power->own_cap_watts - agent->settings->power.reserved_watts -
			   jobless_watts(power),
		   0);
}

/* A layout's figures belong together, so its idle watts are used with its cores'. */
static double rest_watts(const struct agent *agent)
{
	const struct power_settings *settings = &agent->settings->power;

	return settings->layout ? mw_to_watts(settings->layout->idle_mw) + settings->other_watts :
				  agent->power->split.rest_watts;
}

/* On a full node the system's work has no CPUs of its own, so it adds nothing. */
static int64_t loaded_mw(const struct agent *agent, double cpus, uint64_t khz)
{
	return watts_to_mw(rest_watts(agent) +
			   cpus * estimator_table_watts(&agent->power->estimator, khz));
}

/* The node as a layout would describe it now. The caller frees step_mw. */
static struct power_node describe_node(struct agent *agent, const struct job *candidate)
{
	const struct power *power = agent->power;
	const struct cpufreq_policy *fastest = frequency_fastest_policy(agent);
	double cpus = cpumask_count(frequency_online_cpus(agent)), watts = jobless_watts(power);
	struct power_node node = {
		.idle_mw = watts_to_mw(power->estimator.layout ? rest_watts(agent) : watts),
		.max_mw = loaded_mw(agent, cpus, NO_VALUE),
		.cores = (uint64_t)cpus,
		.step_count = fastest ? fastest->count : 0,
		.step_khz = fastest ? fastest->table_khz : NULL,
		/* Whatever the table says, an unreachable cap has no room. */
		.state = power->verdict.reachable ? NODE_IDLE : NODE_BUSY,
		.selected = true,
	};

	node.step_mw = xcalloc(node.step_count, sizeof(int64_t));
	for (size_t i = 0; i < node.step_count; i++)
		node.step_mw[i] = loaded_mw(agent, cpus, node.step_khz[i]);
	for_each_job(job, agent) {
		if (job != candidate && is_drawing(job)) {
			node.state = NODE_BUSY;
			watts += power_job_watts(job);
		}
	}
	node.current_mw = node.state == NODE_BUSY ? watts_to_mw(watts) : node.idle_mw;
	node.max_mw = MAX(node.max_mw, node.current_mw);
	return node;
}

static struct power_admission ask(struct job *job, struct power_node *node)
{
	const struct power_settings *settings = &job->agent->settings->power;
	const struct request *asked = &job->group.request;
	struct power_model model = { node, 1, .has_frequencies = true };
	struct power_admission admission = { .admit = true, .khz = NO_VALUE };
	struct frequency_request frequency;
	/* A job that names no frequency may run at any: the live cap will choose. */
	struct power_request request = {
		.cap_mw = MAX(watts_to_mw(job->agent->power->own_cap_watts), 1),
		.reserved_mw = watts_to_mw(settings->reserved_watts),
		.cpus = asked->cpus > 0 ? MIN(asked->cpus, (double)node->cores) : 1,
		.frequency = &frequency,
		.strategy = asked->cpu_freq ? settings->strategy : STRATEGY_GREEDY,
	};
	struct error error;
	size_t culprit;

	/* A request that the table cannot meet is the frequency module's to refuse. */
	if (frequency_request_parse(asked->cpu_freq ?: "low-high", &frequency, &error) == 0)
		power_admit(&model, &request, &admission, &culprit, &error);
	return admission;
}

struct power_fit power_check_job(struct job *job)
{
	struct agent *agent = job->agent;
	const struct power *power = agent->power;
	double job_cap_watts = power->own_cap_watts - agent->settings->power.reserved_watts;
	struct power_fit fit = { .fits = true, .khz = NO_VALUE };
	struct power_admission admission;
	struct power_node node;

	if (!is_admitting(power))
		return fit;
	node = describe_node(agent, job);
	admission = ask(job, &node);
	free(node.step_mw);
	fit.watts = MAX(mw_to_watts(admission.projected_mw - node.current_mw), 0);
	if (job->group.request.cpu_freq)
		fit.khz = admission.khz;
	if (admission.admit)
		return fit;
	/* A guess must not keep a node empty for ever: only a running job can put it right. */
	if (node.state == NODE_IDLE && !power->estimator.layout && !job->group.request.cpu_freq &&
	    power->split.rest_watts < job_cap_watts) {
		fit.watts = power_capacity_watts(agent);
		return fit;
	}
	fit.fits = false;
	fit.lacking_watts = mw_to_watts(admission.projected_mw) - job_cap_watts;
	error_format(&fit.reason,
		     "waits for power (%s): with it the node would draw %s, and the cap %s %s",
		     admission.reason, format_watts(mw_to_watts(admission.projected_mw)).text,
		     job_cap_watts < power->own_cap_watts ? "less PowerReserved is" : "is",
		     format_watts(job_cap_watts).text);
	return fit;
}

struct power_fit power_book_job(struct job *job)
{
	struct power_fit fit = power_check_job(job);

	job->power.booked_watts = fit.watts;
	job->power.booked_until_reading = job->agent->power->readings + BOOKED_READINGS;
	return fit;
}

void power_admit_job(struct job *job)
{
	const struct power *power = job->agent->power;
	struct power_fit fit = power_book_job(job);

	job->power.admitted_khz = fit.khz;
	job->power.admitted_cap_watts = power->own_cap_watts;
	if (admitted_khz(job) == NO_VALUE)
		return;
	power_pass_ceilings(job->agent);
	event_record(job->agent,
		     (struct event){ "power_admit", &job->group, false, "khz", json_null(),
				     event_value(fit.khz) },
		     "%s runs at up to %s, where it adds about %s under the cap of %s",
		     group_label(&job->group).text, format_khz(fit.khz).text,
		     format_watts(fit.watts).text, format_watts(power->own_cap_watts).text);
}
