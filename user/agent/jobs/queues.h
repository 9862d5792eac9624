/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A job keeps its queue's rules until it ends, also when the queue leaves the settings. */

#include "agent/jobs/index.h"

/* The queues whose rules may still be needed, as the keys that settings_keep_queue() takes. */
json_t *queues_to_keep(const struct agent *agent);

/* Adds those of them that the new settings lack. It may ask the name service. */
void queues_keep(struct settings *settings, const json_t *to_keep);

/* Once the jobs are loaded: gives them the queues that the last agent had. */
void queues_adopt(struct agent *agent);

/* Stores the rules in force, for the next agent. */
void queues_save(struct agent *agent);

/* "; queue gpu is removed, …", for each such queue that has jobs, or "". The caller frees it. */
char *queues_describe_removed(const struct agent *agent);

/* Every live job has one. */
static inline const struct queue_settings *queue_of(const struct settings *settings,
						    const struct job *job)
{
	return settings_find_queue(settings, job->queue ?: DEFAULT_QUEUE);
}

/* How many threads the step's programs are told to start. 0: they are told nothing. */
uint64_t step_thread_hint(const struct settings *settings, const struct step *step);
