/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * What the scenarios about meters share. With two busy CPUs the node draws 92, 112, 140 or 180 W,
 * and RAPL sees all but 50 W of that.
 */

#include <math.h>

#include "agent/node/meters.h"
#include "agent/scenario.h"

static inline void use_governor(const char *name)
{
	write_file(POLICIES "/policy0/scaling_governor", name);
	write_file(POLICIES "/policy1/scaling_governor", name);
}

static inline const char *text_of(const json_t *object, const char *key)
{
	return json_get_text(object, key) ?: "none";
}

static inline const json_t *meter_entry(size_t index)
{
	return json_array_get(json_object_get(look("power"), "meters"), index);
}

#define assert_power(key, expected) assert_string_equal(text_of(look("power"), key), expected)
#define assert_fault(index, expected) \
	assert_string_equal(text_of(meter_entry(index), "fault"), expected)
#define assert_modelled(expected) \
	assert_int_equal(json_get_bool(look("power"), "modelled"), expected)
#define assert_draws(least, most) assert_in_range(lround(true_watts()), least, most)

static inline double power_number(const char *key)
{
	return json_get_real(look("power"), key);
}

static inline const char *warning(void)
{
	return json_string_value(json_array_get(json_object_get(look("status"), "warnings"), 0)) ?:
		"none";
}

static inline size_t meter_events(void)
{
	return (size_t)json_get_int(json_object_get(look("totals"), "events"), "power_meter");
}

static inline void hold_load(struct sim_command *job, double cpus, double seconds)
{
	set_load(job->process, cpus);
	pass_seconds(seconds);
}

/* The meter has been seen to follow a job, which is now idle. */
static inline struct sim_command *start_and_learn(const char *settings)
{
	struct sim_command *job;

	start_agent(settings);
	job = run(ALICE, "name=work");
	hold_load(job, 0, 8);
	hold_load(job, 2, 8);
	hold_load(job, 0, 8);
	return job;
}
