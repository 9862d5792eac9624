// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/jobs/format.h"

#include "apply/cgroup_tree.h"

static bool is_stored_with(const struct group *group, const struct field *field)
{
	bool of_job = field->holder == IN_JOB || field->holder == IN_SOURCE_DATA;

	return field->stored && (of_job ? group->step == WHOLE_JOB : group_has_field(group, field));
}

/* What a victim is due on resuming has a key for each resource. */
static void transfer_dues(json_t *stored, struct step *step, bool loading)
{
	for (int i = 0; i < LIVE_RESOURCES; i++) {
		AUTO_FREE char *key = xasprintf("due_%s", resources[i].name);
		const struct field field = { key, .type = FIELD_INTEGER };

		if (loading)
			field_get(stored, &field, &step->schedule.notes.due.of[i], NULL);
		else
			field_put(stored, &field, &step->schedule.notes.due.of[i], false);
	}
}

/* With a `blank` group, it leaves out each field that is as in that one. */
static void put_fields(json_t *stored, const struct field *fields, const struct group *group,
		       const struct group *blank)
{
	for (const struct field *field = fields; field && field->type; field++)
		if (is_stored_with(group, field) &&
		    (!blank ||
		     memcmp(field_in(field, group), field_in(field, blank),
			    field_member_size(field)) != 0))
			field_put(stored, field, field_in(field, group), false);
}

static json_t *to_stored(const struct job *job, struct job *blank)
{
	json_t *stored = json_pack("{s:i, s:I, s:s, s:[]}", "version", JOB_FORMAT_VERSION, "id",
				   (json_int_t)job->id, "source", job->source->name, "steps");

	put_fields(stored, job_fields, &job->group, blank ? &blank->group : NULL);
	put_fields(stored, job->source->fields, &job->group, NULL);
	for_each_step(step, job) {
		json_t *entry = json_pack("{s:I}", "step", (json_int_t)step->group.step);

		put_fields(entry, job_fields, &step->group,
			   blank ? &job_main_step(blank)->group : NULL);
		if (!blank)
			transfer_dues(entry, step, false);
		json_array_append_new(json_object_get(stored, "steps"), entry);
	}
	return stored;
}

json_t *job_to_stored(const struct job *job)
{
	return to_stored(job, NULL);
}

json_t *job_to_brief(const struct job *job)
{
	struct job *blank = job_new(0, job->source, &(struct boot_id){});
	json_t *stored;

	/* Their defaults depend on when the file is read. */
	blank->group.submit_time_ns = step_new(blank, 0)->group.submit_time_ns = NO_VALUE;
	blank->boot_time_ns = INT64_MIN;
	stored = to_stored(job, blank);
	job_free(blank);
	return stored;
}

static int get_fields(const json_t *stored, const struct field *fields, struct group *group,
		      struct error *error)
{
	int r = 0;

	for (const struct field *field = fields; r == 0 && field && field->type; field++)
		if (is_stored_with(group, field))
			r = field_get(stored, field, field_in(field, group), error);
	return r;
}

static int get_group(const json_t *stored, struct group *group, struct error *error)
{
	int r = get_fields(stored, job_fields, group, error);

	if (r == 0 && (!group->name || (group_is_active(group) && !group->cgroup)))
		return error_set(error, -EBADMSG, "it lacks a name or a cgroup");
	if (group->request.cpus > UINT16_MAX) /* the most that Slurm can say */
		group->request.cpus = 0;
	if (group->limits.power_quota_cpus > UINT16_MAX)
		group->limits.power_quota_cpus = 0;
	if (!group->cgroup)
		group->holds = 0; /* there is nothing to thaw */
	/* The agent will end whatever is in there. */
	if (r == 0 && group->cgroup && !skip_prefix(group->cgroup, CGROUP_ROOT))
		return error_set(error, -EBADMSG, "its cgroup is not under " CGROUP_ROOT);
	return r;
}

static int get_step(json_t *stored, struct job *job, struct error *error)
{
	uint32_t number = json_get_u64(stored, "step");
	struct schedule *schedule;
	struct step *step;
	int r;

	if (number == WHOLE_JOB)
		return error_set(error, -EBADMSG, "a step lacks its number");
	step = step_new(job, number);
	schedule = &step->schedule;
	r = get_group(stored, &step->group, error);
	transfer_dues(stored, step, true);
	/* The first release had no such key. A victim's time is reset as it is frozen. */
	if (!json_object_get(stored, "preempted"))
		schedule->preempted = step_is_preempted(step) ||
			(schedule->notes.cause != CAUSE_NONE &&
			 step->group.suspensions + job->group.suspensions > 0 &&
			 schedule->since_ns >= schedule->notes.warned_ns);
	return r;
}

static int get_job(const json_t *stored, struct job *job, struct error *error)
{
	const json_t *steps = json_object_get(stored, "steps");
	int r = get_group(stored, &job->group, error) ?:
		get_fields(stored, job->source->fields, &job->group, error);

	if (job->source->holds_jobs && json_get_u64(stored, "inner_cpu_ns") == NO_VALUE)
		job->nesting.inner_cpu_ns = NO_VALUE;
	if (job->group.start_time_ns != NO_VALUE && !json_object_get(stored, "delays_incomplete"))
		job->delays.incomplete = true;
	for (size_t i = 0; r == 0 && i < json_array_size(steps); i++)
		r = get_step(json_array_get(steps, i), job, error);
	if (r == 0 && job->source->is_launched &&
	    (!job_main_step(job) || !job->parent_cgroup || !job->queue))
		return error_set(error, -EBADMSG, "it lacks its command, place or queue");
	return r;
}

int format_check_version(const json_t *stored, uint64_t newest, struct error *error)
{
	uint64_t version = json_get_u64(stored, "version");

	if (version == NO_VALUE)
		return error_set(error, -EBADMSG, "it is not a stored job");
	if (version > newest)
		return error_set(error, -EPROTONOSUPPORT,
				 "it is in format %" PRIu64 ", from a newer ballast; run that one",
				 version);
	return 0;
}

int job_from_stored(const json_t *stored, const struct job_source *const *sources,
		    const struct boot_id *boot, struct job **ret, struct error *error)
{
	uint64_t id = json_get_u64(stored, "id");
	const char *source = json_get_text(stored, "source") ?: sources[0]->name;
	struct job *job;
	int r = format_check_version(stored, JOB_FORMAT_VERSION, error);

	if (r < 0)
		return r;
	if (id == NO_VALUE)
		return error_set(error, -EBADMSG, "it is not a stored job");
	while (*sources && !streq((*sources)->name, source))
		sources++;
	if (!*sources)
		return error_set(error, -EBADMSG, "its source is unknown");
	job = job_new(id, *sources, boot);
	r = get_job(stored, job, error);
	if (r < 0) {
		job_free(job);
		return r;
	}
	job->of_earlier_boot = !streq(job->boot_id ?: "", boot->text);
	*ret = job;
	return 0;
}
