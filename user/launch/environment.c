// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "launch/environment.h"

#include <math.h>
#include <sys/utsname.h>

#include "base/gpu_variables.h"
#include "base/helper.h"
#include "base/log.h"
#include "base/runtime_settings.h"
#include "base/thread_hints.h"
#include "base/units.h"

#define STAND_INS "slurm-stand-ins" /* a directory, beside the helpers */
#define SEARCH_WITHOUT_PATH "/bin:/usr/bin"

/* A job that is submitted from inside another must not keep that one's value. */
static void export_number(const char *name, uint64_t value)
{
	AUTO_FREE char *text = xasprintf("%" PRIu64, value);

	if (value == NO_VALUE)
		unsetenv(name);
	else
		setenv(name, text, 1);
}

/* The others describe the job from which this one was submitted. */
static bool is_slurm_setting(const char *variable)
{
	return skip_prefix(variable, "SLURM_CONF") || skip_prefix(variable, "SLURM_JWT=") ||
		skip_prefix(variable, "SLURM_TIME_FORMAT=");
}

static void inherit_variables(char **variables)
{
	/* setenv() edits the list in place, and the payload must keep hold of its strings. */
	static char **kept;
	size_t count = 0;

	for (char **variable = variables; *variable; variable++) {
		if (is_slurm_setting(*variable) ||
		    (!skip_prefix(*variable, "SLURM_") && !skip_prefix(*variable, "SLURMD_")))
			ARRAY_APPEND(kept, count, *variable);
	}
	ARRAY_APPEND(kept, count, NULL);
	environ = kept;
}

/* Slurm's own srun or scancel would act on the Slurm job that has this job's number. */
static void set_stand_ins(bool wanted)
{
	const char *path = getenv("PATH") ?: SEARCH_WITHOUT_PATH, *rest;
	AUTO_FREE char *directory = NULL, *prefix = NULL, *changed = NULL;
	struct error error;

	if (helper_find(STAND_INS, &directory, &error) < 0) {
		if (wanted)
			log_warning("srun will not work in this job: %s", error.text);
		return;
	}
	prefix = xasprintf("%s:", directory);
	rest = skip_prefix(path, prefix);
	if (wanted == (rest != NULL))
		return;
	changed = wanted ? xasprintf("%s%s", prefix, path) : xstrdup(rest);
	setenv("PATH", changed, 1);
}

static void export_array(const struct launch_facts *facts)
{
	export_number("SLURM_ARRAY_JOB_ID", facts->of.array_job);
	export_number("SLURM_ARRAY_TASK_ID", facts->of.array_task);
	export_number("SLURM_ARRAY_TASK_COUNT", facts->array_count);
	export_number("SLURM_ARRAY_TASK_MIN", facts->array_min);
	export_number("SLURM_ARRAY_TASK_MAX", facts->array_max);
	export_number("SLURM_ARRAY_TASK_STEP", MAX(facts->array_step, 1));
}

static void export_identity(const struct payload *payload, const struct launch_facts *facts)
{
	export_number("SLURM_JOB_ID", facts->of.job);
	export_number("SLURM_JOBID", facts->of.job);
	setenv("SLURM_JOB_NAME", facts->of.name, 1);
	setenv("SLURM_JOB_USER", facts->of.user, 1);
	export_number("SLURM_JOB_UID", getuid());
	export_number("SLURM_JOB_GID", getgid());
	setenv("SLURM_JOB_PARTITION", facts->queue, 1);
	setenv("SLURM_CLUSTER_NAME", "ballast", 1);
	setenv("SLURM_SUBMIT_DIR", payload->submit_directory, 1);
	export_number("SLURM_RESTART_COUNT", facts->requeues ?: NO_VALUE);
	export_number("SLURM_TASK_PID", getpid());
	setenv("TMPDIR", "/tmp", 0);
}

/* By the kernel's name for it, which is how mpirun knows that it need not leave the node. */
static void export_node(void)
{
	static const char *const names[] = { "SLURM_JOB_NODELIST", "SLURM_NODELIST",
					     "SLURMD_NODENAME" };
	static const char *const first[] = { "SLURM_NODEID", "SLURM_PROCID", "SLURM_LOCALID",
					     "SLURM_GTIDS" };
	struct utsname node;

	uname(&node);
	setenv("SLURM_SUBMIT_HOST", node.nodename, 1);
	node.nodename[strcspn(node.nodename, ".")] = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		setenv(names[i], node.nodename, 1);
	for (size_t i = 0; i < ARRAY_SIZE(first); i++)
		export_number(first[i], 0);
	export_number("SLURM_JOB_NUM_NODES", 1);
	export_number("SLURM_NNODES", 1);
}

/* What was asked for, unless the job's CPUs have been updated since. 0: not asked for. */
static uint64_t cpus_per_task(const struct slurm_request *asked, uint64_t cpus)
{
	if (!asked->cpus_per_task || !asked->cpus || !cpus || cpus == asked->cpus)
		return asked->cpus_per_task;
	return MAX(cpus / MAX(asked->tasks, 1), 1);
}

/* As in Slurm, one that was not asked for is not set: Lightning takes SLURM_NTASKS for a launch. */
static void export_resources(const struct slurm_request *asked, const struct launch_facts *facts)
{
	uint64_t cpus = (uint64_t)ceil(facts->cpus), per_task = cpus_per_task(asked, cpus);
	uint64_t usable = cpus ?: (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);

	export_number("SLURM_CPUS_ON_NODE", usable);
	export_number("SLURM_JOB_CPUS_PER_NODE", usable);
	export_number("SLURM_CPUS_PER_TASK", per_task ?: NO_VALUE);
	export_number("SLURM_GPUS_ON_NODE", facts->gpus ?: NO_VALUE);
	export_number("SLURM_NTASKS", asked->tasks ?: NO_VALUE);
	export_number("SLURM_NPROCS", asked->tasks ?: NO_VALUE);
	export_number("SLURM_NTASKS_PER_NODE", asked->tasks_per_node ?: NO_VALUE);
	export_number("SLURM_TASKS_PER_NODE", asked->tasks ?: MAX(usable / MAX(per_task, 1), 1));
	if (facts->mem_bytes && asked->mem_per_cpu_bytes)
		export_number("SLURM_MEM_PER_CPU",
			      round_up_to_mib(facts->mem_bytes / MAX(cpus, 1)));
	else if (facts->mem_bytes)
		export_number("SLURM_MEM_PER_NODE", round_up_to_mib(facts->mem_bytes));
}

/*
 * MPI's launchers take their count of ranks from the variables above, which is wanted. But Hydra
 * would then start them through srun, and each would bind them from CPU 0 up, as if the job had a
 * cpuset, so that all jobs shared the same few CPUs.
 */
static void steer_mpi(void)
{
	setenv("HYDRA_BOOTSTRAP", "fork", 1);
	setenv("I_MPI_HYDRA_BOOTSTRAP", "fork", 1);
	setenv("OMPI_MCA_hwloc_base_binding_policy", "none", 0);
	setenv("PRTE_MCA_hwloc_default_binding_policy", "none", 0);
	setenv("I_MPI_PIN", "off", 0);
}

/* Several tasks share the job's CPUs. */
static uint64_t threads_per_task(const struct slurm_request *asked, uint64_t threads)
{
	return threads ? MAX(threads / MAX(asked->tasks, 1), 1) : 0;
}

void environment_set(const struct payload *payload, const struct launch_facts *facts)
{
	inherit_variables(payload->environment);
	setenv("PWD", payload->directory, 1);
	export_number("BALLAST_JOB_ID", facts->of.job);
	export_number("BALLAST_STEP_ID", 0);
	export_number("BALLAST_ARRAY_JOB_ID", facts->of.array_job);
	export_number("BALLAST_ARRAY_TASK_ID", facts->of.array_task);
	thread_hints_export(threads_per_task(&payload->slurm, facts->threads), payload->script);
	gpu_variables_export(facts->gpu_variables);
	runtime_settings_export(facts->keep_runtimes);
	set_stand_ins(payload->submit_directory != NULL);
	/* No library takes these for a sign of Slurm, so every task of an array gets them. */
	if (facts->of.array_job != NO_VALUE)
		export_array(facts);
	if (!payload->submit_directory)
		return;
	export_identity(payload, facts);
	export_node();
	export_resources(&payload->slurm, facts);
	steer_mpi();
}
