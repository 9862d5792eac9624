/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* As the job's user: reads the payload, and runs it. */

#include "base/credentials.h"
#include "launch/environment.h"

struct launch {
	struct credentials credentials;
	struct launch_facts facts;
	int payload_fd, script_fd; /* which root has opened, and neither read nor written */
	const char *script_path;
};

/* Returns only if it fails, with the step of docs/reference/protocol.md that did. */
int start_job(struct launch *launch, const char **ret_step);
