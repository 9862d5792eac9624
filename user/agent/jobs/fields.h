/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* One table says how each field of a job is stored, loaded and shown. */

#include "agent/jobs/job.h"
#include "base/field.h"

/* Which struct has it. A step's record shows its job's fields too. */
enum field_holder {
	IN_SOURCE_DATA,
	IN_JOB,
	IN_GROUP,
	IN_STEP,
};

extern const struct field job_fields[];

static inline bool group_has_field(const struct group *group, const struct field *field)
{
	return field->holder != IN_STEP || group->step != WHOLE_JOB;
}

static inline void *field_in(const struct field *field, const struct group *group)
{
	const void *holder = group; /* a step starts with its group */

	if (field->holder == IN_JOB)
		holder = group->job;
	else if (field->holder == IN_SOURCE_DATA)
		holder = group->job->source_data;
	return (char *)holder + field->offset;
}

/* A job or a step as clients see it. docs/reference/protocol.md lists the fields. */
json_t *group_record(const struct agent *agent, const struct group *group);
