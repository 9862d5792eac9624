// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/json.h"

#include <math.h>

#include "base/error.h"
#include "base/text.h"

/* Left to itself, jansson drops a value that it has no memory for, or blames the text. */
static __attribute__((constructor)) void end_when_memory_runs_out(void)
{
	json_set_alloc_funcs(xmalloc, free);
}

json_t *json_add_object(json_t *array)
{
	json_t *object = json_object();

	json_array_append_new(array, object);
	return object;
}

void json_add_text(json_t *array, const char *format, ...)
{
	AUTO_FREE char *text = format_arguments(format);

	json_array_append_new(array, json_text(text));
}

json_t *json_text(const char *text)
{
	AUTO_FREE char *valid = text ? text_valid_utf8(text) : NULL;

	return valid ? json_string_nocheck(valid) : json_null();
}

void json_put_text(json_t *object, const char *key, const char *text)
{
	json_object_set_new(object, key, json_text(text));
}

void json_put_u64(json_t *object, const char *key, uint64_t value)
{
	json_object_set_new(object, key,
			    value > INT64_MAX ? json_null() : json_integer((json_int_t)value));
}

void json_put_int(json_t *object, const char *key, int64_t value)
{
	json_object_set_new(object, key, json_integer(value));
}

void json_put_real(json_t *object, const char *key, double value)
{
	json_object_set_new(object, key, json_real(round(value * 1e6) / 1e6) ?: json_null());
}

void json_put_limit(json_t *object, const char *key, double value)
{
	json_put_real(object, key, value > 0 ? fmax(value, 1e-6) : value);
}

void json_put_time(json_t *object, const char *key, uint64_t ns)
{
	json_put_real(object, key, ns == NO_VALUE ? NAN : round((double)ns / 1e6) / 1e3);
}

void json_put_mw(json_t *object, const char *key, int64_t mw)
{
	if (mw % 1000 == 0)
		json_put_int(object, key, mw / 1000);
	else
		json_put_real(object, key, (double)mw / 1000);
}

void json_put_bool(json_t *object, const char *key, bool value)
{
	json_object_set_new(object, key, json_boolean(value));
}

const char *json_get_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

uint64_t json_get_u64(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);

	if (!json_is_integer(value) || json_integer_value(value) < 0)
		return NO_VALUE;
	return json_integer_value(value);
}

int64_t json_get_int(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

double json_get_real(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);

	return json_is_number(value) ? json_number_value(value) : NAN;
}

bool json_get_bool(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

bool json_list_has(const json_t *list, const char *text)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		if (streq(json_string_value(json_array_get(list, i)) ?: "", text))
			return true;
	return false;
}

json_t *json_at(const json_t *value, const char *path)
{
	while (*path) {
		size_t length = strcspn(path, ".");
		char key[64];

		snprintf(key, sizeof(key), "%.*s", (int)length, path);
		value = json_object_get(value, key);
		path += length + (path[length] == '.');
	}
	return (json_t *)value;
}

char *json_line(const json_t *value)
{
	AUTO_FREE char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_DIGITS);

	return xasprintf("%s\n", text ?: "null");
}
