// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/governor.h"

#define STARTING_LOAD 50
#define HYSTERESIS 5
#define LEAST_JUMP 20

/* Over a common denominator, so that the one truncation comes last and is exact. */
static int up_threshold(int performance)
{
	if (performance >= 50)
		return (80 * 51 - (performance - 50) * 70) / 51;
	return (100 * 49 - performance * 19) / 49;
}

struct governor_thresholds governor_thresholds(uint64_t performance, uint64_t up_override,
					       uint64_t jump_override)
{
	int up = up_threshold((int)performance);

	return (struct governor_thresholds){
		.up = up_override == NO_VALUE ? up : (int)up_override,
		.jump = jump_override == NO_VALUE ? MAX(LEAST_JUMP, up * 5 / 8) :
						    (int)jump_override,
	};
}

struct governor_state governor_start(size_t count)
{
	return (struct governor_state){ .index = count - 1, .previous_load = STARTING_LOAD };
}

int governor_demotion(struct governor_thresholds thresholds, const uint64_t *table_khz,
		      size_t index)
{
	return (int)(subtract_or_zero(thresholds.up, HYSTERESIS) * table_khz[index - 1] /
		     table_khz[index]);
}

struct governor_state governor_step(struct governor_state state,
				    struct governor_thresholds thresholds,
				    const uint64_t *table_khz, size_t count, int load)
{
	size_t fastest = count - 1;

	if (thresholds.jump != 0 && load - state.previous_load > thresholds.jump)
		state.index = fastest;
	else if (load > thresholds.up && state.index < fastest)
		state.index++;
	else if (state.index > 0 && load < governor_demotion(thresholds, table_khz, state.index))
		state.index--;
	state.previous_load = load;
	return state;
}

int governor_load(uint64_t busy_ns, uint64_t interval_ns)
{
	return interval_ns ? (int)(MIN(busy_ns, interval_ns) * 100 / interval_ns) : 0;
}

char *governor_explain(struct governor_state before, struct governor_state after,
		       struct governor_thresholds thresholds, const uint64_t *table_khz)
{
	int load = after.previous_load;

	if (after.index < before.index)
		return xasprintf("load %d%% is below %d%%", load,
				 governor_demotion(thresholds, table_khz, before.index));
	if (thresholds.jump != 0 && load - before.previous_load > thresholds.jump)
		return xasprintf("load rose from %d%% to %d%%, by more than %d",
				 before.previous_load, load, thresholds.jump);
	return xasprintf("load %d%% is above %d%%", load, thresholds.up);
}
