// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The `plan_preempt` request: what the planner is given of this node now. */

#include "agent/api/handlers.h"
#include "config/snapshot_writer.h"
#include "protocol.h"

static uint64_t warned_ns(const struct app *app, const struct container *container,
			  const void *jobs)
{
	const struct step *step = job_find_step(job_find_id(jobs, app->id), container->id);

	return step->schedule.notes.cause == CAUSE_PLANNER && !step->schedule.preempted ?
		step->schedule.notes.warned_ns :
		NO_VALUE;
}

/* By the planner's numbers. The file tells users apart by name, and two uids can share one. */
static json_t *name_users(struct call *call, const struct app_queue *queue, const char **ret)
{
	json_t *names = json_object();

	for (const struct app *app = queue->apps; app < queue->apps + queue->app_count; app++) {
		const struct job *job = job_find_id(call->agent->jobs, app->id);
		AUTO_FREE char *numbered = NULL;
		json_t *name;

		if (ret[app->user])
			continue;
		call->retry_ns = user_name_fetch(call->agent, job->uid) ?: call->retry_ns;
		name = json_text(owner_name(call->agent->node, job).text);
		if (json_object_get(names, json_string_value(name))) {
			numbered = xasprintf("%s:%" PRIu64, json_string_value(name), job->uid);
			json_string_set(name, numbered);
		}
		ret[app->user] = json_string_value(name);
		json_object_set_new(names, ret[app->user], name);
	}
	return names;
}

static void put_queue(struct call *call, const struct queue_settings *queue)
{
	const struct node_snapshot *node = snapshot(call->agent);
	CLEANUP(snapshot_free) struct snapshot input = {};
	AUTO_FREE const char **users = NULL;
	AUTO_JSON json_t *names = NULL;

	round_planner_input(call->agent->scheduler, node, queue - node->settings->queues, &input);
	users = xcalloc(input.queues->user_count, sizeof(*users));
	names = name_users(call, input.queues, users);
	snapshot_put_queue(json_object_get(call->result, "snapshot"), &input,
			   &(struct snapshot_labels){ queue->name, users, node->now_ns,
						      queue->rules.grace_ns, warned_ns,
						      node->jobs });
	if (queue->rules.victims != VICTIMS_PLANNER)
		json_array_append_new(json_object_get(call->result, "advisory"),
				      json_text(queue->name));
}

static void put_queues_with_jobs(struct call *call)
{
	const struct settings *settings = call->agent->settings;
	AUTO_FREE bool *has_jobs = xcalloc(settings->queue_count, sizeof(bool));

	for_each_job(job, call->agent)
		if (job_permits(job, CONTROL_SUSPEND))
			has_jobs[queue_of(settings, job) - settings->queues] = true;
	for (size_t i = 0; i < settings->queue_count; i++)
		if (has_jobs[i])
			put_queue(call, &settings->queues[i]);
}

int handle_plan_preempt(struct call *call)
{
	const struct settings *settings = call->agent->settings;
	const struct queue_settings *only = NULL;
	const char *name = NULL;
	int r = call_text(call, "queue", JOB_NAME_LIMIT_BYTES, &name);

	if (r < 0)
		return r;
	if (call->agent->options.observe)
		return error_set(&call->error, -EROFS,
				 "the agent only observes, so it has no queues to plan");
	if (!call->sees_all)
		return error_set(&call->error, -EPERM,
				 "the plan shows every user's jobs, so under PrivateData only root "
				 "may see it");
	if (name && !(only = settings_find_queue(settings, name)))
		return error_set(&call->error, -ENOENT,
				 "there is no queue \"%s\"; ballast status lists them", name);
	sample_memory(call->agent);
	call->result = json_pack("{s{} s[]}", "snapshot", "advisory");
	if (!only)
		put_queues_with_jobs(call);
	if (!json_at(call->result, "snapshot.queues"))
		put_queue(call, only ?: settings->queues);
	return 0;
}
