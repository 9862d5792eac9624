// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Once submit has printed an id, the job is neither lost nor run twice. */

#include "agent/model/model.h"
#include "base/process.h"

#define for_each_submission(each, model)                           \
	for (struct model_submission *each = (model)->submissions; \
	     each < (model)->submissions + (model)->submission_count; each++)

#define for_each_task(each, submission) \
	for (unsigned each = 0; (submission)->id && each < MAX((submission)->tasks, 1); each++)

static uint64_t id_of(const struct model_submission *submission, unsigned task)
{
	return submission->id + (submission->tasks ? 1 + task : 0);
}

static struct sim_process *living(const struct model_submission *submission, unsigned task)
{
	struct sim_process *process = process_of_job(id_of(submission, task));

	return process && is_alive(process) ? process : NULL;
}

static unsigned count_runs(const struct model_submission *submission)
{
	unsigned runs = 0;

	for_each_task(task, submission)
		runs += times_run(id_of(submission, task));
	return runs;
}

static struct model_submission *pick_submission(struct model *model)
{
	struct model_submission *picked = NULL;
	int64_t seen = 0;

	for_each_submission(submission, model)
		if (submission->id && one_in(model, ++seen))
			picked = submission;
	return picked;
}

void model_submit(struct model *model)
{
	struct model_submission *added = &model->submissions[model->submission_count];
	const char *options;

	if (model->submission_count == MODEL_SUBMISSIONS)
		return;
	*added = (struct model_submission){ .name = sim_text("batch%zu", model->submission_count) };
	added->uid = one_in(model, 2) ? ALICE : BOB;
	added->size = (struct size){ (double)pick(model, 0, 3), 128 * pick(model, 1, 4) };
	added->gpus = model_pick_gpus(model);
	added->requeue = one_in(model, 3);
	added->tasks = one_in(model, 2) ? pick(model, 1, MODEL_TASKS) : 0;
	added->limit = added->tasks ? pick(model, 0, 2) : 0;
	added->after_ok = one_in(model, 4) ? pick_submission(model) : NULL;
	options = sim_text("name=%s cpus=%g mem=%" PRIu64 "M requeue=%s priority=%" PRId64,
			   added->name, added->size.cpus, added->size.mib,
			   added->requeue ? "true" : "false", pick(model, 0, MODEL_MAX_PRIORITY));
	if (added->gpus)
		options = sim_text("%s gpus=%u", options, added->gpus);
	if (added->tasks)
		options = sim_text("%s array=1-%u%%%u", options, added->tasks, added->limit);
	if (added->after_ok)
		options = sim_text("%s dependency=afterok:%" PRIu64, options, added->after_ok->id);
	model->submission_count++;
	added->id = submit(added->uid, options, .load = 1, .mib = added->size.mib / 2);
	added->in_doubt = !added->id && !*last_refusal();
}

void model_exit_task(struct model *model)
{
	struct sim_process *picked = NULL;
	int64_t seen = 0;

	for_each_submission(submission, model)
		for_each_task(task, submission)
			if (living(submission, task) && sim_can_run(living(submission, task)) &&
			    one_in(model, ++seen))
				picked = living(submission, task);
	if (picked)
		end_process(picked, one_in(model, 4));
}

void model_cancel_submission(struct model *model)
{
	struct model_submission *submission = pick_submission(model);
	unsigned failures = sim_failed_effects();

	if (!submission || submission->cancelled)
		return;
	submission->may_be_cancelled = true;
	submission->cancelled = ask(submission->uid, "cancel job=%" PRIu64, submission->id) &&
		sim_failed_effects() == failures;
	submission->runs_when_cancelled = count_runs(submission);
}

void model_note_reboot(struct model *model)
{
	for_each_submission(submission, model)
		for (unsigned task = 0; task < MODEL_TASKS; task++)
			submission->interruptions[task] += !submission->id ?
				submission->in_doubt :
				has_had_launcher(id_of(submission, task)) &&
					(!submission->seen_over[task] || model->a_write_has_failed);
}

void model_open_gpus_of_tasks(struct model *model)
{
	for_each_submission(submission, model) {
		for_each_task(task, submission) {
			struct model_gpu_user user = { living(submission, task), submission->gpus,
						       .is_bounded = true };

			if (user.process)
				model_open_gpus(model, user, gpu_variables_of_task(user.process));
		}
	}
}

static const json_t *record_of(uint64_t id)
{
	const json_t *record = look("show job=%" PRIu64, id), *kept;
	size_t i;

	if (!json_object_get(record, "handed_to_history"))
		return record;
	json_array_foreach(history_records(), i, kept)
		if (json_get_u64(kept, "id") == id)
			return kept;
	return json_at(record, "handed_to_history.outline");
}

static bool is_over(const json_t *record)
{
	return record && !strstr("waiting running suspended", json_get_text(record, "state"));
}

const char *model_let_tasks_finish(struct model *model)
{
	const char *left = NULL;

	for_each_submission(submission, model)
		for_each_task(task, submission)
			if (living(submission, task) &&
			    model_can_finish(model, living(submission, task)))
				end_process(living(submission, task), 0);
	for_each_submission(submission, model)
		if (submission->id && !is_over(record_of(submission->id)))
			left = submission->name;
	return left;
}

struct size model_held_by_tasks(struct model *model)
{
	struct size sum = {};

	for_each_submission(submission, model) {
		for_each_task(task, submission) {
			const struct sim_process *process = living(submission, task);

			if (!process || process->terminated ||
			    sim_freeze_began_ns(process->cgroups[FREEZER]) ||
			    model_is_thawed_for_checkpoint(model, id_of(submission, task)))
				continue;
			sum.cpus += submission->size.cpus;
			sum.mib += submission->size.mib;
		}
	}
	return sum;
}

static bool has_completed(const struct model_submission *submission)
{
	for_each_task(task, submission) {
		const struct sim_process *process = process_of_job(id_of(submission, task));

		/* One that is to be requeued may be run again after a dependent has begun. */
		if (!process ||
		    ((is_alive(process) || process->status != 0) &&
		     !(submission->requeue && submission->interruptions[task])))
			return false;
	}
	return true;
}

static const char *check_tasks(const struct model *model, const struct model_submission *submission)
{
	unsigned running = 0;

	for_each_task(task, submission) {
		const struct sim_process *process = living(submission, task);
		unsigned runs = times_run(id_of(submission, task));

		if (runs > 1 + (submission->requeue ? submission->interruptions[task] : 0))
			return sim_text("has run task %u %u times", task + 1, runs);
		if (process && process->uid != submission->uid)
			return "runs as another user";
		if (process && process->terminated && !submission->may_be_cancelled &&
		    !model->queue_may_kill)
			return "was sent SIGTERM";
		running += process != NULL;
	}
	if (submission->limit && running > submission->limit)
		return "runs more tasks than its limit";
	if (submission->cancelled && count_runs(submission) > submission->runs_when_cancelled)
		return "has run since it was cancelled";
	if (submission->after_ok && count_runs(submission) && !has_completed(submission->after_ok))
		return "has run before its dependency was met";
	return NULL;
}

/* This also learns what became of a submission that was not answered. */
const char *no_task_run_twice_or_early(struct model *model)
{
	for_each_submission(submission, model) {
		const char *wrong;

		if (submission->in_doubt)
			submission->id = json_get_int(look("show job=%s", submission->name), "id");
		submission->in_doubt = false;
		wrong = check_tasks(model, submission);
		if (wrong)
			return sim_text("%s %s", submission->name, wrong);
	}
	return NULL;
}

const char *no_submission_lost(struct model *model)
{
	for_each_submission(submission, model) {
		for_each_task(task, submission) {
			const json_t *record = submission->seen_over[task] ?
				NULL :
				record_of(id_of(submission, task));
			const struct sim_process *process = living(submission, task);
			const char *name = json_get_text(record, "name");

			if (submission->seen_over[task])
				continue;
			if (!record || !streq(name, submission->name))
				return sim_text("task %u of %s is not known", task + 1,
						submission->name);
			if (process && is_over(record))
				return sim_text("%s is over, and still runs", submission->name);
			if (!process && streq(json_get_text(record, "state") ?: "", "running"))
				return sim_text("%s has ended, and is shown running",
						submission->name);
			submission->seen_over[task] = is_over(record) && !faults.thread_delay_ns;
		}
	}
	return NULL;
}

static const char *account_for(const struct model *model, const struct model_submission *submission,
			       unsigned task)
{
	const struct sim_process *process = process_of_job(id_of(submission, task));
	const json_t *record = record_of(id_of(submission, task));
	const char *reason = json_get_text(record, "reason") ?: "";

	if (!record)
		return "has no record";
	/* A second power cut may have taken the record that said so. */
	if (!*reason && model->power_was_cut && streq(json_get_text(record, "state"), "failed") &&
	    json_get_u64(record, "exit_code") == NO_VALUE)
		reason = "lost when the node restarted";
	if (!*reason && submission->after_ok && streq(json_get_text(record, "state"), "cancelled"))
		reason = model->power_was_cut ? "can never start" : reason;
	if (submission->may_be_cancelled || (model->a_write_has_failed && !process))
		return NULL;
	if (strstr(reason, "lost when the node restarted"))
		return submission->interruptions[task] && !submission->requeue ?
			NULL :
			"was lost to a reboot";
	if (!process)
		return submission->after_ok && strstr(reason, "can never start") ? NULL :
										   "has never run";
	if (json_get_u64(record, "exit_code") != (uint64_t)exit_code_of(process->status) &&
	    !(model->a_write_has_failed && submission->interruptions[task]))
		return "has the wrong exit code";
	return NULL;
}

const char *every_task_accounted_for(struct model *model)
{
	for_each_submission(submission, model) {
		for_each_task(task, submission) {
			const char *wrong = account_for(model, submission, task);

			if (wrong)
				return sim_text("task %u of %s %s", task + 1, submission->name,
						wrong);
		}
	}
	return NULL;
}
