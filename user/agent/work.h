/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Calls that can block for long run on a thread of their own, so that the event loop never waits.
 */

#include "base/error.h"

struct agent;
struct work;
struct workers;

struct work_steps {
	int (*run)(void *data, struct error *error); /* on the thread: it may touch only `data` */
	void (*done)(void *owner, void *data, int r, const struct error *error); /* on the loop */
	void (*free)(void *data);
};

int workers_open(struct agent *agent, struct workers **ret);
void workers_close(struct workers *workers);

/* *slot holds the work until just before `done` is called, which is never from inside this call. */
void work_start(struct agent *agent, struct work **slot, const struct work_steps *steps,
		void *owner, void *data);

/* Lets the work run on, but `done` is not called. The slot may be empty. */
void work_abandon(struct work **slot);
