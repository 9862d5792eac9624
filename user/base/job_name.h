/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A job goes by its id or its name, and a step by ID.STEP, so no name may look like a number. */

#include "base/error.h"

bool job_reference_is_id(const char *reference);

/* Whether it has the form ID_N. It may still be a name. */
bool job_reference_is_task(const char *reference, uint64_t *ret_array, uint64_t *ret_index);

/* If the reference is ID.STEP, cuts it down to the id. */
bool job_reference_split_step(char *reference, uint64_t *ret_step);

int job_name_check(const char *name, struct error *error);

/* A valid name made from a program's or a cgroup's. The caller frees it. */
char *job_name_for(const char *text);
