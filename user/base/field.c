// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/field.h"

#include <math.h>

#include "base/units.h"

#define INTEGER_LIMIT INT64_C(1000000000000)

static void put_real(json_t *object, const char *key, double value, bool shown)
{
	if (shown || !isfinite(value))
		json_put_real(object, key, value);
	else
		json_object_set_new(object, key, json_real(value));
}

void field_put(json_t *object, const struct field *field, const void *member, bool shown)
{
	const char *key = shown ? field->shown : field->stored, *dot = strchr(key, '.');
	bool none_for_zero = shown && field->zero_is_none;
	const uint64_t *amount = member;
	const double *real = member;

	if (dot) {
		AUTO_FREE char *name = xasprintf("%.*s", (int)(dot - key), key);

		if (!json_object_get(object, name))
			json_object_set_new(object, name, json_object());
		object = json_object_get(object, name);
		key = dot + 1;
	}
	if (field->type == FIELD_TIME && shown)
		json_put_time(object, key, *amount);
	else if (field->type == FIELD_AMOUNT || field->type == FIELD_TIME)
		json_put_u64(object, key, none_for_zero && !*amount ? NO_VALUE : *amount);
	else if (field->type == FIELD_INTEGER)
		json_put_int(object, key, *(const int64_t *)member);
	else if (field->type == FIELD_REAL)
		put_real(object, key, none_for_zero && *real == 0 ? NAN : *real, shown);
	else if (field->type == FIELD_FLAG)
		json_put_bool(object, key, *(const bool *)member);
	else if (field->type == FIELD_LIST || field->type == FIELD_OBJECT)
		json_object_set(object, key, *(json_t *const *)member ?: json_null());
	else if (field->type == FIELD_CHOICE)
		json_put_text(object, key, field->names[*(const unsigned *)member]);
	else
		json_put_text(object, key,
			      field->type == FIELD_TEXT ? *(char *const *)member : member);
}

size_t field_member_size(const struct field *field)
{
	switch (field->type) {
	case FIELD_FLAG:
		return sizeof(bool);
	case FIELD_CHOICE:
		return sizeof(int);
	case FIELD_SHORT_NAME:
		return SHORT_NAME_BYTES;
	default:
		return sizeof(uint64_t);
	}
}

int choice_named(const char *const *names, const char *name, unsigned *ret)
{
	for (unsigned i = 0; name && names[i]; i++) {
		if (streq(names[i], name)) {
			*ret = i;
			return 0;
		}
	}
	return -EBADMSG;
}

int field_get(const json_t *stored, const struct field *field, void *member, struct error *error)
{
	const char *key = field->stored, *text = json_get_text(stored, key);
	double number = json_get_real(stored, key);

	if (!json_object_get(stored, key))
		return 0;
	if (field->type == FIELD_AMOUNT || field->type == FIELD_TIME) {
		*(uint64_t *)member = json_get_u64(stored, key);
	} else if (field->type == FIELD_INTEGER) {
		if (fabs(number) <= (double)(field->limit ?: INTEGER_LIMIT))
			*(int64_t *)member = json_get_int(stored, key);
	} else if (field->type == FIELD_REAL) {
		if (number >= 0 && number <= WATTS_LIMIT)
			*(double *)member = number;
	} else if (field->type == FIELD_FLAG) {
		*(bool *)member = json_get_bool(stored, key);
	} else if (field->type == FIELD_TEXT) {
		free(*(char **)member);
		*(char **)member = text ? xstrdup(text) : NULL;
	} else if (field->type == FIELD_LIST || field->type == FIELD_OBJECT) {
		json_t *list = json_object_get(stored, key);
		bool fits = field->type == FIELD_LIST ? json_is_array(list) : json_is_object(list);

		json_decref(*(json_t **)member);
		*(json_t **)member = fits ? json_incref(list) : NULL;
	} else if (field->type == FIELD_SHORT_NAME) {
		snprintf(member, SHORT_NAME_BYTES, "%s", text ?: "");
	} else if (choice_named(field->names, text, member) < 0) {
		return error_set(error, -EBADMSG, "its %s is unknown", key);
	}
	return 0;
}

void fields_free(const struct field *fields, void *holder)
{
	for (const struct field *field = fields; field && field->type; field++)
		if (field->type == FIELD_TEXT)
			free(*(char **)((char *)holder + field->offset));
}
