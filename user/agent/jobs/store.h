/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Each job in a file of its own, so that the next agent finds it. See docs/internals/formats.md. */

#include "agent/jobs/index.h"

/* Reads what earlier agents left into the index. */
int store_open(struct agent *agent, const struct boot_id *boot, struct error *error);
void store_close(struct store *store);

/* The first of that many in a row. None was given out before, not even before a power cut. */
uint64_t store_new_ids(struct agent *agent, uint64_t count);

static inline uint64_t store_new_job_id(struct agent *agent)
{
	return store_new_ids(agent, 1);
}

/* Renames a file that cannot be read, and warns of it. */
void store_set_aside(struct agent *agent, const char *path, const struct error *why);

/* The caller frees it. */
char *store_job_path(const struct agent *agent, uint64_t id);

/* Under --observe these do nothing. A failure becomes a warning, and job->unsaved stays set. */
void store_save(struct agent *agent, struct job *job);
void store_delete(struct agent *agent, struct job *job);
