// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/report/brief_record.h"

#include <math.h>

#include "agent/jobs/limits.h"
#include "agent/report/report.h"

static const char *const source_fields[] = { "slurm_job_id",	    "slurm_array_job_id",
					     "slurm_array_task_id", "slurm_job_name",
					     "slurm_account",	    "slurm_state" };

static void put_amount(json_t *record, const char *key, uint64_t value)
{
	if (value != NO_VALUE)
		json_put_u64(record, key, value);
}

static void put_flag(json_t *record, const char *key, bool value)
{
	if (value)
		json_put_bool(record, key, true);
}

static void put_origin(json_t *record, const struct agent *agent, const struct job *job)
{
	if (!job->owner_unknown) {
		json_put_text(record, "user", user_name(agent->user_names, job->uid).text);
		json_put_u64(record, "uid", job->uid);
	}
	json_put_text(record, "source", job->source->name);
	if (job->queue)
		json_put_text(record, "queue", job->queue);
	json_put_int(record, "priority", job->priority);
	put_amount(record, "array_job_id", job->batch.array_job_id);
	put_amount(record, "array_task_id", job->batch.array_task_id);
	for (const struct field *field = job->source->fields; field && field->type; field++) {
		for (size_t i = 0; field->shown && i < ARRAY_SIZE(source_fields); i++) {
			if (!streq(field->shown, source_fields[i]))
				continue;
			field_put(record, field, field_in(field, &job->group), true);
			if (json_is_null(json_object_get(record, field->shown)))
				json_object_del(record, field->shown);
		}
	}
}

static void put_memory(json_t *record, const struct group *group)
{
	const struct limit_values wanted = group_limits(group);
	json_t *limits = json_object();

	put_amount(record, "memory_bytes", group->usage.memory_bytes);
	put_amount(record, "memory_peak_bytes", group->usage.memory_peak_bytes);
	put_amount(record, "anon_bytes", group->usage.anon_bytes);
	put_amount(record, "anon_peak_bytes", group->usage.anon_peak_bytes);
	put_amount(record, "swap_bytes", group->usage.swap_bytes);
	put_amount(record, "oom_kills", group->usage.oom_kills);
	put_amount(limits, "memory_max", wanted.of[LIMIT_MEMORY]);
	put_amount(limits, "memory_high", wanted.of[LIMIT_HIGH]);
	json_object_set_new(record, "limits", limits);
	put_flag(record, "limits_pending", group->limits.pending);
}

static void put_gpus(json_t *record, const struct job_gpus *gpus)
{
	const json_t *uuids =
		gpus->allocated && !gpus->allocation_unsure ? gpus->allocated : gpus->opened;

	if (!json_array_size(uuids))
		return;
	json_object_set_new(record, "gpus", json_deep_copy(uuids));
	put_amount(record, "gpu_memory_bytes", gpus->memory_bytes);
	put_amount(record, "gpu_memory_peak_bytes", gpus->memory_peak_bytes);
	if (!isnan(gpus->energy_joules))
		json_put_real(record, "gpu_energy_joules", round(gpus->energy_joules));
	put_flag(record, "gpu_incomplete", gpus->incomplete);
}

static bool is_warned(const struct group *group)
{
	const struct step *step = step_of(group);

	return step && group->state == STATE_RUNNING && step->schedule.notes.cause != CAUSE_NONE;
}

json_t *brief_record(const struct agent *agent, const struct job *job)
{
	const struct group *group = &job->group;
	json_t *record = json_object();

	json_put_u64(record, "id", job->id);
	json_put_text(record, "name", group->name);
	put_origin(record, agent, job);
	json_put_text(record, "state", job_state_names[group->state]);
	put_flag(record, "warned", is_warned(group));
	put_amount(record, "exit_code", group->exit_code);
	if (group_is_over(group))
		json_put_time(record, "end_time", group->end_time_ns);
	json_put_time(record, "elapsed_seconds", group_elapsed_ns(group, monotonic_ns()));
	put_amount(record, "cpu_ns", group->usage.cpu_ns);
	put_amount(record, "tasks", group->usage.tasks);
	put_memory(record, group);
	put_flag(record, "incomplete", group->usage.incomplete);
	put_flag(record, "energy_modelled", job->energy_modelled);
	put_gpus(record, &job->gpus);
	return record;
}
