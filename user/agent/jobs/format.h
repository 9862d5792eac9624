/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A job as it is stored. See docs/internals/formats.md. */

#include "agent/jobs/source.h"

#define JOB_FORMAT_VERSION 1

json_t *job_to_stored(const struct job *job);

/* The same without the keys that have their defaults, for a job that has not run. */
json_t *job_to_brief(const struct job *job);

int job_from_stored(const json_t *stored, const struct job_source *const *sources,
		    const struct boot_id *boot, struct job **ret, struct error *error);

/* -EPROTONOSUPPORT if its `version` is above that one. */
int format_check_version(const json_t *stored, uint64_t newest, struct error *error);
