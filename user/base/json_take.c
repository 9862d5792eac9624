// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/json_take.h"

static const json_t *field_of(const json_t *request, const char *key)
{
	const json_t *field = json_object_get(request, key);

	return json_is_null(field) ? NULL : field;
}

int json_take_integer(const json_t *request, const char *key, int64_t min, int64_t max,
		      int64_t *value, struct error *error)
{
	const json_t *field = field_of(request, key);

	if (!field)
		return 0;
	if (!json_is_integer(field) || json_integer_value(field) < min ||
	    json_integer_value(field) > max)
		return error_set(error, -EINVAL,
				 "%s must be a whole number from %" PRId64 " to %" PRId64, key, min,
				 max);
	*value = json_integer_value(field);
	return 0;
}

int json_take_amount(const json_t *request, const char *key, uint64_t max, uint64_t *value,
		     struct error *error)
{
	int64_t amount = -1;
	int r = json_take_integer(request, key, 0, (int64_t)max, &amount, error);

	if (amount >= 0)
		*value = amount;
	return r;
}

int json_take_number(const json_t *request, const char *key, double min, double max, double *value,
		     struct error *error)
{
	const json_t *field = field_of(request, key);

	if (!field)
		return 0;
	if (!json_is_number(field) || json_number_value(field) < min ||
	    json_number_value(field) > max)
		return error_set(error, -EINVAL, "%s must be a number from %g to %g", key, min,
				 max);
	*value = json_number_value(field);
	return 0;
}

int json_take_text(const json_t *request, const char *key, size_t limit_bytes, const char **value,
		   struct error *error)
{
	const json_t *field = field_of(request, key);

	if (!field)
		return 0;
	if (json_string_length(field) == 0 || json_string_length(field) > limit_bytes)
		return error_set(error, -EINVAL, "%s must be text of 1 to %zu bytes", key,
				 limit_bytes);
	*value = json_string_value(field);
	return 0;
}
