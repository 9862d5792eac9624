/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The node's watts, by each of its meters. */

#include "agent/core/state.h"
#include "measure/meter.h"

struct meter_reading {
	double watts; /* NAN if it gave none */
	bool absurd; /* it gave one that no node draws */
	struct error trouble; /* why it gave none */
};

struct node_meters {
	struct meter_list list; /* empty if none works */
	struct meter_reading *readings; /* the latest of each; the model's is not ours to take */
	struct error trouble; /* why there is none */
	uint64_t asked_ns; /* when the reading of the files began */
};

/* It blocks. */
struct node_meters node_meters_open(const struct settings *settings);

/* Puts first an ACPI meter that the node no longer lists, and that gives no reading. */
void node_meters_add_absent(struct node_meters *meters, const char *name, bool whole_node);
void node_meters_close(struct node_meters *meters);

/* The meters that are files, ACPI's among them. It blocks. */
void sample_meter_files_now(struct agent *agent, struct node_meters *meters);

/*
 * Firmware answers through the BMC, which can take seconds, so this calls back later. It does
 * nothing while the last call is unanswered, but fail those meters after PowerMeterTimeout.
 * Returns whether an answer is worth waiting for.
 */
bool sample_meter_files(struct agent *agent, struct node_meters *meters,
			void (*done)(struct agent *agent));

/* RAPL, which answers at once. */
void sample_meter_counters(struct node_meters *meters);

/* Each tick, since a counter can wrap between the readings of a slow meter. */
void sample_meter_wraps(struct node_meters *meters);
