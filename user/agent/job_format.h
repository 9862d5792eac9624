/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A job as it is stored. Keys are only ever added; an absent one leaves its field's default. */

#include "agent/agent.h"

#define JOB_FORMAT_VERSION 1

json_t *job_to_stored(struct job *job);
int job_from_stored(struct agent *agent, const json_t *stored, struct job **ret,
		    struct error *error);
