// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/job_name.h"

#include "base/units.h"
#include "protocol.h"

#define DERIVED_NAME_BYTES 64

bool job_reference_is_id(const char *reference)
{
	return *reference && reference[strspn(reference, "0123456789")] == '\0';
}

bool job_reference_is_task(const char *reference, uint64_t *ret_array, uint64_t *ret_index)
{
	const char *rest = reference + strspn(reference, "0123456789");

	if (rest == reference || *rest != '_' || !job_reference_is_id(rest + 1))
		return false;
	*ret_array = MIN(strtoull(reference, NULL, 10), INT64_MAX);
	*ret_index = MIN(strtoull(rest + 1, NULL, 10), INT64_MAX);
	return true;
}

static bool is_numeric(const char *text)
{
	long double unused;
	const char *rest = scan_decimal(text, &unused);

	return rest && !*rest;
}

bool job_reference_split_step(char *reference, uint64_t *ret_step)
{
	char *dot = strchr(reference, '.');

	if (!dot || !is_numeric(reference))
		return false;
	*dot = '\0';
	*ret_step = strtoull(dot + 1, NULL, 10);
	return true;
}

int job_name_check(const char *name, struct error *error)
{
	if (!*name || strlen(name) > JOB_NAME_LIMIT_BYTES)
		return error_set(error, -EINVAL, "a name has 1 to %d bytes", JOB_NAME_LIMIT_BYTES);
	if (is_numeric(name))
		return error_set(error, -EINVAL,
				 "the name \"%s\" would be taken for an id; put a letter in it",
				 name);
	return 0;
}

char *job_name_for(const char *text)
{
	AUTO_FREE char *name = xasprintf("%.*s", DERIVED_NAME_BYTES, text);

	return *name && !is_numeric(name) ? TAKE_PTR(name) : xasprintf("job%s", name);
}
