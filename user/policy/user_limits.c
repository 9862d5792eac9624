// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/user_limits.h"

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
