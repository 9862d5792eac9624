// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/holders.h"

#include "base/json.h"

const struct section *section_find(const char *kind)
{
	for_each_section(section)
		if (strcasecmp(section->kind, kind) == 0)
			return section;
	return NULL;
}

const struct key *section_find_key(const struct section *section, const char *name)
{
	for_each_key(key, section)
		if (strcasecmp(key->name, name) == 0)
			return key;
	return NULL;
}

static void *field_at(const struct settings *settings, size_t offset)
{
	return (char *)settings + offset;
}

size_t holder_count(const struct settings *settings, const struct section *section)
{
	return section->item_size ? *(size_t *)field_at(settings, section->count_offset) : 1;
}

void *holder_at(const struct settings *settings, const struct section *section, size_t index)
{
	void *field = field_at(settings, section->offset);

	return section->item_size ? *(char **)field + index * section->item_size : field;
}

void *holder_find(const struct settings *settings, const struct section *section, const char *name)
{
	const json_t *index;

	if (!section->item_size)
		return holder_at(settings, section, 0);
	index = json_object_get(json_object_get(settings->section_indexes, section->kind), name);
	return index ? holder_at(settings, section, json_integer_value(index)) : NULL;
}

static void index_holder(struct settings *settings, const struct section *section, const char *name,
			 size_t index)
{
	settings->section_indexes = settings->section_indexes ?: json_object();
	if (!json_object_get(settings->section_indexes, section->kind))
		json_object_set_new(settings->section_indexes, section->kind, json_object());
	json_object_set_new_nocheck(json_object_get(settings->section_indexes, section->kind), name,
				    json_integer((json_int_t)index));
}

void *holder_add(struct settings *settings, const struct section *section, const char *name)
{
	void **array = field_at(settings, section->offset);
	size_t *count = field_at(settings, section->count_offset);
	void *holder;

	index_holder(settings, section, name, *count);
	*array = array_grow(*array, *count, section->item_size);
	holder = memset(holder_at(settings, section, (*count)++), 0, section->item_size);
	*(char **)holder = xstrdup(name);
	if (streq(section->kind, "queue"))
		json_object_set_new(settings->queue_keys, name, json_object());
	for_each_key(key, section)
		value_set_default(key, holder);
	return holder;
}

void holders_free(struct settings *settings, const struct section *section)
{
	for (size_t i = 0; i < holder_count(settings, section); i++) {
		void *holder = holder_at(settings, section, i);

		for_each_key(key, section)
			value_free(key, holder);
		if (section->item_size)
			free(*(char **)holder);
	}
	if (section->item_size)
		free(*(void **)field_at(settings, section->offset));
}
