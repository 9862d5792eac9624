/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * When a node may ask slurmctld about its jobs. See docs/reference/slurm.md. Each `chance` is a
 * random number from 0 to 1, which keeps nodes out of step.
 */

#include "base/util.h"

#define SLURM_QUESTIONS_AT_ONCE 5
#define SLURM_QUESTION_INTERVAL_NS (2 * NS_PER_SEC)

/*
 * A question about an array's id is answered with all its tasks, however many. So only a node with
 * several of the first tasks asks it, and few nodes can have those.
 */
#define SLURM_SHARED_INDEXES 100
#define SLURM_SHARED_TASKS 3

/* From a job's start, or its end, to the first question. `nodes` is 0 if unknown. */
uint64_t slurm_first_delay_ns(bool has_ended, uint64_t nodes, double chance);

/* To the next, for a job that is over here but not for the controller. */
uint64_t slurm_repeat_delay_ns(unsigned answers, uint64_t nodes, double chance);

/* Before a node's first batch. */
uint64_t slurm_opening_pause_ns(double chance);

/* After a batch that took that long. `failures` counts the batches that have failed in a row. */
uint64_t slurm_pause_ns(unsigned questions, uint64_t took_ns, unsigned failures, double chance);
