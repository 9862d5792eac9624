/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * Moves victims' GPU memory to host memory and back, one job and one step at a time. A job's state
 * is stored before each step, and each step can be repeated, so the next agent just carries on.
 */

#include "agent/loop/loop.h"

/* Before the jobs are adopted. */
void checkpoints_open(struct agent *agent);
void checkpoints_close(struct agent *agent);

/* Has the next step that is due started when the loop next turns. */
void checkpoints_continue(struct agent *agent);

/* At a stop or a handover: lets the step that is under way end, within its time limit. */
void checkpoints_finish_step(struct agent *agent);

/* For a job that is over, or has its memory back. */
void checkpoint_forget(struct agent *agent, struct job *job);
