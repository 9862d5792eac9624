/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Has the meters judged, and says which is used and why. See docs/reference/meters.md. */

#include "agent/enforce/actions.h"
#include "agent/sample/meters.h"
#include "agent/sample/snapshot.h"
#include "policy/power/meter_choice.h"

struct power_meters {
	struct node_meters node;
	struct meter_panel panel; /* in the same order */
	struct meter_verdict {
		enum meter_fault fault;
		struct error reason; /* as of the last reading that showed it */
	} * verdicts;
	size_t announced_used;
	bool announced_covered;
};

/* Takes over `opened`. */
void power_meters_start(struct power_meters *meters, struct node_meters *opened, bool named);
void power_meters_free(struct power_meters *meters);

/* Before they are judged, where the cap covers GPUs: what those draw by their own sensors. */
void power_meters_add_gpus(struct power_meters *meters, double watts, bool unsure);

/* After each meter has been read: makes panel.choice. */
void power_meters_judge(struct power_meters *meters, const struct node_snapshot *node,
			const struct power_snapshot *snapshot, double seconds, bool knows_speeds,
			struct actions *actions);

static inline bool power_has_meter(const struct power_meters *meters)
{
	return meters->panel.count > 0;
}

static inline bool power_meter_has_stand_in(const struct power_meters *meters)
{
	return meters->panel.choice.used != meters->panel.choice.primary;
}

/* With no meter, it is a METER_NONE. */
const struct meter *power_meter_used(const struct power_meters *meters);

/* What the cap covers: node, cpu, or NULL with no meter. */
const char *power_meter_scope(const struct power_meters *meters);

/* Whether the GPUs' watts are within the primary's reading, and within that of the one in use. */
bool power_meter_sees_gpus(const struct power_meters *meters);
bool power_meter_used_sees_gpus(const struct power_meters *meters);

/* Whether the primary meter's fault leaves the watts unknown or in doubt. */
bool power_meter_is_broken(const struct power_meters *meters);

/* Why there is no meter, or no reading. */
struct error power_meter_trouble(const struct power_meters *meters);

/* Why that meter is used, and how. It is empty if there is nothing to explain. */
struct error power_meter_note(const struct power_meters *meters);

/* The `meters` of the power report. */
json_t *power_meters_report(const struct power_meters *meters);
