/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Keeps up with the processes that leave their jobs' cgroups. See docs/reference/following.md. */

#include "agent/loop/loop.h"

/* After the jobs are adopted. */
void following_open(struct agent *agent);
void following_reload(struct agent *agent);
void following_close(struct agent *agent);

/* Has the loose processes looked at when the loop next turns. */
void following_wake(struct agent *agent);
void following_tick(struct agent *agent, struct job *job);

/* For a group whose final figures have been read, before it is closed. */
void following_finish(struct agent *agent, struct group *group);
