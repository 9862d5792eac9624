// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/record.h"

#include <math.h>

#include "agent/limits.h"
#include "agent/queue_status.h"
#include "agent/user_names.h"

static json_t *request_record(const struct request *request)
{
	json_t *record = json_object();

	json_put_u64(record, "mem_bytes", request->mem_bytes ?: NO_VALUE);
	json_put_real(record, "cpus", request->cpus > 0 ? request->cpus : NAN);
	json_put_text(record, "cpu_freq", request->cpu_freq);
	json_put_time(record, "time_seconds", request->time_ns);
	return record;
}

static void put_usage(json_t *record, const struct group *group)
{
	const struct usage *usage = &group->usage;

	json_put_u64(record, "cpu_ns", usage->cpu_ns);
	json_put_real(record, "cpu_load", group->cpu_load);
	json_put_u64(record, "processes", usage->processes);
	json_put_u64(record, "tasks", usage->tasks);
	json_put_u64(record, "memory_bytes", usage->memory_bytes);
	json_put_u64(record, "memory_peak_bytes", usage->memory_peak_bytes);
	json_put_u64(record, "anon_bytes", usage->anon_bytes);
	json_put_u64(record, "anon_peak_bytes", usage->anon_peak_bytes);
	json_put_u64(record, "shmem_bytes", usage->shmem_bytes);
	json_put_u64(record, "cache_bytes", usage->cache_bytes);
	json_put_u64(record, "swap_bytes", usage->swap_bytes);
	json_put_u64(record, "swap_peak_bytes", usage->swap_peak_bytes);
	json_put_u64(record, "oom_kills", usage->oom_kills);
	json_put_bool(record, "incomplete", usage->incomplete);
}

static void put_limits(json_t *record, const struct group *group)
{
	struct ceilings wanted = limits_wanted(group);
	AUTO_FREE char *reason = limits_explain(group);
	json_t *limits = json_object();

	json_put_u64(limits, "memory_max", wanted.memory_max);
	json_put_u64(limits, "memory_high", wanted.memory_high);
	json_put_u64(limits, "swap_max", wanted.swap_max);
	json_object_set_new(record, "limits", limits);
	json_put_bool(record, "limits_pending", group->limits.pending);
	json_put_text(record, "limits_reason", reason);
}

static json_t *group_record(const struct group *group)
{
	const struct job *job = group->job;
	json_t *record = json_object();

	json_put_u64(record, "id", job->id);
	if (group->step != WHOLE_JOB)
		json_put_u64(record, "step", group->step);
	json_put_text(record, "name", group->name);
	json_put_text(record, "user",
		      job->owner_unknown ? NULL : user_name(job->agent->user_names, job->uid));
	json_put_u64(record, "uid", job->owner_unknown ? NO_VALUE : job->uid);
	json_put_text(record, "source", job_source_names[job->source]);
	json_put_u64(record, "slurm_job_id", job->slurm.job_id);
	json_put_text(record, "slurm_partition", job->slurm.partition);
	json_put_text(record, "slurm_qos", job->slurm.qos);
	json_put_text(record, "queue", job->queue);
	json_put_int(record, "priority", job->priority);
	json_put_text(record, "cgroup", group->cgroup);
	json_put_text(record, "own_cpus", job->own_cpus);
	json_put_text(record, "state", job_state_names[group->state]);
	json_put_text(record, "reason", group->reason);
	json_put_u64(record, "exit_code", group->exit_code);
	json_put_time(record, "submit_time", group->submit_time_ns);
	json_put_time(record, "start_time", group->start_time_ns);
	json_put_time(record, "end_time", group->end_time_ns);
	json_put_time(record, "elapsed_seconds", group_elapsed_ns(group, monotonic_ns()));
	json_object_set_new(record, "request", request_record(&group->request));
	put_usage(record, group);
	json_put_real(record, "energy_joules", group->step == WHOLE_JOB ? job->energy_joules : NAN);
	json_put_bool(record, "energy_modelled", job->energy_modelled);
	json_put_u64(record, "suspensions", group->suspensions);
	json_put_time(record, "throttled_seconds", group->throttled_ns);
	put_limits(record, group);
	put_standing(record, group);
	return record;
}

json_t *job_record(struct job *job)
{
	return group_record(&job->group);
}

json_t *step_record(struct step *step)
{
	json_t *record = group_record(&step->group);

	json_put_bool(record, "protect", step->protect);
	return record;
}
