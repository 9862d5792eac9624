/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Requests that only look. */

#include "agent/server.h"

/* Its record, with its steps and events. */
json_t *job_details(struct job *job);

int handle_status(struct call *call);
int handle_jobs(struct call *call);
int handle_show(struct call *call);
int handle_cpus(struct call *call);
