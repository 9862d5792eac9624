// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/control/guard_notices.h"

#include "base/units.h"

char *describe_trouble(const struct node_snapshot *node, const struct trouble *trouble)
{
	static const char *const signs[] = {
		[SIGN_STALLS] = "is stalling for lack of memory",
		[SIGN_RUNNING_OUT] = "is running out of memory",
		[SIGN_THRASHING] = "is thrashing for lack of memory",
	};

	return xasprintf("%s %s (%s available)", node->name,
			 trouble->level == MEMORY_TROUBLE	? signs[trouble->sign] :
				 trouble->level == MEMORY_SHORT ? "is short of memory" :
								  "has no more memory to spare",
			 format_size(trouble->last.available_bytes).text);
}

char *describe_blame(const struct node_snapshot *node, const struct trouble *trouble,
		     const struct culprit *culprit)
{
	AUTO_FREE char *state = describe_trouble(node, trouble);
	uint64_t bytes = culprit->state.resident_bytes;

	if (culprit->growth_bytes < MIB)
		return xasprintf("%s, and it holds %s", state, format_size(bytes).text);
	return xasprintf("%s, and it holds %s, having just grown by %s", state,
			 format_size(bytes).text, format_size(culprit->growth_bytes).text);
}

static bool swap_can_hold(const struct guard_outlook *outlook, const struct culprit *culprit)
{
	return swap_room_bytes(&outlook->trouble->last) >=
		MIN(culprit->state.resident_bytes, outlook->trouble->reserve_bytes);
}

static bool may_be_killed(const struct guard_outlook *outlook, const struct culprit *culprit)
{
	return culprit->state.can_be_killed && outlook->rules.kill_after_ns != NO_VALUE;
}

char *describe_prospect(const struct guard_outlook *outlook, const struct culprit *culprit)
{
	if (swap_can_hold(outlook, culprit))
		return xstrdup("it goes to swap, and runs again when there is room");
	if (!may_be_killed(outlook, culprit))
		return xstrdup("it runs again when there is room");
	return xasprintf(
		"swap cannot take it, so it runs again if there is room within %s, or is killed",
		format_duration(outlook->rules.kill_after_ns).text);
}

char *describe_intent(const struct guard_outlook *outlook, const struct culprit *culprit)
{
	return xasprintf("would be %s%s", culprit->state.can_be_held ? "held, frozen" : "frozen",
			 swap_can_hold(outlook, culprit)	 ? " and sent to swap" :
				 may_be_killed(outlook, culprit) ? " and at worst killed" :
								   " and left to wait");
}
