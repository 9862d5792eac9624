// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/json_field.h"

#include <math.h>
#include <stdarg.h>

#include "base/text.h"

struct field field_member(const struct field *object, const char *key)
{
	return (struct field){ json_object_get(object->value, key), object, key, 0,
			       object->problem };
}

struct field field_item(const struct field *array, size_t index)
{
	return (struct field){ json_array_get(array->value, index), array, NULL, index,
			       array->problem };
}

void field_fail(const struct field *field, const char *format, ...)
{
	struct error *error = field->problem->error;
	va_list values;

	if (field_failed(field))
		return;
	field->problem->found = true;
	va_start(values, format);
	vsnprintf(error->text, sizeof(error->text), format, values);
	va_end(values);
	error_prefix(error, "%s: ", field->parent ? "" : "the document");
	for (; field->parent; field = field->parent) {
		if (!field->key)
			error_prefix(error, "[%zu]", field->index);
		else if (!field->key[0])
			error_prefix(error, "[\"\"]");
		else
			error_prefix(error, "%s%.64s", field->parent->parent ? "." : "",
				     field->key);
	}
}

static bool expect(const struct field *field, bool satisfied, const char *kind)
{
	if (!satisfied)
		field_fail(field, field->value ? "must be %s" : "is missing; it must be %s", kind);
	return !field_failed(field);
}

static void check_key(const struct field *object, const char *key, const char *const *keys)
{
	const char *nearest = keys[0];
	struct field member;

	for (const char *const *known = keys; *known; known++)
		if (streq(key, *known))
			return;
	for (const char *const *known = keys; *known; known++)
		if (text_distance(key, *known) < text_distance(key, nearest))
			nearest = *known;
	member = field_member(object, key);
	field_fail(&member, "is not a known field; the nearest is %s", nearest);
}

bool field_is_object(const struct field *field, const char *const *keys)
{
	const char *key;
	json_t *value;

	if (!expect(field, json_is_object(field->value), "an object"))
		return false;
	json_object_foreach(field->value, key, value)
		if (keys && !field_failed(field))
			check_key(field, key, keys);
	return !field_failed(field);
}

size_t field_length(const struct field *array)
{
	return expect(array, json_is_array(array->value), "an array") ?
		json_array_size(array->value) :
		0;
}

int64_t field_integer(struct field field, int64_t min)
{
	double real = json_real_value(field.value);
	/* Some writers give 8192 as 8192.0. */
	bool whole = json_is_real(field.value) && fabs(real) <= 0x1p53 && real == trunc(real);
	int64_t integer = whole ? (int64_t)real : json_integer_value(field.value);

	if (expect(&field, whole || json_is_integer(field.value), "an integer") && integer < min)
		field_fail(&field, "must be at least %" PRId64, min);
	return integer;
}

double field_number(struct field field, double min, double max)
{
	double number = json_number_value(field.value);

	if (expect(&field, json_is_number(field.value), "a number") &&
	    (number < min || number > max))
		field_fail(&field, "must be from %g to %g", min, max);
	return field_failed(&field) ? 0 : number;
}

bool field_boolean(struct field field)
{
	return expect(&field, json_is_boolean(field.value), "true or false") &&
		json_is_true(field.value);
}

const char *field_string(struct field field)
{
	return expect(&field, json_is_string(field.value), "a string") ?
		json_string_value(field.value) :
		"";
}

int field_choice(struct field field, const char *const *choices)
{
	const char *text = field_string(field);
	struct error list = { "" };

	for (int i = 0; choices[i]; i++) {
		if (strcasecmp(text, choices[i]) == 0)
			return i;
		error_prefix(&list, "\"%s\"%s", choices[i], i > 0 ? " or " : "");
	}
	field_fail(&field, "must be %s, not \"%.64s\"", list.text, text);
	return 0;
}
