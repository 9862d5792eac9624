/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* One run of squeue, about one job id. */

#include "base/error.h"
#include "base/json.h"

/*
 * Adds to `rows` what the controller has of the `wanted` ids, among the jobs that go by `id`: that
 * one, or an array's tasks. A job that it does not know is no error. `slurm_conf` may be empty.
 */
int squeue_ask(const char *program, const char *slurm_conf, uint64_t id, const json_t *wanted,
	       json_t *rows, struct error *error);
