/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* ballast.conf, read and checked. See docs/settings.md. */

#include "base/error.h"
#include "policy/ceilings.h"

#define DEFAULT_CONFIG_PATH "/etc/ballast/ballast.conf"
#define DEFAULT_QUEUE "default"

struct queue_settings {
	char *name;
	int64_t max_user_priority; /* MaxUserPriority */
	bool allow_protect; /* AllowProtect */
	uint64_t default_mem_bytes; /* DefaultMem; 0: none */
	uint64_t max_time_ns; /* MaxTime; NO_VALUE: unlimited */
};

struct settings {
	uint64_t real_mib; /* RealMemory less SystemReserve: the R of the memory rules */
	struct memory_rules memory;
	uint64_t stall_timeout_ns; /* StallTimeout */
	uint64_t kill_wait_ns; /* KillWait: from SIGTERM to SIGKILL */
	uint64_t sample_interval_ns; /* SampleInterval */
	uint64_t max_tasks; /* MaxTasks */
	uint64_t max_jobs; /* MaxJobs: alive or waiting */
	bool private_data; /* PrivateData */

	struct queue_settings *queues; /* the default queue is always among them */
	size_t queue_count;

	uint64_t hash; /* of the values in force, for the node report */
};

/* What the defaults depend on. */
struct machine {
	uint64_t memory_bytes;
	bool hides_pids;
};

int machine_read(struct machine *ret, struct error *error);

/* A NULL path is the default one, which need not exist. Warnings are logged. */
int settings_load(const char *path, const struct machine *machine, struct settings **ret,
		  struct error *error);
void settings_free(struct settings *settings);

const struct queue_settings *settings_find_queue(const struct settings *settings, const char *name);
