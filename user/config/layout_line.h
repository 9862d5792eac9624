/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the lines of a power layout say about an entity. Only layout.c uses this. */

#include "config/lexer.h"

enum entity_type {
	ENTITY_UNTYPED,
	ENTITY_CENTER,
	ENTITY_NODE,
	ENTITY_CORE,
};

enum layout_key {
	KEY_IDLE_WATTS,
	KEY_MAX_WATTS,
	KEY_DOWN_WATTS,
	KEY_POWER_SAVE_WATTS,
	KEY_CURRENT_POWER,
	KEY_NUM_FREQ_CHOICES,
	KEY_IDLE_CORE_WATTS,
	KEY_MAX_CORE_WATTS,
	KEPT_KEY_COUNT, /* the other keys are checked, but nothing depends on their values */
};

struct layout_place {
	const char *path;
	unsigned line;
};

struct entity_values {
	struct layout_place place; /* of the last line that added to them */
	enum entity_type type;
	bool encloses;
	bool is_spoiled; /* by a mistake, so whatever they lack may not be another */
	uint32_t given; /* a bit for each key */
	uint64_t values[KEPT_KEY_COUNT]; /* power in milliwatts */
	uint64_t *steps; /* a node's CpufreqN, or a core's CpufreqNWatts; NO_VALUE in a gap */
	size_t step_count;
};

/* A large layout has millions of keys, and most are told apart by their first letter. */
static inline bool key_is(const char *key, const char *name)
{
	return (*key | 0x20) == (*name | 0x20) && strcasecmp(key, name) == 0;
}

const char *entity_type_name(enum entity_type type);

/* Takes any pair but Entity, Enclosed, Root and Priority. */
int entity_values_take(struct entity_values *values, const struct config_pair *pair,
		       struct error *error);

/* Lays a later line over the earlier ones. */
int entity_values_merge(struct entity_values *values, const struct entity_values *later,
			struct error *error);

/* Once all lines are merged: each key suits the type, and none is missing. */
int entity_values_check(const struct entity_values *values, struct error *error);

/* -EINVAL, naming the key, unless it was given. */
int entity_values_require(const struct entity_values *values, enum layout_key key,
			  struct error *error);
