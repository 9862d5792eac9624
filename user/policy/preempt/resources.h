/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What jobs wait for. To add a resource, see docs/internals/code.md. */

#include "policy/preempt/amount.h"

/* After memory and CPUs. Those that count in shares come first. */
enum {
	RESOURCE_GPU = RESOURCE_EXTRA,
	RESOURCE_WATTS,
	LIVE_RESOURCES,
};

#define MILLI_CPUS 1000
#define MILLI_WATTS 1000

/* What it takes for a victim to give a resource up. Its end always does. */
enum freed_by {
	FREED_BY_FREEZE,
	FREED_BY_SWAP_OUT,
	FREED_BY_CHECKPOINT,
};

struct resource {
	const char *name; /* of its unit, as stored files have it */
	void (*format)(int64_t amount, char *text, size_t size); /* in its unit, for people */
	bool discrete; /* a job holds what it asked for, however little of it is in use */
	bool in_shares; /* it counts in guarantees and users' shares */
	enum freed_by freed_by;
};

extern const struct resource resources[LIVE_RESOURCES];

/* How many count in shares. */
int shared_resource_count(void);
/* The same on a node with that capacity, whose planner never hears of what it lacks. */
int counted_resource_count(struct amount capacity);
struct amount amount_in_shares(struct amount amount);

/* "200M of memory and 1.5 CPUs", of the resources in which `which` is positive. */
struct amount_text {
	char text[128];
};

struct amount_text format_amount(struct amount amount, struct amount which);
