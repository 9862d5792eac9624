// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/submit/resources.h"

#include <math.h>

#include "base/cpumask.h"
#include "base/gpu.h"
#include "base/units.h"
#include "cli/jobs/gpu_options.h"
#include "cli/jobs/options.h"
#include "protocol.h"

/* What is used outside jobs moves, and a job that asked for all the rest would wait for it. */
#define SAFE_PART_OF_UNUSED 0.9

/* To Slurm, --mem 0 is all the node's memory. */
static bool asks_for_all_memory(const struct arguments *arguments, bool for_slurm)
{
	struct error error;
	uint64_t bytes;

	return for_slurm && option_given(arguments, "mem") &&
		parse_size(option_text(arguments, "mem"), &bytes, &error) == 0 && bytes == 0;
}

bool resources_depend_on_node(const struct arguments *arguments, bool for_slurm)
{
	return option_given(arguments, "partition") || option_given(arguments, "exclusive") ||
		asks_for_all_memory(arguments, for_slurm);
}

static uint64_t all_memory_bytes(const json_t *status)
{
	double bytes = json_number_value(json_at(status, "free.mem_bytes"));
	const json_t *queue;
	size_t i;

	if (!json_is_true(json_at(status, "outside.limits_jobs")))
		return json_integer_value(json_at(status, "memory.real_bytes"));
	json_array_foreach(json_object_get(status, "queues"), i, queue)
		bytes += json_number_value(json_at(queue, "held.mem_bytes"));
	return (uint64_t)(bytes * SAFE_PART_OF_UNUSED) / MIB * MIB;
}

/* --nodes is a count, or a range such as 1-4, of which the least will do. */
static bool fits_this_node(const struct arguments *arguments)
{
	const char *nodes = option_text(arguments, "nodes") ?: "1";
	const char *wanted = option_text(arguments, "nodelist");
	char name[HOST_NAME_MAX + 1] = {};
	long double least;
	const char *rest = scan_decimal(nodes, &least);

	if (!rest || !strchr("-,", *rest) || least < 1)
		return option_report(arguments, "nodes", "\"%.64s\" is not a number of nodes",
				     nodes);
	if (least > 1)
		return option_report(arguments, "nodes",
				     "%.64s nodes cannot be honoured: a job here has one node",
				     nodes);
	if (!wanted || gethostname(name, sizeof(name) - 1) < 0 || streq(wanted, name))
		return true;
	name[strcspn(name, ".")] = '\0';
	return streq(wanted, name) ||
		option_report(arguments, "nodelist", "%.64s cannot be honoured: this node is %s",
			      wanted, name);
}

/* As in Slurm, --gpus with --gpus-per-task gives the number of tasks if nothing else does. */
static bool put_gpus(const struct arguments *arguments, json_t *request, int64_t *tasks)
{
	int64_t per_task = 0, needed, total;

	if (!put_gpu_options(arguments, request) ||
	    !put_agreeing_gpus(arguments, "gpus-per-node", request) ||
	    !option_gpus(arguments, "gpus-per-task", &per_task))
		return false;
	if (!per_task)
		return true;
	needed = per_task * MAX(*tasks, 1);
	total = json_object_get(request, "gpus") ? json_get_int(request, "gpus") :
						   MIN(needed, GPUS_LIMIT);
	if (needed > total)
		return option_report(arguments, "gpus-per-task",
				     "the tasks need %" PRId64
				     " GPUs, and the job can have %" PRId64,
				     needed, total);
	if (!*tasks && json_object_get(request, "gpus"))
		*tasks = total / per_task;
	json_put_int(request, "gpus", total);
	return true;
}

static bool has_gpus_for(const struct arguments *arguments, const char *name, const json_t *request)
{
	return !option_given(arguments, name) || json_get_int(request, "gpus") ||
		option_report(arguments, name, "the job asks for no GPU; add --gpus");
}

static bool put_mem_per_gpu(const struct arguments *arguments, json_t *request)
{
	uint64_t bytes = 0;

	if (!has_gpus_for(arguments, "mem-per-gpu", request) ||
	    !option_size(arguments, "mem-per-gpu", &bytes))
		return false;
	bytes *= json_get_int(request, "gpus");
	if (bytes > SIZE_LIMIT_BYTES)
		return option_report(arguments, "mem-per-gpu",
				     "the total is above the largest size, 1P");
	if (bytes)
		json_put_u64(request, "mem_bytes", bytes);
	return true;
}

static bool put_cpus_and_gpus(const struct arguments *arguments, bool for_slurm,
			      const json_t *status, json_t *request, struct slurm_request *ret)
{
	double cpus = json_number_value(json_object_get(request, "cpus")), per_task = 0;
	int64_t tasks = 0, per_node = 0, least = 0, per_gpu = 0;

	if (!option_integer(arguments, "ntasks", 1, CPUS_LIMIT, &tasks) ||
	    !option_integer(arguments, "ntasks-per-node", 1, CPUS_LIMIT, &per_node) ||
	    !option_integer(arguments, "mincpus", 1, CPUS_LIMIT, &least) ||
	    !option_integer(arguments, "cpus-per-gpu", 1, CPUS_LIMIT, &per_gpu) ||
	    !option_number(arguments, "cpus-per-task", 0, CPUS_LIMIT, &per_task))
		return false;
	if (per_node && tasks > per_node)
		return option_report(arguments, "ntasks-per-node",
				     "%" PRId64 " tasks at %" PRId64
				     " to a node cannot be honoured: a "
				     "job here has one node",
				     tasks, per_node);
	tasks = tasks ?: per_node;
	if (!put_gpus(arguments, request, &tasks) ||
	    !has_gpus_for(arguments, "cpus-per-gpu", request))
		return false;
	if (option_given(arguments, "cpus")) {
		per_task = cpus / (double)MAX(tasks, 1);
	} else if (option_given(arguments, "exclusive")) {
		cpus = (double)json_array_size(json_object_get(status, "cpus"));
		cpus = MAX(cpus, (per_task ?: 1) * (double)tasks);
	} else if (per_gpu) {
		cpus = (double)MAX(per_gpu * json_get_int(request, "gpus"), MAX(tasks, least));
	} else if (for_slurm || tasks || least || per_task > 0) {
		cpus = per_task ?: 1;
		cpus *= option_given(arguments, "overcommit") ? 1 : (double)MAX(tasks, 1);
		cpus = MAX(cpus, (double)least);
	}
	if (cpus > 0)
		json_put_limit(request, "cpus", cpus);
	*ret = (struct slurm_request){ .tasks = tasks,
				       .tasks_per_node = per_node,
				       .cpus_per_task =
					       per_task > 0 ? MAX((uint64_t)per_task, 1) : 0,
				       .cpus = (uint64_t)ceil(cpus) };
	return true;
}

/* The first of the partitions that is a queue here. */
static void put_partition(const struct arguments *arguments, const json_t *status, json_t *request)
{
	AUTO_FREE char *names = xstrdup(option_text(arguments, "partition"));
	const json_t *queue;
	size_t i;

	for (char *rest = names; rest;) {
		const char *name = strsep(&rest, ",");

		json_array_foreach(json_object_get(status, "queues"), i, queue) {
			if (streq(json_get_text(queue, "name") ?: "", name)) {
				json_put_text(request, "queue", name);
				return;
			}
		}
	}
	if (!option_given(arguments, "quiet"))
		option_report(arguments, "partition",
			      "no queue is called %.64s, so the job goes to the default one",
			      option_text(arguments, "partition"));
}

bool put_resources(const struct arguments *arguments, bool for_slurm, const json_t *status,
		   json_t *request, struct slurm_request *ret)
{
	int64_t nice = 0;

	if (!fits_this_node(arguments) || !put_limit_options(arguments, request) ||
	    !put_cpus_and_gpus(arguments, for_slurm, status, request, ret) ||
	    !put_mem_per_gpu(arguments, request) || !put_start_options(arguments, request) ||
	    !option_size(arguments, "mem-per-cpu", &ret->mem_per_cpu_bytes) ||
	    !option_integer(arguments, "nice", -PRIORITY_LIMIT, PRIORITY_LIMIT, &nice))
		return false;
	if (nice)
		json_put_int(request, "priority", -nice);
	if (asks_for_all_memory(arguments, for_slurm))
		json_put_u64(request, "mem_bytes", all_memory_bytes(status));
	if (option_given(arguments, "partition"))
		put_partition(arguments, status, request);
	return true;
}
