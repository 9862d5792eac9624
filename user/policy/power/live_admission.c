// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/power/live_admission.h"

double live_capacity_watts(const struct live_power *node)
{
	return MAX(node->cap_watts - node->reserved_watts - (node->rest_watts + node->system_watts),
		   0);
}

/* A layout's figures belong together, so its idle watts are used with its cores'. */
static double rest_watts(const struct live_power *node)
{
	const struct power_node *layout = node->estimator->layout;

	return layout ? mw_to_watts(layout->idle_mw) + node->other_watts + node->idle_gpu_watts :
			node->rest_watts;
}

/* On a full node the system's work has no CPUs of its own, so it adds nothing. */
static int64_t loaded_mw(const struct live_power *node, uint64_t khz)
{
	return watts_to_mw(rest_watts(node) +
			   node->cpus * estimator_table_watts(node->estimator, khz));
}

/* The node as a layout would describe it now. The caller frees step_mw. */
static struct power_node as_layout(const struct live_power *live)
{
	double jobless_watts = live->rest_watts + live->system_watts;
	struct power_node node = {
		.idle_mw = watts_to_mw(live->estimator->layout ? rest_watts(live) : jobless_watts),
		.cores = live->cpus,
		.step_count = live->step_count,
		.step_khz = (uint64_t *)live->table_khz,
		.step_mw = xcalloc(live->step_count, sizeof(int64_t)),
		/* Whatever the table says, an unreachable cap has no watts to give. */
		.state = live->reachable && !live->has_jobs ? NODE_IDLE : NODE_BUSY,
		.selected = true,
	};

	for (size_t i = 0; i < node.step_count; i++)
		node.step_mw[i] = loaded_mw(live, node.step_khz[i]);
	node.current_mw = node.state == NODE_BUSY ? watts_to_mw(jobless_watts + live->jobs_watts) :
						    node.idle_mw;
	node.max_mw = MAX(loaded_mw(live, NO_VALUE) +
				  (live->has_gpus ? watts_to_mw(live->jobs_watts) : 0),
			  node.current_mw);
	return node;
}

static struct power_admission ask(const struct live_power *live, struct power_node *node,
				  double cpus, const char *cpu_freq)
{
	struct power_model model = { node, 1, .has_frequencies = true };
	struct power_admission admission = { .admit = true, .khz = NO_VALUE };
	struct frequency_request frequency;
	/* A job that names no frequency may run at any: the live cap will choose. */
	struct power_request request = {
		.cap_mw = MAX(watts_to_mw(live->cap_watts - live->job_gpu_watts), 1),
		.reserved_mw = watts_to_mw(live->reserved_watts),
		.cpus = cpus > 0 ? MIN(cpus, (double)node->cores) : 1,
		.frequency = &frequency,
		.strategy = cpu_freq ? live->strategy : STRATEGY_GREEDY,
	};
	struct error error;
	size_t culprit;

	/* A request that the table cannot meet is refused elsewhere. */
	if (frequency_request_parse(cpu_freq ?: "low-high", &frequency, &error) == 0)
		power_admit(&model, &request, &admission, &culprit, &error);
	return admission;
}

struct power_fit live_power_fit(const struct live_power *live, double cpus, const char *cpu_freq)
{
	double job_cap_watts = live->cap_watts - live->reserved_watts - live->job_gpu_watts;
	struct power_node node = as_layout(live);
	struct power_admission admission = ask(live, &node, cpus, cpu_freq);
	struct power_fit fit = {
		.fits = true,
		.khz = cpu_freq ? admission.khz : NO_VALUE,
		.watts = MAX(mw_to_watts(admission.projected_mw - node.current_mw), 0) +
			live->job_gpu_watts,
	};

	free(node.step_mw);
	if (admission.admit)
		return fit;
	/* A guess must not keep a node empty for ever: only a running job can put it right. */
	if (node.state == NODE_IDLE && !live->estimator->layout && !cpu_freq &&
	    live->rest_watts < job_cap_watts) {
		fit.watts = live_capacity_watts(live);
		return fit;
	}
	fit.fits = false;
	fit.lacking_watts = mw_to_watts(admission.projected_mw) - job_cap_watts;
	fit.reason = admission.reason;
	return fit;
}

int64_t power_fit_milliwatts(const struct power_fit *fit, int64_t free_mw)
{
	if (fit->fits)
		return MAX(MIN(llround(fit->watts * 1000), free_mw), 0);
	return MAX(free_mw + (int64_t)ceil(fit->lacking_watts * 1000), MAX(free_mw, 0) + 1);
}
