/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The ways of asking for GPUs. On a bad option each function says why and returns false. */

#include "command/command.h"

/* Reads [TYPE:]N, or for --gres gpu[:TYPE][:N]. Leaves *count alone if the option is absent. */
bool option_gpus(const struct arguments *arguments, const char *name, int64_t *count);

/* --gpus and --gres. */
bool put_gpu_options(const struct arguments *arguments, json_t *request);

/* Another option that gives the job's number of GPUs, and must agree with those before it. */
bool put_agreeing_gpus(const struct arguments *arguments, const char *name, json_t *request);

/* Fails if the request has GPUs, and the agent would pass over them. */
bool agent_would_allocate_gpus(const json_t *request);
