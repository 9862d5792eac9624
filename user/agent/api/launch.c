// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/api/handlers.h"
#include "base/process.h"

#define ERRNO_LIMIT 4095
/* A launcher that failed exits at once. Killed first, on a busy node, it loses its status. */
#define LAUNCHER_EXIT_NS (30 * NS_PER_SEC)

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
		group_terminate(call->agent, &job->group, STATE_FAILED, LAUNCHER_EXIT_NS,
				"could not be started: %s%s%s", failures[i].text,
				has_cause ? ": " : "", has_cause ? strerror((int)number) : "");
		return 0;
	}
	return error_set(&call->error, -EINVAL, "a launch has no step \"%.64s\"", step);
}
