// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/layout_line.h"

#include <ctype.h>

#include "base/units.h"
#include "config/spelling.h"
#include "policy/frequency_request.h"
#include "policy/power/model.h"

#define STEPS_LIMIT 256
#define STEPS_AT_A_TIME 8
/* With the limits on nodes and names, these keep every sum inside 64 bits. */
#define NODE_WATTS_LIMIT 4294967295.0
#define CORE_WATTS_LIMIT 1e6

enum {
	KEY_STEP_KHZ = KEPT_KEY_COUNT,
	KEY_STEP_WATTS
};

static const struct key {
	const char *name;
	enum entity_type type;
	double watts_limit; /* 0 for a whole number */
} keys[] = {
	[KEY_IDLE_WATTS] = { "IdleWatts", ENTITY_NODE, NODE_WATTS_LIMIT },
	[KEY_MAX_WATTS] = { "MaxWatts", ENTITY_NODE, NODE_WATTS_LIMIT },
	[KEY_DOWN_WATTS] = { "DownWatts", ENTITY_NODE, NODE_WATTS_LIMIT },
	[KEY_POWER_SAVE_WATTS] = { "PowerSaveWatts", ENTITY_NODE, NODE_WATTS_LIMIT },
	[KEY_CURRENT_POWER] = { "CurrentPower", ENTITY_NODE, NODE_WATTS_LIMIT },
	[KEY_NUM_FREQ_CHOICES] = { "NumFreqChoices", ENTITY_NODE, 0 },
	[KEY_IDLE_CORE_WATTS] = { "IdleCoreWatts", ENTITY_CORE, CORE_WATTS_LIMIT },
	[KEY_MAX_CORE_WATTS] = { "MaxCoreWatts", ENTITY_CORE, CORE_WATTS_LIMIT },
	[KEY_STEP_KHZ] = { "Cpufreq1", ENTITY_NODE, 0 },
	[KEY_STEP_WATTS] = { "Cpufreq1Watts", ENTITY_CORE, CORE_WATTS_LIMIT },
	{ "CoresCount", ENTITY_NODE, 0 },
	{ "LastCore", ENTITY_NODE, 0 },
	{ "CurrentCorePower", ENTITY_CORE, CORE_WATTS_LIMIT },
	{ "CurrentCoreFreq", ENTITY_CORE, 0 },
	{ "CurrentSumPower", ENTITY_CENTER, 1e15 },
	{ "IdleSumWatts", ENTITY_CENTER, 1e15 },
	{ "MaxSumWatts", ENTITY_CENTER, 1e15 },
};

const char *entity_type_name(enum entity_type type)
{
	static const char *const names[] = { "", "Center", "Node", "Core" };

	return names[type];
}

static bool has(const struct entity_values *values, size_t key)
{
	return values->given >> key & 1;
}

static int take_type(struct entity_values *values, const char *text, struct error *error)
{
	struct spelling spelling = { .given = text };

	for (enum entity_type type = ENTITY_CENTER; type <= ENTITY_CORE; type++) {
		if (strcasecmp(text, entity_type_name(type)) == 0) {
			values->type = type;
			return 0;
		}
	}
	for (enum entity_type type = ENTITY_CENTER; type <= ENTITY_CORE; type++)
		spelling_consider(&spelling, entity_type_name(type));
	error_format(error, "Type=%.64s is not Center, Node or Core", text);
	error_suggest(error, spelling_likely(&spelling));
	return -EINVAL;
}

static int parse_value(size_t key, const char *text, uint64_t *ret, struct error *error)
{
	int64_t whole = 0;
	double watts = 0;
	int r;

	if (keys[key].watts_limit > 0)
		r = parse_number(text, 0, keys[key].watts_limit, &watts, error);
	else
		r = parse_integer(text, key == KEY_STEP_KHZ, KHZ_LIMIT, &whole, error);
	*ret = whole + watts_to_mw(watts);
	return r < 0 ? -EINVAL : 0;
}

static void set_step(struct entity_values *values, size_t step, uint64_t value)
{
	for (; values->step_count <= step; values->step_count++) {
		if (values->step_count % STEPS_AT_A_TIME == 0)
			values->steps =
				xreallocarray(values->steps, values->step_count + STEPS_AT_A_TIME,
					      sizeof(uint64_t));
		values->steps[values->step_count] = NO_VALUE;
	}
	values->steps[step] = value;
}

static int unknown_key(const char *name, struct error *error)
{
	static const char *const others[] = { "Entity", "Type", "Enclosed", "Root", "Priority" };
	struct spelling spelling = { .given = name };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		spelling_consider(&spelling, others[i]);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		spelling_consider(&spelling, keys[i].name);
	error_format(error, "unknown key %.64s", name);
	error_suggest(error, spelling.nearest);
	return -EINVAL;
}

/* ret_number is the N of CpufreqN and CpufreqNWatts. */
static int find_key(const char *name, unsigned long *ret_number, struct error *error)
{
	size_t stem = strlen("Cpufreq");
	char *rest;

	if (strncasecmp(name, "Cpufreq", stem) != 0 || !isdigit((unsigned char)name[stem])) {
		for (size_t key = 0; key < ARRAY_SIZE(keys); key++)
			if (key_is(name, keys[key].name))
				return (int)key;
		return unknown_key(name, error);
	}
	*ret_number = strtoul(name + stem, &rest, 10);
	if (*rest && strcasecmp(rest, "Watts") != 0)
		return unknown_key(name, error);
	if (*ret_number < 1 || *ret_number > STEPS_LIMIT)
		return error_set(error, -EINVAL, "%.64s: frequencies are numbered from 1 to %d",
				 name, STEPS_LIMIT);
	return *rest ? KEY_STEP_WATTS : KEY_STEP_KHZ;
}

int entity_values_take(struct entity_values *values, const struct config_pair *pair,
		       struct error *error)
{
	unsigned long number = 0;
	uint64_t value;
	int key;

	if (key_is(pair->key, "Type"))
		return take_type(values, pair->value, error);
	key = find_key(pair->key, &number, error);
	if (key < 0)
		return key;
	if (parse_value(key, pair->value, &value, error) < 0) {
		error_prefix(error, "%s: ", pair->key);
		return -EINVAL;
	}
	values->given |= 1U << key;
	if (number > 0)
		set_step(values, number - 1, value);
	else if (key < KEPT_KEY_COUNT)
		values->values[key] = value;
	return 0;
}

int entity_values_merge(struct entity_values *values, const struct entity_values *later,
			struct error *error)
{
	if (values->type && later->type && values->type != later->type)
		return error_set(error, -EINVAL, "is a %s here, but a %s at %s:%u",
				 entity_type_name(later->type), entity_type_name(values->type),
				 values->place.path, values->place.line);
	values->place = later->place;
	values->type = values->type ?: later->type;
	values->encloses |= later->encloses;
	values->is_spoiled |= later->is_spoiled;
	values->given |= later->given;
	for (size_t key = 0; key < KEPT_KEY_COUNT; key++)
		if (has(later, key))
			values->values[key] = later->values[key];
	for (size_t step = 0; step < later->step_count; step++)
		if (later->steps[step] != NO_VALUE)
			set_step(values, step, later->steps[step]);
	return 0;
}

int entity_values_require(const struct entity_values *values, enum layout_key key,
			  struct error *error)
{
	return has(values, key) ? 0 : error_set(error, -EINVAL, "has no %s", keys[key].name);
}

static int check_node(const struct entity_values *node, struct error *error)
{
	size_t count = has(node, KEY_NUM_FREQ_CHOICES) ? node->values[KEY_NUM_FREQ_CHOICES] :
							 node->step_count;

	if (count < node->step_count)
		return error_set(error, -EINVAL, "has Cpufreq%zu, but NumFreqChoices=%zu",
				 node->step_count, count);
	for (size_t step = 0; step < count; step++) {
		if (step >= node->step_count || node->steps[step] == NO_VALUE)
			return error_set(error, -EINVAL, "has no Cpufreq%zu", step + 1);
		if (step > 0 && node->steps[step] <= node->steps[step - 1])
			return error_set(error, -EINVAL,
					 "has Cpufreq%zu no faster than Cpufreq%zu; "
					 "list the slowest first",
					 step + 1, step);
	}
	return entity_values_require(node, KEY_DOWN_WATTS, error) ?:
		entity_values_require(node, KEY_POWER_SAVE_WATTS, error);
}

static int check_core(const struct entity_values *core, struct error *error)
{
	int r = entity_values_require(core, KEY_IDLE_CORE_WATTS, error) ?:
		entity_values_require(core, KEY_MAX_CORE_WATTS, error);

	if (r == 0 && core->values[KEY_IDLE_CORE_WATTS] > core->values[KEY_MAX_CORE_WATTS])
		return error_set(error, -EINVAL, "has IdleCoreWatts above MaxCoreWatts");
	return r;
}

int entity_values_check(const struct entity_values *values, struct error *error)
{
	if (!values->type)
		return error_set(error, -EINVAL, "has no Type; give it Center, Node or Core");
	for (size_t key = 0; key < ARRAY_SIZE(keys); key++)
		if (has(values, key) && keys[key].type != values->type)
			return error_set(error, -EINVAL, "is a %s, and %s is for a %s",
					 entity_type_name(values->type), keys[key].name,
					 entity_type_name(keys[key].type));
	if (values->type == ENTITY_NODE)
		return check_node(values, error);
	return values->type == ENTITY_CORE ? check_core(values, error) : 0;
}
