/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A holder is the struct that a section's keys fill. A named section has one for each name. */

#include "config/keys.h"
#include "config/settings.h"

#define NODE_SECTION (&sections[0])
#define for_each_key(key, section) for (const struct key *key = (section)->keys; key->name; key++)
#define for_each_section(section) \
	for (const struct section *section = sections; section->kind; section++)

/* Both ignore case. */
const struct section *section_find(const char *kind);
const struct key *section_find_key(const struct section *section, const char *name);

size_t holder_count(const struct settings *settings, const struct section *section);
void *holder_at(const struct settings *settings, const struct section *section, size_t index);
void *holder_find(const struct settings *settings, const struct section *section, const char *name);

/* With its keys' defaults. */
void *holder_add(struct settings *settings, const struct section *section, const char *name);
void holders_free(struct settings *settings, const struct section *section);

static inline const char *holder_name(const void *holder)
{
	return *(char *const *)holder;
}
