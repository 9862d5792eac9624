/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Calls that can block run on a bounded pool of threads, so that the event loop never waits. */

#include "agent/core/state.h"

/* Each has threads of its own, so that a dead directory server, say, holds up no launch. */
enum lane {
	LANE_LAUNCH,
	LANE_MEMORY,
	LANE_NAMES,
	LANE_SETTINGS,
	LANE_FREQUENCY,
	LANE_SPOOL,
	LANE_CONTAINERS,
	LANE_OTHER,
	LANE_CLOSE,
	LANE_GUARD,
	LANE_COUNT,
};

#define FREQUENCY_THREADS 16
#define CLOSING_THREADS 256 /* only as many start as there are people who stall one */

struct work_steps {
	enum lane lane;
	int (*run)(void *data, struct error *error); /* on a thread: it may touch only `data` */
	void (*done)(struct agent *agent, void *owner, void *data, int r,
		     const struct error *error); /* may be NULL */
	void (*free)(void *data);
};

int workers_open(struct agent *agent);
void workers_close(struct agent *agent);

/* Waits that long at most for the work of those lanes (1 << lane), and calls its `done`. */
void workers_wait(struct agent *agent, unsigned lanes, uint64_t timeout_ns);

/* Tries again to start a thread for LANE_CLOSE, whose work never runs without one. */
void workers_tick(struct agent *agent);

/* *slot holds the work until just before `done` is called, which is never from inside this call. */
void work_start(struct agent *agent, struct work **slot, const struct work_steps *steps,
		void *owner, void *data);

/* `done` is not called, and nor is `run` unless it has begun. The slot may be empty. */
void work_abandon(struct work **slot);

/* A copy of a struct that ends in `char path[]`, with that path. free() frees it. */
#define work_data_new(type, text, ...)                                     \
	({                                                                 \
		type *data_ = xcalloc(1, sizeof(type) + strlen(text) + 1); \
		*data_ = (type){ __VA_ARGS__ };                            \
		memcpy(data_->path, text, strlen(text) + 1);               \
		data_;                                                     \
	})
