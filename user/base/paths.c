// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/paths.h"

#include <sys/socket.h>

#include "base/file.h"
#include "protocol.h"

static const char *run_directory(void)
{
	const char *chosen = secure_getenv(RUN_DIRECTORY_VARIABLE);

	return chosen && *chosen ? chosen : RUN_DIRECTORY;
}

char *run_path(const char *name)
{
	return xasprintf("%s/%s", run_directory(), name);
}

int run_lock(const char *name)
{
	AUTO_FREE char *path = run_path(name);

	return make_directories(run_directory(), 0755) ?: host.files->lock(path);
}
