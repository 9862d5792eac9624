/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* One member of a struct to and from JSON, by a row of a table. */

#include "base/error.h"
#include "base/json.h"

#define SHORT_NAME_BYTES 16

enum field_type {
	FIELD_END,
	FIELD_AMOUNT, /* uint64_t; NO_VALUE is null */
	FIELD_TIME, /* the same, in nanoseconds, and shown in seconds */
	FIELD_INTEGER, /* int64_t */
	FIELD_REAL, /* double; NAN is null */
	FIELD_FLAG,
	FIELD_TEXT, /* char * */
	FIELD_LIST, /* json_t *, an array of texts */
	FIELD_OBJECT, /* json_t *, an object of texts */
	FIELD_SHORT_NAME, /* char[SHORT_NAME_BYTES] */
	FIELD_CHOICE, /* an enum */
	FIELD_DERIVED, /* only shown, by its function */
};

struct field_subject; /* what the table's owner needs to derive a field */

struct field {
	const char *stored; /* its key in a file, or NULL */
	const char *shown; /* in a record, perhaps as "object.key", or NULL */
	enum field_type type;
	int holder; /* which struct has it, as the table's owner numbers them */
	size_t offset;
	const char *const *names; /* of a choice; ends with NULL */
	bool zero_is_none; /* and shown as null */
	int64_t limit; /* of an integer, either way from 0; 0: small enough to scale and add up */
	void (*show)(json_t *record, const struct field_subject *subject);
};

/* As the file has it, or as a record does. */
void field_put(json_t *object, const struct field *field, const void *member, bool shown);

size_t field_member_size(const struct field *field);

/* An absent key, or a number that cannot be true, leaves the field as it is. */
int field_get(const json_t *stored, const struct field *field, void *member, struct error *error);

/* The number of that name in a list that ends with NULL; -EBADMSG if it has none. */
int choice_named(const char *const *names, const char *name, unsigned *ret);

/* Frees the texts of a table whose fields are all in that one struct. */
void fields_free(const struct field *fields, void *holder);
