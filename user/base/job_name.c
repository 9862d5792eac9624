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

/* Slurm's numbers have 32 bits, and no leading zeros. Returns what follows one, or NULL. */
static const char *scan_slurm_number(const char *text, uint64_t *ret)
{
	size_t length = text ? strspn(text, "0123456789") : 0;

	if (length == 0 || length > 10 || (length > 1 && *text == '0'))
		return NULL;
	*ret = strtoull(text, NULL, 10);
	return *ret <= UINT32_MAX ? text + length : NULL;
}

bool slurm_step_is_valid(const char *step)
{
	uint64_t unused;
	const char *rest = scan_slurm_number(step, &unused);

	if (rest && *rest == '+')
		rest = scan_slurm_number(rest + 1, &unused);
	return rest ? !*rest :
		      streq(step, "batch") || streq(step, "extern") || streq(step, "interactive");
}

bool job_reference_is_slurm(const char *reference, struct slurm_reference *ret)
{
	const char *rest;

	*ret = (struct slurm_reference){ .array_index = NO_VALUE, .het_offset = NO_VALUE };
	rest = scan_slurm_number(skip_prefix(reference, "slurm-"), &ret->id);
	if (rest && (*rest == '_' || *rest == '+'))
		rest = scan_slurm_number(rest + 1,
					 *rest == '_' ? &ret->array_index : &ret->het_offset);
	if (!rest || *rest != '.' || !slurm_step_is_valid(rest + 1))
		return rest && !*rest;
	snprintf(ret->step, sizeof(ret->step), "%s", rest + 1);
	return true;
}

struct slurm_label slurm_label(uint64_t job_id, uint64_t array_job_id, uint64_t array_index,
			       const char *step)
{
	bool is_task = array_job_id != NO_VALUE && array_index != NO_VALUE;
	char index[sizeof("_4294967295")] = "";
	struct slurm_label label;

	if (is_task)
		snprintf(index, sizeof(index), "_%u", (uint32_t)array_index);
	snprintf(label.text, sizeof(label.text), "slurm-%u%s%s%.*s",
		 (uint32_t)(is_task ? array_job_id : job_id), index, step ? "." : "",
		 (int)SLURM_STEP_SIZE - 1, step ?: "");
	return label;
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
