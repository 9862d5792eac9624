// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/jobs/format.h"
#include "agent/jobs/submission.h"

static json_t *dependencies_to_stored(const struct dependencies *dependencies)
{
	json_t *list = json_array();

	for (size_t i = 0; i < dependencies->count; i++) {
		const struct dependency *dependency = &dependencies->list[i];
		json_t *entry = json_add_object(list);

		json_put_text(entry, "kind", dependency_kind_names[dependency->kind]);
		json_put_text(entry, "state", dependency_state_names[dependency->state]);
		json_put_u64(entry, "job", dependency->job);
		json_put_u64(entry, "index", dependency->index);
		json_put_u64(entry, "id", dependency->id);
		json_put_bool(entry, "slurm", dependency->is_slurms);
	}
	return list;
}

json_t *submission_to_stored(const struct submission *submission)
{
	AUTO_FREE char *indexes = array_format(&submission->array, SIZE_MAX);
	AUTO_FREE char *marks = marks_format(&submission->marks);

	return json_pack("{s:i, s:o, s:o, s:s?, s:I, s:s, s:o, s:b, s:I}", "version",
			 SUBMISSION_FORMAT_VERSION, "job", job_to_brief(submission->model),
			 "credentials", credentials_to_json(&submission->credentials), "indexes",
			 *indexes ? indexes : NULL, "limit", (json_int_t)submission->array.limit,
			 "tasks", marks, "dependencies",
			 dependencies_to_stored(&submission->dependencies), "any_dependency",
			 submission->dependencies.any, "payload_bytes",
			 (json_int_t)submission->payload_bytes);
}

static int get_dependencies(const json_t *stored, struct dependencies *ret)
{
	const json_t *entry;
	size_t i;

	json_array_foreach(json_object_get(stored, "dependencies"), i, entry) {
		unsigned kind, state;

		if (choice_named(dependency_kind_names, json_get_text(entry, "kind"), &kind) < 0 ||
		    choice_named(dependency_state_names, json_get_text(entry, "state"), &state) < 0)
			return -EBADMSG;
		ARRAY_APPEND(ret->list, ret->count,
			     (struct dependency){ kind, state, json_get_u64(entry, "job"),
						  json_get_u64(entry, "index"),
						  json_get_u64(entry, "id"),
						  json_get_bool(entry, "slurm") });
	}
	ret->any = ret->count && json_get_bool(stored, "any_dependency");
	return 0;
}

static int get_parts(const json_t *stored, struct submission *submission, struct error *error)
{
	const char *indexes = json_get_text(stored, "indexes");
	struct job *model = submission->model;

	if (indexes && array_parse(indexes, ARRAY_SIZE_LIMIT, &submission->array, error) < 0)
		return error_set(error, -EBADMSG, "its indexes are bad");
	submission->array.limit = indexes ? MAX(json_get_int(stored, "limit"), 0) : 0;
	submission->payload_bytes = CLAMP(json_get_int(stored, "payload_bytes"), 0, INT32_MAX);
	if (!model->batch.submitted || !job_main_step(model) || model->group.cgroup ||
	    model->batch.array_job_id != (indexes ? model->id : NO_VALUE))
		return error_set(error, -EBADMSG, "its job is not a submitted one");
	if (credentials_from_json(json_object_get(stored, "credentials"),
				  &submission->credentials) < 0 ||
	    submission->credentials.uid != model->uid)
		return error_set(error, -EBADMSG, "it does not say whose it is");
	if (marks_parse(json_get_text(stored, "tasks") ?: "", submission->array.tasks ?: 1,
			&submission->marks) < 0 ||
	    get_dependencies(stored, &submission->dependencies) < 0)
		return error_set(error, -EBADMSG, "its tasks or dependencies are bad");
	return 0;
}

int submission_from_stored(const json_t *stored, const struct job_source *const *sources,
			   const struct boot_id *boot, struct submission **ret, struct error *error)
{
	AUTO_SUBMISSION struct submission *submission = NULL;
	struct job *model = NULL;
	int r = format_check_version(stored, SUBMISSION_FORMAT_VERSION, error) ?:
		job_from_stored(json_object_get(stored, "job"), sources, boot, &model, error);

	if (r != 0)
		return r;
	submission = submission_new(model);
	submission->accepted = true;
	r = get_parts(stored, submission, error);
	if (r == 0)
		*ret = TAKE_PTR(submission);
	return r;
}
