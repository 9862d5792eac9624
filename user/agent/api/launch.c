// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/api/handlers.h"
#include "base/process.h"

#define ERRNO_LIMIT 4095

int handle_launch(struct call *call)
{
	struct connection *connection = call->connection;
	struct process leader = { connection->pid, .pidfd = process_open(connection->pid) };
	AUTO_CLOSE int pidfd = leader.pidfd;
	struct process_facts facts;
	struct job *job = NULL;
	struct step *step;
	int r = call_visible_job(call, &job);

	if (r != 0)
		return r;
	step = job_main_step(job);
	if (connection->step || process_read(connection->pid, &facts) < 0 ||
	    process_has_exited(pidfd))
		return error_set(&call->error, -EINVAL, "this connection cannot launch a job");
	leader.start_ticks = facts.start_ticks;
	if (!job->batch.submission || !job->group.cgroup || group_is_ending(&job->group) ||
	    (step->leader.pid &&
	     (step->leader.pid != leader.pid || step->leader.start_ticks != leader.start_ticks)))
		return error_set(&call->error, -EPERM, "%s needs no launcher",
				 group_label(&job->group).text);
	if (step->leader.pid)
		return bind_client(call, step);
	step->leader = leader;
	pidfd = -1;
	job->batch.launcher_due_ns = 0;
	r = step_follow(call->agent, step);
	if (r < 0) {
		r = error_errno(&call->error, r, "cannot follow its launcher");
		launcher_give_up(call->agent, step, call->error.text);
		return r;
	}
	/* Before the start is marked on disk, so that the next agent knows which launcher has it.
	 */
	store_save(call->agent, job);
	job_wake(job);
	return bind_client(call, step);
}

static json_t *array_facts(const struct array *array)
{
	if (!array->tasks)
		return json_null();
	return json_pack("{s:I, s:I, s:I, s:I}", "tasks", (json_int_t)array->tasks, "first",
			 (json_int_t)array_index_at(array, 0), "last",
			 (json_int_t)array_index_at(array, array->tasks - 1), "step",
			 (json_int_t)(array->range_count == 1 ? array->ranges[0].step : 1));
}

/* The launcher names the files from the same facts, so the record has the names that they get. */
void launch_put_cue(struct agent *agent, struct job *job, json_t *message)
{
	const struct submission *submission = job->batch.submission;
	AUTO_FREE char *payload = spool_payload_path(agent, submission_id(submission));
	AUTO_FREE char *script = spool_script_path(agent, job->id);

	submission_name_files(submission, job, owner_name(agent->node, job).text,
			      agent->node->name);
	json_put_text(message, "payload_file", payload);
	json_put_text(message, "script_file", script);
	json_put_text(message, "node", agent->node->name);
	json_object_set_new(message, "credentials", credentials_to_json(&submission->credentials));
	json_object_set_new(message, "array", array_facts(&submission->array));
	json_object_set_new(message, "job", group_record(agent, &job->group));
}

/* The reason is public, so it is made of our own words, and names no path. */
int handle_launch_failed(struct call *call)
{
	static const struct {
		const char *step, *text;
	} failures[] = {
		{ "user", "cannot become its user" },
		{ "account", "its user's account has been deleted" },
		{ "payload", "cannot read its stored command and environment" },
		{ "directory", "cannot enter its directory" },
		{ "output", "cannot open its output file" },
		{ "input", "cannot open its input file" },
		{ "script", "cannot write the copy of its script" },
		{ "command", "cannot run its command" },
	};
	const char *step = json_get_text(call->request, "step") ?: "";
	uint64_t number = 0;
	struct job *job = NULL;
	int r = call_own_job(call, CONTROL_END, &job) ?:
		call_amount(call, "errno", ERRNO_LIMIT, &number);

	if (r != 0)
		return r;
	if (!job->batch.submitted ||
	    job_main_step(job)->leader.pid != (uint64_t)call->connection->pid)
		return error_set(&call->error, -EPERM, "you are not the launcher of that job");
	for (size_t i = 0; i < ARRAY_SIZE(failures); i++) {
		bool has_cause = !streq(step, "account");

		if (!streq(step, failures[i].step))
			continue;
		group_terminate(call->agent, &job->group, STATE_FAILED, NS_PER_SEC,
				"could not be started: %s%s%s", failures[i].text,
				has_cause ? ": " : "", has_cause ? strerror((int)number) : "");
		return 0;
	}
	return error_set(&call->error, -EINVAL, "a launch has no step \"%.64s\"", step);
}
