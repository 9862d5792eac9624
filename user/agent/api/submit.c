// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* New submissions. Nothing here opens a path of the user's, or reads their payload. */

#include "agent/api/handlers.h"
#include "apply/cgroup_tree.h"
#include "base/process.h"
#include "protocol.h"

#define LATEST_BEGIN_SECONDS 9e9
#define KEPT_READS_LIMIT 800 /* for one request, on the event loop */

/* The pidfd comes first and is tested last, to show that all of it is about one process. */
static int identify(struct call *call, struct credentials *ret, char **ret_cgroup)
{
	struct connection *connection = call->connection;
	AUTO_CLOSE int pidfd = process_open(connection->pid);
	struct ucred peer = { .gid = (gid_t)-1 };
	struct process_facts facts = {};
	int sandboxed =
		MIN(pidfd, 0) ?: host.processes->inheritance(connection->pid, &ret->inherited);
	int r = MIN(sandboxed, 0)					 ?:
		host.sockets->peer(connection->fd, &peer)		 ?:
		cgroup_of_process(connection->pid, "memory", ret_cgroup) ?:
		process_read(connection->pid, &facts);

	if (r == -EXDEV || connection->pid == 0)
		return error_set(&call->error, -EPERM,
				 "you are in a container or a chroot, which a submitted job would "
				 "leave; use ballast run");
	if (r != 0 || process_has_exited(pidfd))
		return error_errno(&call->error, r ?: -ESRCH,
				   "cannot read the limits of your process");
	/* A login may have mounts of its own, and can leave them through its own systemd anyway. */
	if (sandboxed && !skip_prefix(*ret_cgroup + strlen(cgroup_top()), "/user.slice/"))
		return error_set(
			&call->error, -EPERM,
			"you are in a sandbox, with mounts of its own or a seccomp filter, which a "
			"submitted job would leave; use ballast run");
	if (call->uid != 0 &&
	    (facts.real_uid != call->uid || facts.effective_uid != call->uid ||
	     facts.saved_uid != call->uid))
		return error_set(&call->error, -EPERM, "process %d is not wholly your own",
				 connection->pid);
	/* Or one person could store thousands of users' worth. */
	if (person_of(call->agent->user_names, call->uid) != call->uid)
		return error_set(&call->error, -EPERM,
				 "uid %u is a subordinate uid with no known account; submit as "
				 "yourself, or use ballast run",
				 call->uid);
	ret->uid = call->uid;
	ret->gid = peer.gid;
	ret->group_count = host.sockets->peer_groups(connection->fd, &ret->groups);
	if (user_name_is_known(call->agent->user_names, call->uid))
		ret->account = xstrdup(user_name(call->agent->user_names, call->uid).text);
	return 0;
}

static int new_submission(struct call *call, struct submission **ret)
{
	CLEANUP(credentials_clear) struct credentials credentials = {};
	AUTO_FREE char *cgroup = NULL;
	const struct step *around;
	struct job *model = NULL;
	int r = identify(call, &credentials, &cgroup);

	if (r != 0)
		return r;
	around = launched_step_holding(call->agent->jobs, cgroup);
	r = (around ? check_inside(call, around->group.job) : 0) ?:
		call_new_job(call, &(struct caller){ call->connection->pid, cgroup, around },
			     &model);
	if (r != 0)
		return r;
	model->batch.submitted = true;
	*ret = submission_new(model);
	(*ret)->credentials = credentials;
	credentials = (struct credentials){};
	return 0;
}

static int take_copy(struct call *call, const char *key, size_t limit_bytes, char **ret)
{
	const char *text = NULL;
	int r = call_text(call, key, limit_bytes, &text);

	*ret = text ? xstrdup(text) : NULL;
	return r;
}

static int take_array(struct call *call, struct submission *submission)
{
	const char *text = NULL;
	int r = call_text(call, "array", ARRAY_TEXT_LIMIT_BYTES, &text);

	if (r < 0 || !text)
		return r;
	r = array_parse(text, call->agent->settings->max_array_size, &submission->array,
			&call->error);
	if (r < 0)
		error_prefix(&call->error, "--array: ");
	return r;
}

static void depend_on_name(struct call *call, struct submission *submission)
{
	struct dependencies *all = &submission->dependencies;
	uint64_t id = submission_namesake(call->agent, submission);

	if (id)
		ARRAY_APPEND(all->list, all->count,
			     (struct dependency){ AFTER_SAME_NAME, DEPENDENCY_PENDING, id, NO_VALUE,
						  .id = id });
}

static int find_awaited(struct call *call, const struct dependency *dependency,
			struct target *target)
{
	const struct slurm_reference slurms = { dependency->job, dependency->index, NO_VALUE, "" };
	const struct job *job = dependency->is_slurms ? call_find_slurm_job(call, &slurms) : NULL;
	AUTO_FREE char *reference = job || dependency->index == NO_VALUE ?
		xasprintf("%" PRIu64, job ? job->id : dependency->job) :
		xasprintf("%" PRIu64 "_%" PRIu64, dependency->job, dependency->index);

	if (dependency->is_slurms && !job)
		return error_set(
			&call->error, -ENOENT,
			"slurm-%s is not running on this node, and has not just ended here",
			reference);
	return call_find(call, reference, false, target);
}

/* The target may still have the kept submission that the last one was read from. */
static int depend_on_job(struct call *call, struct dependencies *all, struct dependency dependency,
			 struct target *target)
{
	int r = find_awaited(call, &dependency, target);

	if (r < 0)
		return r;
	if (call->kept_reads > KEPT_READS_LIMIT)
		return error_set(&call->error, -EINVAL,
				 "more than %d of those jobs are long over; leave them out",
				 KEPT_READS_LIMIT);
	dependency.id = target->id;
	dependency.state = dependency_judge(dependency.kind, target_progress(target));
	ARRAY_APPEND(all->list, all->count, dependency);
	return 0;
}

static int take_dependencies(struct call *call, struct submission *submission)
{
	char **text = &submission->model->batch.dependency;
	AUTO_TARGET struct target target = {};
	struct dependencies given = {};
	bool by_name = false;
	int r = take_copy(call, "dependency", DEPENDENCY_TEXT_LIMIT_BYTES, text);

	if (r < 0 || !*text)
		return r;
	r = dependencies_parse(*text, &given, &call->error);
	submission->dependencies.any = given.any;
	for (size_t i = 0; r == 0 && i < given.count; i++) {
		by_name |= given.list[i].kind == AFTER_SAME_NAME;
		if (given.list[i].kind != AFTER_SAME_NAME)
			r = depend_on_job(call, &submission->dependencies, given.list[i], &target);
	}
	free(given.list);
	if (r < 0)
		error_prefix(&call->error, "--dependency: ");
	else if (by_name)
		depend_on_name(call, submission);
	return r;
}

static int take_batch_fields(struct call *call, struct submission *submission)
{
	struct job_batch *batch = &submission->model->batch;
	double begin_seconds = -1;
	int r = take_copy(call, "output", PATH_MAX, &batch->output)			 ?:
		take_copy(call, "error_output", PATH_MAX, &batch->error_output)		 ?:
		call_number(call, "begin_time", 0, LATEST_BEGIN_SECONDS, &begin_seconds) ?:
		take_array(call, submission)						 ?:
		take_dependencies(call, submission);

	if (begin_seconds >= 0)
		batch->begin_time_ns = (uint64_t)(begin_seconds * 1000) * NS_PER_MS;
	batch->requeue = json_get_bool(call->request, "requeue");
	submission->no_wait = json_get_bool(call->request, "no_wait");
	if (r == 0 && submission->no_wait && submission_is_array(submission))
		return error_set(&call->error, -EINVAL, "--no-wait does not go with --array");
	return r;
}

/* The reply waits until it is on disk. */
static int queue(struct call *call, struct submission **pointer, char **payload, uint64_t original)
{
	struct submission *submission = *pointer;
	struct job *model = submission->model;
	int r = spool_check_room(call->agent, model->uid, submission->payload_bytes, &call->error);

	if (r < 0)
		return r;
	model->id = store_new_ids(call->agent, 1 + submission->array.tasks);
	model->batch.array_job_id = submission_is_array(submission) ? model->id : NO_VALUE;
	job_main_step(model)->schedule.since_ns = monotonic_ns();
	marks_append(&submission->marks, submission->array.tasks ?: 1,
		     mark_of(STATE_WAITING, NO_VALUE));
	call->connection->awaited = (struct awaited){ model->id, WHOLE_JOB, .patient = true };
	spool_add(call->agent, TAKE_PTR(*pointer), TAKE_PTR(*payload), original);
	return CALL_ANSWERED;
}

int handle_submit_part(struct call *call)
{
	const char *part = "";

	return call_text(call, "payload", REQUEST_LIMIT_BYTES, &part) ?:
		connection_add_payload(call->connection, part, &call->error);
}

int handle_submit(struct call *call)
{
	AUTO_SUBMISSION struct submission *submission = NULL;
	int r = handle_submit_part(call);
	AUTO_FREE char *payload = connection_take_payload(call->connection);

	if (r == 0 && !*payload)
		return error_set(&call->error, -EINVAL, "the request has no payload");
	if (r == 0 && json_object_get(call->request, "job"))
		return error_set(&call->error, -EINVAL,
				 "a submitted job cannot be a step of another");
	r = r ?: new_submission(call, &submission);
	if (r != 0)
		return r;
	submission->payload_bytes = strlen(payload);
	return take_batch_fields(call, submission) ?: queue(call, &submission, &payload, 0);
}

/* So that it passes every check that a new one would, under today's settings. */
static json_t *request_like(struct agent *agent, const struct job *job, const struct job *model)
{
	AUTO_JSON json_t *record = group_record(agent, &job->group);
	json_t *request = json_deep_copy(json_object_get(record, "request"));
	const struct step *command = TAILQ_FIRST(&job->steps);

	if (job->group.request.time_ns != NO_VALUE)
		json_put_u64(request, "time_ns", job->group.request.time_ns);
	json_put_text(request, "name", job->group.name);
	json_put_text(request, "queue", job->queue);
	json_put_int(request, "priority", job->priority);
	json_put_bool(request, "protect", command->protect);
	json_put_u64(request, "warn_signal", command->schedule.warn_signal);
	json_put_bool(request, "requeue", job->batch.requeue);
	json_object_set(request, "command", job->command);
	json_put_text(request, "directory", job->directory);
	json_put_text(request, "output", model->batch.output);
	json_put_text(request, "error_output", model->batch.error_output);
	return request;
}

/* What root runs again is still its owner's job, with the groups and limits that it had. */
static void keep_owner(struct agent *agent, struct submission *submission,
		       const struct submission *original)
{
	AUTO_JSON json_t *credentials = credentials_to_json(&original->credentials);

	credentials_clear(&submission->credentials);
	credentials_from_json(credentials, &submission->credentials);
	submission->model->uid = original->model->uid;
	launch_set_parent(agent, submission->model, original->model->parent_cgroup);
}

/* A uid can pass to another person, whose the stored environment is not. */
static bool is_same_person(const struct call *call, const struct credentials *stored)
{
	return !stored->account || !user_name_is_known(call->agent->user_names, stored->uid) ||
		streq(stored->account, user_name(call->agent->user_names, stored->uid).text);
}

static int check_rerun(struct call *call, struct target *target)
{
	int r = check_owner(call, target);

	if (r < 0)
		return error_set(&call->error, r,
				 "%s belongs to %s; only they or root may run it again",
				 target_label(target).text,
				 user_name(call->agent->user_names, target->uid).text);
	if (!target->submission)
		target->submission = target->kept = spool_read_kept(call->agent, target->id);
	if (target->submission && !is_same_person(call, &target->submission->credentials))
		return error_set(&call->error, -EPERM,
				 "%s belongs to an earlier account with that uid",
				 target_label(target).text);
	if (target->submission)
		return 0;
	if (!target->job->batch.submitted)
		return error_set(
			&call->error, -EINVAL,
			"%s was not started by ballast submit, so its environment is not kept",
			target_label(target).text);
	return error_set(&call->error, -ENOENT,
			 "the script and environment of %s are no longer kept (RerunRetention)",
			 target_label(target).text);
}

int handle_rerun(struct call *call)
{
	AUTO_SUBMISSION struct submission *submission = NULL;
	AUTO_TARGET struct target target = {};
	AUTO_JSON json_t *request = NULL;
	const struct submission *original;
	const json_t *own_request = call->request;
	char *no_payload = NULL;
	int r = call_target(call, true, &target);

	if (r == -ENOENT && !target.id)
		error_format(&call->error, "%s. One that is over is kept for %s (RerunRetention)",
			     call->error.text,
			     format_duration(call->agent->settings->rerun_retention_ns).text);
	r = r ?: check_rerun(call, &target);
	if (r != 0)
		return r;
	original = target.submission;
	call->request = request =
		request_like(call->agent, target.job ?: original->model, original->model);
	r = new_submission(call, &submission);
	if (r == 0)
		r = take_batch_fields(call, submission);
	call->request = own_request;
	if (r != 0)
		return r;
	if (target.uid != call->uid)
		keep_owner(call->agent, submission, original);
	if (submission_is_array_of_id(original, target.id))
		array_append_part(&submission->array, &original->array, 0, original->array.tasks);
	else
		array_append_part(&submission->array, &original->array,
				  task_position(original, target.id), 1);
	submission->array.limit = original->array.limit;
	submission->payload_bytes = original->payload_bytes;
	if (submission->array.tasks > call->agent->settings->max_array_size)
		return error_set(&call->error, -EINVAL,
				 "%s has more tasks than MaxArraySize now allows",
				 target_label(&target).text);
	return queue(call, &submission, &no_payload, submission_id(original));
}

void submit_saved(struct agent *agent, struct submission *submission, const struct error *failure)
{
	bool is_new = !submission->accepted;
	struct error busy;

	submission_saved(agent, submission, failure);
	if (is_new && failure) {
		server_refuse_submission(agent, submission, -EIO, failure->text);
		return;
	}
	if (is_new && submission->no_wait) {
		struct step *step = job_main_step(TAILQ_FIRST(&submission->jobs));

		step->no_wait = true;
		scheduler_run(agent);
		if (give_up_if_waiting(agent, step, &busy) < 0)
			server_refuse_submission(agent, submission, -EBUSY, busy.text);
	}
	server_answer_submission(agent, submission, !failure);
	server_retry_parked(agent);
	history_end_saved(agent);
}
