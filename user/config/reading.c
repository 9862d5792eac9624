// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* From the lines of a file to the fields of the settings, one key at a time. */
#include "config/reading.h"

#include "base/text.h"
#include "base/units.h"
#include "config/lexer.h"
#include "config/spelling.h"

#define SETTINGS_LIMIT_BYTES (4 * MIB)
#define NAMED_SECTIONS_LIMIT 10000
#define LONGEST_GUESSED_KIND 16
#define SECTION_NAME_LIMIT 64
#define SECTION_NAME_CHARACTERS \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.@$"

static char *place_name(const char *kind, const char *name, const char *key)
{
	return xasprintf("%s/%s/%s", kind, name ?: "", key);
}

const char *reading_place(const struct reading *reading, const char *kind, const char *name,
			  const char *key)
{
	AUTO_FREE char *index = place_name(kind, name, key);

	return json_get_text(reading->places, index);
}

bool reading_is_spoiled(const struct reading *reading, const char *kind, const char *name,
			const char *key)
{
	AUTO_FREE char *index = place_name(kind, name, key);

	return json_get_text(reading->spoiled, index) != NULL;
}

static void note_place(json_t *places, const struct config_line *line,
		       const struct section *section, const char *key)
{
	AUTO_FREE char *index = place_name(section->kind, line->section_name, key);
	AUTO_FREE char *place = config_place(line);

	json_put_text(places, index, place);
}

static struct short_text heading(const struct section *section)
{
	struct short_text result;

	snprintf(result.text, sizeof(result.text), "[%s%s]", section->kind,
		 section->item_size ? " NAME" : "");
	return result;
}

/* [group] and [groups] are one letter apart, so whether there is a name counts too. */
static const struct section *likely_section(const struct config_line *line)
{
	struct spelling spelling = { .given = line->section ?: "" };

	if (strnlen(spelling.given, LONGEST_GUESSED_KIND + 1) > LONGEST_GUESSED_KIND)
		return NULL;
	for (int fits = 1; fits >= 0; fits--)
		for_each_section(section)
			if (section != NODE_SECTION &&
			    (!section->item_size == !line->section_name) == fits)
				spelling_consider(&spelling, section->kind);
	return spelling_likely(&spelling) ? section_find(spelling.nearest) : NULL;
}

static int unknown_section(const struct config_line *line, struct error *error)
{
	const struct section *likely = likely_section(line);

	error_format(error, "unknown section [%.64s]", line->section);
	if (likely) {
		error_suggest(error, heading(likely).text);
		return -EINVAL;
	}
	error_format(error, "%s; the sections are", error->text);
	for_each_section(section)
		if (section != NODE_SECTION)
			error_format(error, "%s %s", error->text, heading(section).text);
	return -EINVAL;
}

/* An account's name is the directory server's to choose, as in LAB\carol or "domain users". */
static int check_name(const struct section *section, const char *name, struct error *error)
{
	AUTO_FREE char *printable = text_printable(name);

	if (streq(section->kind, "user") || streq(section->kind, "group")) {
		if (!*name || strlen(name) >= LOGIN_NAME_MAX || !streq(printable, name))
			return error_set(error, -EINVAL,
					 "an account's name has 1 to %d bytes of printable UTF-8",
					 LOGIN_NAME_MAX - 1);
	} else if (!*name || strlen(name) > SECTION_NAME_LIMIT ||
		   name[strspn(name, SECTION_NAME_CHARACTERS)]) {
		return error_set(error, -EINVAL,
				 "\"%.64s\" is not a name: use up to %d letters, digits and _-.@$",
				 name, SECTION_NAME_LIMIT);
	}
	return 0;
}

static int open_section(struct reading *reading, const struct config_line *line,
			struct error *error)
{
	const struct section *section = section_find(line->section);
	const char *name = line->section_name;

	if (!section)
		return unknown_section(line, error);
	if (!name != !section->item_size)
		return error_set(error, -EINVAL, "write this section as %s", heading(section).text);
	if (!name || holder_find(reading->settings, section, name))
		return 0;
	if (check_name(section, name, error) < 0)
		return -EINVAL;
	if (holder_count(reading->settings, section) == NAMED_SECTIONS_LIMIT)
		return error_set(error, -EINVAL, "there are more than %d %s sections",
				 NAMED_SECTIONS_LIMIT, heading(section).text);
	holder_add(reading->settings, section, name);
	note_place(reading->places, line, section, HEADING);
	return 0;
}

/* NULL under a heading that was refused. */
static void *holder_of(const struct reading *reading, const struct config_line *line,
		       const struct section *section)
{
	if (!section || line->section_is_malformed || !line->section_name != !section->item_size)
		return NULL;
	return holder_find(reading->settings, section, line->section_name);
}

static int refuse_key(const struct spelling *spelling, struct error *error)
{
	return error_set(error, -EINVAL, "unknown key \"%.64s\"; the nearest known key is %s",
			 spelling->given, spelling->nearest);
}

static const struct key *find_key_anywhere(const char *name)
{
	const struct key *key = NULL;

	for_each_section(section)
		key = key ?: section_find_key(section, name);
	return key;
}

/* Ends the message with where the key may stand. */
static int add_sections_with(const char *name, const struct config_line *line, struct error *error)
{
	const char *joint = "under";

	if (section_find_key(NODE_SECTION, name)) {
		error_format(error, "%s above the first section", error->text);
		joint = "or under";
	}
	for_each_section(section) {
		if (section == NODE_SECTION || !section_find_key(section, name))
			continue;
		error_format(error, "%s %s %s", error->text, joint, heading(section).text);
		joint = "or";
	}
	if (line->section_is_inherited)
		error_format(error, "%s, and the Include of this file is under [%.64s]",
			     error->text, line->section);
	return -EINVAL;
}

/* `here` is NULL under an unknown section. */
static int unknown_key(struct reading *reading, const struct config_line *line,
		       const struct section *here, const char *name, struct error *error)
{
	const struct key *misplaced = find_key_anywhere(name);
	struct spelling spelling = { .given = name };

	if (misplaced) {
		error_format(error, "%s belongs", misplaced->name);
		return add_sections_with(misplaced->name, line, error);
	}
	if (strcasecmp(name, "Include") == 0)
		return error_set(error, -EINVAL,
				 "write Include PATH on a line of its own, with no =");
	for_each_key(key, here ?: NODE_SECTION)
		spelling_consider(&spelling, key->name);
	if (holder_of(reading, line, here) && spelling_likely(&spelling))
		note_place(reading->spoiled, line, here, spelling.nearest);
	for_each_section(section)
		for_each_key(key, section)
			spelling_consider(&spelling, key->name);
	refuse_key(&spelling, error);
	if (!here || !spelling_likely(&spelling) || section_find_key(here, spelling.nearest))
		return -EINVAL;
	error_format(error, "%s, which belongs", error->text);
	return add_sections_with(spelling.nearest, line, error);
}

static int unknown_cgroup_key(const char *name, struct error *error)
{
	struct spelling spelling = { .given = name };

	for_each_key(key, NODE_SECTION)
		if (key->in_cgroup_conf)
			spelling_consider(&spelling, key->name);
	for (const char *const *known = passed_over_keys; *known; known++)
		spelling_consider(&spelling, *known);
	return refuse_key(&spelling, error);
}

static bool is_passed_over(const char *name)
{
	for (const char *const *known = passed_over_keys; *known; known++)
		if (strcasecmp(name, *known) == 0)
			return true;
	return false;
}

static int check_value(const struct key *key, const char *text, struct error *error)
{
	AUTO_FREE char *likely = NULL;

	if (value_check(key, text, error) == 0)
		return 0;
	likely = value_likely_spelling(key, text);
	error_prefix(error, "%s: ", key->name);
	error_suggest(error, likely);
	return -EINVAL;
}

/* Without a holder, the value is only checked. */
static int assign(struct reading *reading, const struct config_line *line,
		  const struct section *section, void *holder, const struct key *key,
		  const char *text, struct error *error)
{
	AUTO_FREE char *place = config_place(line);
	int r = check_value(key, text, error);
	const char *earlier;

	if (r < 0 && holder)
		note_place(reading->spoiled, line, section, key->name);
	if (r < 0 || !holder)
		return r;
	earlier = reading_place(reading, section->kind, line->section_name, key->name);
	if (earlier)
		diagnose_warning(reading->diagnostics, place,
				 "%s was already given at %s; the last one wins", key->name,
				 earlier);
	note_place(reading->places, line, section, key->name);
	if (streq(section->kind, "queue"))
		json_put_text(json_object_get(reading->settings->queue_keys, line->section_name),
			      key->name, text);
	return value_parse(key, text, line->path, holder, error);
}

/* Under a heading that was refused, a key of any section may be the right one. */
static int take_pair(struct reading *reading, struct config_line *line,
		     const struct config_pair *pair, struct error *error)
{
	const struct section *named = section_find(line->section ?: "");
	const struct section *section = named ?: likely_section(line);
	const struct key *key = section ? section_find_key(section, pair->key) : NULL;
	void *holder = holder_of(reading, line, named);
	AUTO_FREE char *place = NULL;

	line->number = pair->line;
	if (key && (holder || section != NODE_SECTION))
		return assign(reading, line, section, holder, key, pair->value, error);
	if (!holder && find_key_anywhere(pair->key))
		return 0;
	if (!is_passed_over(pair->key))
		return unknown_key(reading, line, section, pair->key, error);
	place = config_place(line);
	diagnose_warning(reading->diagnostics, place, "%s is Slurm's own, and has no effect here",
			 pair->key);
	return 0;
}

static int read_settings_line(struct config_line *line, void *context, struct error *error)
{
	struct reading *reading = context;

	if (line->opens_section && open_section(reading, line, error) < 0)
		config_refuse(line, line->number, error);
	for (size_t i = 0; i < line->pair_count && !diagnostics_are_full(line->diagnostics); i++)
		if (take_pair(reading, line, &line->pairs[i], error) < 0)
			config_refuse(line, line->pairs[i].line, error);
	return 0;
}

static int take_cgroup_pair(struct reading *reading, struct config_line *line,
			    const struct config_pair *pair, struct error *error)
{
	const struct key *key = section_find_key(NODE_SECTION, pair->key);

	line->number = pair->line;
	if (is_passed_over(pair->key))
		return 0;
	if (!key || !key->in_cgroup_conf)
		return unknown_cgroup_key(pair->key, error);
	if (node_place(reading->overriding, key->name))
		return 0;
	return assign(reading, line, NODE_SECTION, reading->settings, key, pair->value, error);
}

static int read_cgroup_line(struct config_line *line, void *context, struct error *error)
{
	if (line->opens_section) {
		error_format(error, "a cgroup.conf has no sections");
		config_refuse(line, line->number, error);
		line->section_name = NULL;
	}
	for (size_t i = 0; i < line->pair_count && !diagnostics_are_full(line->diagnostics); i++)
		if (take_cgroup_pair(context, line, &line->pairs[i], error) < 0)
			config_refuse(line, line->pairs[i].line, error);
	return 0;
}

void reading_take_settings(struct reading *reading, const char *path)
{
	config_read_all(path,
			&(struct config_reader){ .limit_bytes = SETTINGS_LIMIT_BYTES,
						 .handler = read_settings_line,
						 .context = reading,
						 .diagnostics = reading->diagnostics });
}

void reading_take_cgroup_conf(const struct reading *overriding, const char *path)
{
	AUTO_JSON json_t *places = json_object(), *spoiled = json_object();
	struct reading reading = { .settings = overriding->settings,
				   .diagnostics = overriding->diagnostics,
				   .places = places,
				   .spoiled = spoiled,
				   .overriding = overriding };
	struct memory_rules *rules = &reading.settings->memory;
	const char *named_at = node_place(overriding, "CgroupConf");

	/* Slurm constrains nothing unless it is told to. */
	if (!node_place(overriding, "ConstrainRAMSpace"))
		rules->constrain_ram = false;
	if (!node_place(overriding, "ConstrainSwapSpace"))
		rules->constrain_swap = false;
	config_read_all(path,
			&(struct config_reader){ .limit_bytes = SETTINGS_LIMIT_BYTES,
						 .handler = read_cgroup_line,
						 .context = &reading,
						 .diagnostics = reading.diagnostics,
						 .named_at = named_at,
						 .named_by = named_at ? "CgroupConf" : NULL });
}
