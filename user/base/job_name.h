/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A job goes by its id or its name, and a step by ID.STEP, so no name may look like a number. */

#include "base/error.h"

bool job_reference_is_id(const char *reference);

/* Whether it has the form ID_N. It may still be a name. */
bool job_reference_is_task(const char *reference, uint64_t *ret_array, uint64_t *ret_index);

/* If the reference is ID.STEP, cuts it down to the id. */
bool job_reference_split_step(char *reference, uint64_t *ret_step);

#define SLURM_STEP_SIZE sizeof("4294967295+4294967295")

/* slurm-4242, an array's task slurm-4242_7 or a component slurm-4242+1, each perhaps with .STEP. */
struct slurm_reference {
	uint64_t id; /* with an index it is the array's, and with an offset the whole job's */
	uint64_t array_index, het_offset; /* NO_VALUE: none */
	char step[SLURM_STEP_SIZE]; /* empty: none */
};

/* It may still be a name, if Slurm has no such job. */
bool job_reference_is_slurm(const char *reference, struct slurm_reference *ret);

/* Whether Slurm may call a step that: 0, 0+1, batch, extern or interactive. */
bool slurm_step_is_valid(const char *step);

struct slurm_label {
	char text[sizeof("slurm-4294967295_4294967295.") + SLURM_STEP_SIZE];
};

/* The reference that messages give. Outside an array both its numbers are NO_VALUE. */
struct slurm_label slurm_label(uint64_t job_id, uint64_t array_job_id, uint64_t array_index,
			       const char *step);

int job_name_check(const char *name, struct error *error);

/* A valid name made from a program's or a cgroup's. The caller frees it. */
char *job_name_for(const char *text);
