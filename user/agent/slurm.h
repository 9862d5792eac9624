/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Slurm's jobs, which the agent finds rather than starts. See docs/slurm.md. */

#include "agent/server.h"

/* After adoption. Finds the jobs that there are, and asks the kernel to tell of new ones. */
void slurm_open(struct agent *agent);
void slurm_close(struct agent *agent);

/* With no Slurm job on the node, it makes no system call. */
void slurm_tick(struct agent *agent, uint64_t now);

/* After the settings have changed. */
void slurm_reload(struct agent *agent);

/* What spank_ballast.so says before a step's tasks start, and after they have ended. */
int handle_slurm_start(struct call *call);
int handle_slurm_end(struct call *call);

/* A step is about to set a frequency, on CPUs not yet known; for a moment, all are left alone. */
int handle_slurm_frequency(struct call *call);
bool slurm_is_setting_frequency(const struct agent *agent);
