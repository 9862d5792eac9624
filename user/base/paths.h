/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "base/util.h"

/* NAME in the agent's run directory. The caller frees it. */
char *run_path(const char *name);

/* Takes the lock of that name and returns its descriptor; -EWOULDBLOCK if an agent holds it. */
int run_lock(const char *name);

static inline int socket_address(const char *path, struct sockaddr_un *ret)
{
	*ret = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (strlen(path) >= sizeof(ret->sun_path))
		return -ENAMETOOLONG;
	memcpy(ret->sun_path, path, strlen(path));
	return 0;
}
