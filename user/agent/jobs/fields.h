/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* One table says how each field of a job is stored, loaded and shown. */

#include "agent/jobs/job.h"

enum field_type {
	FIELD_END,
	FIELD_AMOUNT, /* uint64_t; NO_VALUE is null */
	FIELD_TIME, /* the same, in nanoseconds, and shown in seconds */
	FIELD_INTEGER, /* int64_t */
	FIELD_REAL, /* double; NAN is null */
	FIELD_FLAG,
	FIELD_TEXT, /* char * */
	FIELD_COMM, /* char[COMM_SIZE] */
	FIELD_CHOICE, /* an enum */
	FIELD_DERIVED, /* only shown, by its function */
};

/* Which struct has it. A step's record shows its job's fields too. */
enum field_holder {
	IN_SOURCE_DATA,
	IN_JOB,
	IN_GROUP,
	IN_STEP,
};

struct field {
	const char *stored; /* its key in a job's file, or NULL */
	const char *shown; /* in a record, perhaps as "object.key", or NULL */
	enum field_type type;
	enum field_holder holder;
	size_t offset;
	const char *const *names; /* of a choice; ends with NULL */
	bool zero_is_none; /* and shown as null */
	int64_t limit; /* of an integer, either way from 0; 0: small enough to scale and add up */
	void (*show)(json_t *record, const struct agent *agent, const struct group *group);
};

extern const struct field job_fields[];

/* NULL if that group has no such field. */
void *field_in(const struct field *field, const struct group *group);

/* As the file has it, or as a record does. */
void field_put(json_t *object, const struct field *field, const void *member, bool shown);

/* An absent key, or a number that cannot be true, leaves the field as it is. */
int field_get(const json_t *stored, const struct field *field, void *member, struct error *error);

/* A job or a step as clients see it. docs/protocol.md lists the fields. */
json_t *group_record(const struct agent *agent, const struct group *group);
