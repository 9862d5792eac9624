/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What nodes draw, by the tables of a power layout. See docs/reference/power-model.md. */

#include "base/util.h"

/* Power is in milliwatts here, so that sums are exact. */
#define MW_PER_WATT 1000

/* Of two states, the later one here wins. */
enum node_state {
	NODE_IDLE,
	NODE_BUSY,
	NODE_DOWN,
	NODE_SLEEPING,
};

struct power_node {
	int64_t idle_mw, max_mw, down_mw, sleep_mw;
	int64_t current_mw; /* when busy; 0 if unknown */
	uint64_t cores; /* 0 if the layout does not describe them */

	size_t step_count;
	uint64_t *step_khz; /* ascending */
	int64_t *step_mw; /* of all the cores, busy at that frequency */

	enum node_state state;
	bool selected; /* for the job in question */
};

struct power_model {
	struct power_node *nodes;
	size_t node_count;
	bool has_frequencies; /* the kind is cpufreq */
};

struct power_figures {
	int64_t min_mw, max_mw, adjusted_max_mw, current_mw;
};

struct power_figures power_model_figures(const struct power_model *model);

int64_t power_node_current(const struct power_model *model, const struct power_node *node);

/* In place of a step: the job asked for no frequency. */
#define ANY_STEP SIZE_MAX

/* With a new job on `cpus` of the node's cores; 0 means all. The node is not down. */
int64_t power_node_projected(const struct power_model *model, const struct power_node *node,
			     double cpus, size_t step);

/* The slowest step that is at least that fast, or else the fastest. ANY_STEP without a table. */
size_t power_node_step(const struct power_node *node, uint64_t khz);

/* What one more busy core adds at any frequency: between the table's entries, and above them. */
double power_node_core_watts(const struct power_node *node, uint64_t khz);

/* What a typical server's busy core adds at this multiple of its base frequency, over base. */
double power_typical_cost(double ratio);

/* acpi-cpufreq lists Intel's whole turbo range as one entry, 1 MHz above base. */
static inline bool is_turbo_entry(uint64_t khz, uint64_t base_khz)
{
	return khz == base_khz + 1000;
}

#define TYPICAL_TURBO 1.25 /* what such an entry runs at, over base */

static inline double mw_to_watts(int64_t mw)
{
	return (double)mw / MW_PER_WATT;
}

static inline int64_t watts_to_mw(double watts)
{
	return __builtin_llround(watts * MW_PER_WATT);
}
