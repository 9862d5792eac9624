/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What a submitted job takes over from its submitter. */

#include "base/payload.h"
#include "command/command.h"

/*
 * Fills in the directory, the environment, the umask and the affinity. On a bad option it says
 * why and returns false.
 */
bool capture_surroundings(const struct arguments *arguments, struct payload *payload);

/* The variable's value in the job's environment, or NULL. */
const char *job_variable(const struct payload *payload, const char *name);
