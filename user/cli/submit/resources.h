/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Turns Slurm's ways of asking for resources into ballast's. */

#include "base/payload.h"
#include "command/command.h"

/* Whether put_resources() must be given the agent's status. */
bool resources_depend_on_node(const struct arguments *arguments, bool for_slurm);

/*
 * Puts the options that submit shares with run into the request, with Slurm's. `for_slurm` is for
 * a script with #SBATCH lines. On a bad option it says why and returns false.
 */
bool put_resources(const struct arguments *arguments, bool for_slurm, const json_t *status,
		   json_t *request, struct slurm_request *ret);
