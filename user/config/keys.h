/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The sections of ballast.conf and their keys. Each list ends with an empty entry. */

#include "config/values.h"

struct section {
	const char *kind; /* "" for the keys above the first section */
	const struct key *keys;
	size_t offset; /* in struct settings: of its struct, or of the array if it takes a name */

	/* Only for [KIND NAME], whose struct starts with `char *name`. */
	size_t count_offset, item_size;
};

extern const struct section sections[]; /* the first is the one with no heading */

/* Keys of Slurm's cgroup.conf that have no bearing on ballast. */
extern const char *const passed_over_keys[];
