/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * Access to GPUs by the devices controller of cgroup v1. There a cgroup cannot have more than its
 * parent, so user.slice is denied as a whole, and jobs and exempt users are moved to cgroups of
 * ours beside it, called places. All of this can block, since moving a process does.
 */

#include "apply/cgroup_tree.h"
#include "apply/gpu_access.h"

#define V1_DEVICES CGROUP_ROOT "/devices"
#define V1_PLACES V1_DEVICES "/ballast-gpus"

/* The caller frees these. */
char *v1_job_place(uint64_t job);
char *v1_user_place(uint64_t uid);

/* Sets up the place of the one job in `access`, and moves the process there. */
int v1_devices_admit(const struct gpu_access *access, int pidfd, struct error *error);

/*
 * The kernel does not show what is denied, so these write it again. Unless `thorough`, they leave
 * out the devices that no GPU is known to have.
 */
int v1_devices_keep_job(const struct gpu_access *access, const struct access_job *job,
			bool thorough, struct error *error);
int v1_devices_deny_logins(const struct gpu_access *access, bool thorough, struct error *error);

/* Takes all that is in the user's slice, but for jobs, out of the denial. */
int v1_devices_keep_exempt(uint64_t uid, struct error *error);

/* `others` are the devices besides NVIDIA's, as "226:128 226:0". */
int v1_devices_allow_logins(const char *others, struct error *error);

/* Moves its processes to where systemd would have them, and removes it. */
int v1_devices_release(const char *place, struct error *error);
int v1_devices_release_all(struct error *error);
