/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Keeps jobs and logins off the GPUs that are not theirs. See docs/reference/gpu-isolation.md. */

#include "agent/jobs/job.h"
#include "apply/gpu_access.h"
#include "policy/user_limits.h"

#define ISOLATION_FAILURE "it cannot be kept to its own GPUs: "

void isolation_open(struct agent *agent);
void isolation_close(struct agent *agent);

/* At the start, and with new settings. */
void isolation_reload(struct agent *agent);

/* A job has a new cgroup outside its own. */
void isolation_follow_cgroups(struct agent *agent);

/* Once a second. */
void isolation_reconcile(struct agent *agent);

/*
 * Before a process moves into the job, whose cgroup exists. On v1 the rest has to be done by a
 * worker, and *ret_left then has a job, for v1_devices_admit(). The caller clears it.
 */
int isolation_install(struct agent *agent, const struct job *job, struct gpu_access *ret_left,
		      struct error *error);

/* After the job's cgroup is removed. */
void isolation_forget(struct agent *agent, const struct job *job);

/* Someone who has logged in has been looked up. */
void isolation_note_user(struct agent *agent, const struct user_identity *user);
