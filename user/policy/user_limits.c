// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/user_limits.h"

#include "base/units.h"

#define HEADROOM_BYTES (8 * MIB) /* enough to log in and end a program */

static uint64_t or_inherited(uint64_t value, uint64_t inherited)
{
	return value == NO_VALUE ? inherited : value;
}

static void override(struct user_limits *limits, const struct user_limits *with)
{
	limits->mem_bytes = or_inherited(with->mem_bytes, limits->mem_bytes);
	limits->millicpus = or_inherited(with->millicpus, limits->millicpus);
	limits->tasks = or_inherited(with->tasks, limits->tasks);
	limits->exempt = or_inherited(with->exempt, limits->exempt);
}

static bool is_member(const struct user_identity *user, const char *group)
{
	for (size_t i = 0; i < user->group_count; i++)
		if (streq(user->groups[i], group))
			return true;
	return false;
}

struct user_limits user_limits_for(const struct user_rules *rules, const struct user_identity *user)
{
	struct user_limits limits = {};

	override(&limits, &rules->defaults);
	for (size_t i = 0; i < rules->group_count; i++)
		if (is_member(user, rules->groups[i].name))
			override(&limits, &rules->groups[i].limits);
	for (size_t i = 0; user->name && i < rules->user_count; i++)
		if (streq(user->name, rules->users[i].name))
			override(&limits, &rules->users[i].limits);
	if (limits.exempt || user->uid == 0 || user->uid < rules->min_uid)
		return (struct user_limits){ .exempt = 1 };
	return limits;
}

bool user_rules_limit_anyone(const struct user_rules *rules)
{
	const struct user_limits *defaults = &rules->defaults;

	return rules->enforce || defaults->mem_bytes || defaults->millicpus || defaults->tasks ||
		rules->user_count || rules->group_count;
}

struct short_text format_cpus(double cpus)
{
	struct short_text text;

	snprintf(text.text, sizeof(text.text), "%g CPU%s", cpus, cpus == 1 ? "" : "s");
	return text;
}

char *describe_user_limit(const struct user_limits *limits, enum user_limit kind)
{
	if (kind == USER_MEMORY && limits->mem_bytes)
		return xasprintf("%s of memory", format_size(limits->mem_bytes).text);
	if (kind == USER_CPUS && limits->millicpus)
		return xstrdup(format_cpus((double)limits->millicpus / 1000).text);
	if (kind == USER_TASKS && limits->tasks)
		return xasprintf("%" PRIu64 " tasks", limits->tasks);
	return NULL;
}

char *describe_user_limits(const struct user_limits *limits)
{
	char *text = NULL;

	for (enum user_limit kind = 0; kind < USER_LIMITS; kind++) {
		AUTO_FREE char *part = describe_user_limit(limits, kind),
			       *before = part ? text : NULL;

		if (part)
			text = xasprintf("%s%s%s", before ?: "", before ? ", " : "", part);
	}
	return text;
}

struct limit_values user_slice_limits(const struct user_rules *rules,
				      const struct user_limits *limits, struct ceilings ceilings,
				      bool has_swap_limit)
{
	struct limit_values values = NO_LIMITS;

	if (limits->exempt)
		return values;
	if (limits->mem_bytes) {
		values.of[LIMIT_MEMORY] = ceilings.memory_max;
		values.of[LIMIT_SWAP] = has_swap_limit ? ceilings.swap_max : NO_VALUE;
	}
	values.of[LIMIT_QUOTA] = quota_for((double)limits->millicpus / 1000);
	values.of[LIMIT_WEIGHT] = rules->cpu_weight;
	values.of[LIMIT_TASKS] = limits->tasks ?: NO_VALUE;
	return values;
}

/* With a little for what cannot be counted, such as pages that are being written. */
static uint64_t needed_bytes(uint64_t held_bytes)
{
	return held_bytes + held_bytes / 64;
}

bool ceiling_fits(uint64_t ceiling_bytes, uint64_t held_bytes)
{
	return needed_bytes(held_bytes) <= ceiling_bytes;
}

uint64_t growth_stop_bytes(uint64_t ceiling_bytes, uint64_t held_bytes, uint64_t last_bytes)
{
	uint64_t bytes = round_up_to_mib(needed_bytes(held_bytes) + HEADROOM_BYTES) * MIB;

	/* Each step is a call to systemd and an event, so it is not taken for a trifle. */
	return MAX(bytes + bytes / 32 < last_bytes ? bytes : last_bytes, ceiling_bytes);
}
