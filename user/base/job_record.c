// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/job_record.h"

void job_record_hide_command(json_t *record, uint64_t viewer)
{
	static const char *const keys[] = { "command", "directory", "output", "error_output" };
	const json_t *steps = json_object_get(record, "steps");

	if (json_get_u64(record, "uid") == viewer)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (json_object_get(record, keys[i]))
			json_put_text(record, keys[i], NULL);
	for (size_t i = 0; i < json_array_size(steps); i++)
		job_record_hide_command(json_array_get(steps, i), viewer);
}
