// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/gpu_variables.h"

void gpu_variables_export(const json_t *variables)
{
	static const char *const names[] = { "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
					     "ZE_AFFINITY_MASK", "BALLAST_GPUS" };
	const char *name;
	json_t *value;

	/* Unset, it would show a job that asked for none every GPU. */
	for (size_t i = 0; i < ARRAY_SIZE(names) && getenv("BALLAST_GPUS"); i++) {
		if (!json_is_object(variables) && getenv(names[i]))
			setenv(names[i], "", 1);
		else
			unsetenv(names[i]);
	}
	json_object_foreach((json_t *)variables, name, value) {
		if (json_is_string(value))
			setenv(name, json_string_value(value), 1);
		else
			unsetenv(name);
	}
}
