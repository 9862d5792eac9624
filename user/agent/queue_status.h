/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The scheduler's part of the status and of job records. */

#include "agent/server.h"

/* Adds `free`, `outside` and `queues`. */
void put_queue_status(json_t *status, struct call *call);

/* Adds `place`, `waits_for`, `warned` and `displaced_by`. */
void put_standing(json_t *record, const struct group *group);
