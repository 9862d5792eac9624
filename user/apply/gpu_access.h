/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Who may open which GPU, whichever way the kernel is told. See docs/reference/gpu-isolation.md. */

#include "apply/device_filter.h"

/* The journal's directories for it, each with one entry. */
#define JOURNAL_ACCESS "/@devices"
#define JOURNAL_ACCESS_FILTER JOURNAL_ACCESS "/filter" /* the device program */
#define JOURNAL_ACCESS_LOGINS JOURNAL_ACCESS "/logins" /* v1: the devices denied to user.slice */
#define JOURNAL_ACCESS_PLACES JOURNAL_ACCESS "/places" /* v1: our cgroups, and who is in them */
#define JOURNAL_ACCESS_VALUE "access"

struct access_device {
	uint32_t major, minor;
	uint64_t gpu; /* its bit */
};

struct access_job {
	uint64_t id;
	const char *cgroup;
	uint64_t gpus; /* bits, or EVERY_GPU */
	uint64_t inode; /* of a cgroup that the job's processes have moved to; 0: it is its own */
};

struct gpu_access {
	bool isolates; /* Isolate=yes */
	bool denies_users; /* Gpus=no */
	uint64_t least_uid;
	uint64_t *exempt_uids;
	size_t exempt_count;
	struct access_device *devices; /* each once. NVIDIA's count as GPUs without being here */
	size_t device_count;
	struct access_job *jobs; /* by id */
	size_t job_count;
	bool owns_cgroups; /* the jobs' paths */
};

void gpu_access_clear(struct gpu_access *access);

/* Copies the jobs' paths, so that it can go to a worker. */
void gpu_access_detach(struct gpu_access *access);

/* Undoes what one of the journal's entries stands for. It can block. */
int gpu_access_restore(const char *dir, const char *original, struct error *error);

static inline bool gpu_access_is_restricted(const struct gpu_access *access)
{
	return access->isolates || access->denies_users;
}

static inline bool gpu_access_exempts(const struct gpu_access *access, uint64_t uid)
{
	for (size_t i = 0; i < access->exempt_count; i++)
		if (access->exempt_uids[i] == uid)
			return true;
	return uid < access->least_uid;
}
