// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/runtime_settings.h"

#include "base/paths.h"

#define VARIABLE "CONTAINERS_CONF_OVERRIDE"

void runtime_settings_export(bool wanted)
{
	AUTO_FREE char *path = run_path(RUNTIME_SETTINGS_FILE);

	if (wanted)
		setenv(VARIABLE, path, false);
	else if (streq(getenv(VARIABLE) ?: "", path))
		unsetenv(VARIABLE);
}
