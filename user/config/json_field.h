/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * Checked reading of a JSON document, whose errors name the field: "queues[0].apps[3].user: …".
 * The first error sticks and later reads give zeros, so a reader checks only where it matters.
 */

#include "base/error.h"
#include "base/json.h"

struct json_problem {
	bool found;
	struct error *error;
};

struct field {
	json_t *value; /* NULL if absent */
	const struct field *parent;
	const char *key; /* NULL for an array's item */
	size_t index;
	struct json_problem *problem;
};

/* The result points to its parent, which must outlive it. */
struct field field_member(const struct field *object, const char *key);
struct field field_item(const struct field *array, size_t index);

static inline bool field_failed(const struct field *field)
{
	return field->problem->found;
}

void field_fail(const struct field *field, const char *format, ...) PRINTF_LIKE(2);

/* `keys`, unless NULL, lists all that the object may have, and ends with NULL. */
bool field_is_object(const struct field *field, const char *const *keys);
size_t field_length(const struct field *array);
int64_t field_integer(struct field field, int64_t min);
double field_number(struct field field, double min, double max);
bool field_boolean(struct field field);
const char *field_string(struct field field);

/* The index of the text among the choices, which end with NULL. */
int field_choice(struct field field, const char *const *choices);
