// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/jobs/queues.h"

#include <math.h>

#include "agent/jobs/submission.h"
#include "base/json_file.h"

#define QUEUES_FORMAT_VERSION 1

static char *queues_path(const struct agent *agent)
{
	return xasprintf("%s/queues.json", agent->options.state_directory);
}

static size_t count_jobs(const struct agent *agent, const char *queue)
{
	size_t count = 0;

	for_each_job(job, agent)
		count += job->queue && streq(job->queue, queue) && !job_is_offer(job);
	for_each_submission(submission, agent->jobs)
		count += streq(submission->model->queue, queue) &&
			submission_is_array(submission) && submission->marks.waiting;
	return count;
}

json_t *queues_to_keep(const struct agent *agent)
{
	const struct settings *settings = agent->settings;
	json_t *keys = json_deep_copy(settings->queue_keys);

	for (size_t i = 0; i < settings->queue_count; i++)
		if (settings->queues[i].removed && !count_jobs(agent, settings->queues[i].name))
			json_object_del(keys, settings->queues[i].name);
	return keys;
}

void queues_keep(struct settings *settings, const json_t *to_keep)
{
	const json_t *keys;
	const char *name;

	json_object_foreach((json_t *)to_keep, name, keys)
		if (!json_object_get(settings->queue_keys, name))
			settings_keep_queue(settings, name, keys);
}

static void adopt_queue(struct settings *settings, const json_t *queues, const char *name)
{
	const json_t *keys = name ? json_object_get(queues, name) : NULL;

	if (name && !settings_find_queue(settings, name))
		settings_keep_queue(settings, name, json_is_object(keys) ? keys : NULL);
}

void queues_adopt(struct agent *agent)
{
	AUTO_FREE char *path = queues_path(agent);
	AUTO_JSON json_t *stored = json_read_versioned(path, QUEUES_FORMAT_VERSION);
	const json_t *queues = json_object_get(stored, "queues");

	for_each_job(job, agent)
		adopt_queue(agent->settings, queues, job->queue);
	for_each_submission(submission, agent->jobs)
		adopt_queue(agent->settings, queues, submission->model->queue);
}

void queues_save(struct agent *agent)
{
	AUTO_FREE char *path = queues_path(agent);
	AUTO_JSON json_t *stored = json_pack("{s:i, s:O}", "version", QUEUES_FORMAT_VERSION,
					     "queues", agent->settings->queue_keys);

	/* The default queue cannot be removed. If this fails, so does the saving of jobs. */
	if (agent->store && agent->settings->queue_count > 1)
		json_write_file(path, stored, 0600, SURVIVES_POWER_LOSS);
}

char *queues_describe_removed(const struct agent *agent)
{
	char *text = NULL;
	size_t size;
	FILE *out = text_stream(&text, &size);

	for (size_t i = 0; i < agent->settings->queue_count; i++) {
		const struct queue_settings *queue = &agent->settings->queues[i];
		size_t jobs = queue->removed ? count_jobs(agent, queue->name) : 0;

		if (jobs)
			fprintf(out, "; queue %s is removed, and its %zu %s", queue->name, jobs,
				jobs == 1 ? "job keeps its rules until it ends" :
					    "jobs keep its rules until they end");
	}
	fclose(out);
	return text;
}

uint64_t step_thread_hint(const struct settings *settings, const struct step *step)
{
	const struct job *job = step->group.job;
	double cpus =
		step->group.request.cpus > 0 ? step->group.request.cpus : job->group.request.cpus;

	return queue_of(settings, job)->thread_hints ? (uint64_t)ceil(cpus) : 0;
}
