/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The variables that tell a submitted job about itself. */

#include "base/json.h"
#include "base/output_name.h"
#include "base/payload.h"

/* What the agent says of the job as it starts. */
struct launch_facts {
	struct output_facts of;
	const char *queue;
	double cpus; /* 0: none asked for */
	uint64_t mem_bytes; /* likewise */
	uint64_t threads; /* to hint at; 0: none */
	uint64_t array_count, array_min, array_max, array_step;
	uint64_t requeues;
	uint64_t gpus;
	const json_t *gpu_variables;
	bool keep_runtimes;
};

/* Makes this process's environment the job's. It takes over the payload's list of variables. */
void environment_set(const struct payload *payload, const struct launch_facts *facts);
