// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/sources/sources.h"

#include "agent/sources/external.h"

static const char *never_objects(struct agent *agent, const struct job *job, enum control control)
{
	return NULL;
}

static bool always(const struct job *job)
{
	return true;
}

/* Its jobs come through the socket: see api/run.c. */
const struct job_source run_source = {
	.name = "run",
	.is_launched = true,
	.follows = FOLLOWS_USERS | FOLLOWS_ROOT,
	.objection = never_objects,
	.may_idle = always,
};

const struct job_source *const job_sources[] = {
	&run_source,	   &watch_source, &slurm_source, &login_source,
	&container_source, &pod_source,	  NULL,
};

int sources_open(struct agent *agent, struct error *error)
{
	int r = 0;

	agent->source_states = xcalloc(ARRAY_SIZE(job_sources), sizeof(void *));
	for (size_t i = 0; r == 0 && job_sources[i]; i++)
		if (job_sources[i]->open)
			r = job_sources[i]->open(agent, &agent->source_states[i], error);
	return r;
}

void sources_close(struct agent *agent)
{
	watcher_close(agent);
	externals_close(agent);
	for (size_t i = 0; agent->source_states && job_sources[i]; i++)
		if (agent->source_states[i])
			job_sources[i]->close(agent->source_states[i]);
	free(agent->source_states);
}

void sources_reload(struct agent *agent)
{
	for_each_job(job, agent)
		job_update_permissions(agent, job);
	for (size_t i = 0; job_sources[i]; i++)
		if (job_sources[i]->reload)
			job_sources[i]->reload(agent, agent->source_states[i]);
}

void sources_tick(struct agent *agent)
{
	watcher_tick(agent);
	externals_tick(agent);
	for (size_t i = 0; job_sources[i]; i++)
		if (job_sources[i]->tick)
			job_sources[i]->tick(agent, agent->source_states[i]);
}

void sources_process_loose(struct agent *agent)
{
	for (size_t i = 0; job_sources[i]; i++)
		if (job_sources[i]->process_loose)
			job_sources[i]->process_loose(agent, agent->source_states[i]);
}
