// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/settings.h"

#include "base/host.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "config/keys.h"
#include "config/lexer.h"
#include "config/queues.h"

#define SETTINGS_LIMIT_BYTES (4 * MIB)
#define NAMED_SECTIONS_LIMIT 10000
#define SECTION_NAME_LIMIT 64
#define SECTION_NAME_CHARACTERS \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.@$"

#define NODE_SECTION (&sections[0])
#define for_each_key(key, section) for (const struct key *key = (section)->keys; key->name; key++)
#define for_each_section(section) \
	for (const struct section *section = sections; section->kind; section++)

/* The reading of one ballast.conf or cgroup.conf, with the files that it includes. */
struct reading {
	struct settings *settings;
	json_t *places; /* "FILE:LINE" of each key given so far, by place_name() */
	const struct reading *overriding; /* for a cgroup.conf: the ballast.conf that names it */
};

static void *field_at(const struct settings *settings, size_t offset)
{
	return (char *)settings + offset;
}

/* A holder is the struct that a section's keys fill. A named section has one for each name. */
static size_t holder_count(const struct settings *settings, const struct section *section)
{
	return section->item_size ? *(size_t *)field_at(settings, section->count_offset) : 1;
}

static void *holder_at(const struct settings *settings, const struct section *section, size_t index)
{
	void *field = field_at(settings, section->offset);

	return section->item_size ? *(char **)field + index * section->item_size : field;
}

static char **holder_name(void *holder)
{
	return holder;
}

static void *find_holder(const struct settings *settings, const struct section *section,
			 const char *name)
{
	/* From the end, where the section being read usually is. */
	for (size_t i = holder_count(settings, section); i-- > 0;) {
		void *holder = holder_at(settings, section, i);

		if (!section->item_size || streq(*holder_name(holder), name))
			return holder;
	}
	return NULL;
}

static void *add_holder(struct settings *settings, const struct section *section, const char *name)
{
	void **array = field_at(settings, section->offset);
	size_t *count = field_at(settings, section->count_offset);
	void *holder;

	*array = array_grow(*array, *count, section->item_size);
	holder = memset(holder_at(settings, section, (*count)++), 0, section->item_size);
	*holder_name(holder) = xstrdup(name);
	if (streq(section->kind, "queue"))
		json_object_set_new(settings->queue_keys, name, json_object());
	for_each_key(key, section)
		value_set_default(key, holder);
	return holder;
}

static const struct section *find_section(const char *kind)
{
	for_each_section(section)
		if (strcasecmp(section->kind, kind) == 0)
			return section;
	return NULL;
}

static const struct key *find_key(const struct section *section, const char *name)
{
	for_each_key(key, section)
		if (strcasecmp(key->name, name) == 0)
			return key;
	return NULL;
}

static struct short_text heading(const struct section *section)
{
	struct short_text result;

	snprintf(result.text, sizeof(result.text), "[%s%s]", section->kind,
		 section->item_size ? " NAME" : "");
	return result;
}

static int unknown_section(const char *kind, struct error *error)
{
	error_format(error, "unknown section [%.64s]; the sections are", kind);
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

static int open_section(struct settings *settings, const struct config_line *line,
			struct error *error)
{
	const struct section *section = find_section(line->section);
	const char *name = line->section_name;

	if (!section)
		return unknown_section(line->section, error);
	if (!name != !section->item_size)
		return error_set(error, -EINVAL, "write this section as %s", heading(section).text);
	if (!name || find_holder(settings, section, name))
		return 0;
	if (check_name(section, name, error) < 0)
		return -EINVAL;
	if (holder_count(settings, section) == NAMED_SECTIONS_LIMIT)
		return error_set(error, -EINVAL, "there are more than %d %s sections",
				 NAMED_SECTIONS_LIMIT, heading(section).text);
	add_holder(settings, section, name);
	return 0;
}

struct nearest {
	const char *name;
	size_t distance;
};

static void consider(struct nearest *nearest, const char *given, const char *known)
{
	size_t distance = text_distance(given, known);

	if (!nearest->name || distance < nearest->distance)
		*nearest = (struct nearest){ known, distance };
}

static int refuse_key(const char *name, const char *nearest, struct error *error)
{
	return error_set(error, -EINVAL, "unknown key \"%.64s\"; the nearest known key is %s", name,
			 nearest);
}

static int unknown_key(const struct section *here, const char *name, struct error *error)
{
	struct nearest nearest = {};

	for_each_key(key, here)
		consider(&nearest, name, key->name);
	for_each_section(section) {
		const struct key *misplaced = find_key(section, name);

		if (misplaced && section == NODE_SECTION)
			return error_set(error, -EINVAL, "%s belongs above the first section",
					 misplaced->name);
		if (misplaced)
			return error_set(error, -EINVAL, "%s belongs under %s", misplaced->name,
					 heading(section).text);
		for_each_key(key, section)
			consider(&nearest, name, key->name);
	}
	return refuse_key(name, nearest.name, error);
}

static int unknown_cgroup_key(const char *name, struct error *error)
{
	struct nearest nearest = {};

	for_each_key(key, NODE_SECTION)
		if (key->in_cgroup_conf)
			consider(&nearest, name, key->name);
	for (const char *const *known = passed_over_keys; *known; known++)
		consider(&nearest, name, *known);
	return refuse_key(name, nearest.name, error);
}

static bool is_passed_over(const char *name)
{
	for (const char *const *known = passed_over_keys; *known; known++)
		if (strcasecmp(name, *known) == 0)
			return true;
	return false;
}

static char *place_name(const char *section_kind, const char *section_name, const char *key)
{
	return xasprintf("%s/%s/%s", section_kind, section_name ?: "", key);
}

/* Where a key above the first section was given, or NULL. */
static const char *place_of(const struct reading *reading, const char *key)
{
	AUTO_FREE char *name = place_name(NODE_SECTION->kind, NULL, key);

	return json_get_text(reading->places, name);
}

static int assign(struct reading *reading, const struct config_line *line,
		  const struct section *section, const struct key *key, const char *text,
		  struct error *error)
{
	void *holder = find_holder(reading->settings, section, line->section_name);
	AUTO_FREE char *name = place_name(section->kind, line->section_name, key->name);
	AUTO_FREE char *place = xasprintf("%s:%u", line->path, line->number);
	const char *earlier = json_get_text(reading->places, name);
	int r = value_parse(key, text, line->path, holder, error);

	if (r < 0) {
		error_prefix(error, "%s: ", key->name);
		return r;
	}
	if (earlier)
		log_warning("%s: %s was already given at %s; the last one wins", place, key->name,
			    earlier);
	json_put_text(reading->places, name, place);
	if (streq(section->kind, "queue"))
		json_put_text(json_object_get(reading->settings->queue_keys, line->section_name),
			      key->name, text);
	return 0;
}

static int read_settings_line(struct config_line *line, void *context, struct error *error)
{
	struct reading *reading = context;
	const struct section *section = find_section(line->section ?: "");
	int r = line->opens_section ? open_section(reading->settings, line, error) : 0;

	for (size_t i = 0; r == 0 && i < line->pair_count; i++) {
		const struct config_pair *pair = &line->pairs[i];
		const struct key *key = find_key(section, pair->key);

		line->number = pair->line;
		if (key)
			r = assign(reading, line, section, key, pair->value, error);
		else if (is_passed_over(pair->key))
			log_warning("%s:%u: %s is Slurm's own, and has no effect here", line->path,
				    line->number, pair->key);
		else
			r = unknown_key(section, pair->key, error);
	}
	return r;
}

static int read_cgroup_line(struct config_line *line, void *context, struct error *error)
{
	struct reading *reading = context;
	int r = line->section ? error_set(error, -EINVAL, "a cgroup.conf has no sections") : 0;

	for (size_t i = 0; r == 0 && i < line->pair_count; i++) {
		const struct config_pair *pair = &line->pairs[i];
		const struct key *key = find_key(NODE_SECTION, pair->key);

		line->number = pair->line;
		if (is_passed_over(pair->key))
			continue;
		if (!key || !key->in_cgroup_conf)
			r = unknown_cgroup_key(pair->key, error);
		else if (!place_of(reading->overriding, key->name))
			r = assign(reading, line, NODE_SECTION, key, pair->value, error);
	}
	return r;
}

static int read_cgroup_conf(const struct reading *overriding, const char *path, struct error *error)
{
	AUTO_JSON json_t *places = json_object();
	struct reading reading = { overriding->settings, places, overriding };
	struct memory_rules *rules = &reading.settings->memory;

	/* Slurm constrains nothing unless it is told to. */
	if (!place_of(overriding, "ConstrainRAMSpace"))
		rules->constrain_ram = false;
	if (!place_of(overriding, "ConstrainSwapSpace"))
		rules->constrain_swap = false;
	return config_read(path, SETTINGS_LIMIT_BYTES, read_cgroup_line, &reading, error);
}

static struct settings *default_settings(const struct machine *machine)
{
	struct settings *settings = xcalloc(1, sizeof(*settings));

	for_each_section(section)
		if (!section->item_size)
			for_each_key(key, section)
				value_set_default(key, holder_at(settings, section, 0));
	settings->queue_keys = json_object();
	add_holder(settings, find_section("queue"), DEFAULT_QUEUE);
	settings->real_memory_bytes = machine->memory_bytes;
	settings->private_data = settings->hides_pids = machine->hides_pids;
	return settings;
}

static int settle_real_memory(const struct reading *reading, const struct machine *machine,
			      struct error *error)
{
	struct settings *settings = reading->settings;
	uint64_t real_bytes = settings->real_memory_bytes;

	settings->real_mib = subtract_or_zero(real_bytes, settings->system_reserve_bytes) / MIB;
	if (settings->real_mib == 0)
		return error_set(
			error, -EINVAL,
			"%s: SystemReserve=%s leaves jobs nothing of RealMemory=%s; lower it",
			place_of(reading, "SystemReserve") ?: "the defaults",
			format_size(settings->system_reserve_bytes).text,
			format_size(real_bytes).text);
	if (real_bytes > machine->memory_bytes)
		log_warning("%s: RealMemory=%s is more than this node's %s",
			    place_of(reading, "RealMemory"), format_size(real_bytes).text,
			    format_size(machine->memory_bytes).text);
	return 0;
}

/* A sum over the sections, so that their order in the file does not matter. */
static uint64_t hash_settings(const struct settings *settings)
{
	uint64_t sum = 0;

	for_each_section(section) {
		for (size_t i = 0; i < holder_count(settings, section); i++) {
			void *holder = holder_at(settings, section, i);
			uint64_t hash = text_hash(section->kind, 1);

			if (section->item_size)
				hash = text_hash(*holder_name(holder), hash);
			for_each_key(key, section)
				hash = value_hash(key, holder, hash);
			sum += hash;
		}
	}
	return sum;
}

static int settle_power(const struct reading *reading, const struct machine *machine,
			struct error *error)
{
	struct power_settings *power = &reading->settings->power;
	const char *key = "PowerMeter";
	int r = power_check_meter(power, error);

	if (r == 0 && power->layout_path) {
		key = "PowerLayout";
		r = power_load_layout(power, machine->name, error);
	}
	if (r < 0)
		error_prefix(error, "%s: %s: ", place_of(reading, key), key);
	return r;
}

static int settle_watches(const struct reading *reading, const char *file, struct error *error)
{
	for (size_t i = 0; i < reading->settings->watch_count; i++) {
		struct watch_rule *watch = &reading->settings->watches[i];
		AUTO_FREE char *key = place_name("watch", watch->name, "Path");

		if (!watch->path)
			return error_set(error, -EINVAL, "%s: [watch %s] needs a Path", file,
					 watch->name);
		if (watch_path_settle(watch->path, error) < 0) {
			error_prefix(error, "%s: Path: ", json_get_text(reading->places, key));
			return -EINVAL;
		}
	}
	return 0;
}

int settings_load(const char *path, const struct machine *machine, struct settings **ret,
		  struct error *error)
{
	AUTO_SETTINGS struct settings *settings = default_settings(machine);
	AUTO_JSON json_t *places = json_object();
	struct reading reading = { .settings = settings, .places = places };
	int r = 0;

	if (path || host.files->stat(DEFAULT_CONFIG_PATH, &(struct stat){}) != -ENOENT)
		r = config_read(path ?: DEFAULT_CONFIG_PATH, SETTINGS_LIMIT_BYTES,
				read_settings_line, &reading, error);
	if (r == 0 && settings->cgroup_conf) {
		r = read_cgroup_conf(&reading, settings->cgroup_conf, error);
		if (r < 0)
			error_prefix(error, "%s: CgroupConf: ", place_of(&reading, "CgroupConf"));
	}
	if (r == 0)
		r = settle_real_memory(&reading, machine, error) ?:
			settle_power(&reading, machine, error);
	if (r == 0)
		r = settle_watches(&reading, path ?: DEFAULT_CONFIG_PATH, error);
	if (r == 0)
		r = queues_settle(settings, places, error);
	if (r < 0)
		return r;
	settings->hash = hash_settings(settings);
	*ret = TAKE_PTR(settings);
	return 0;
}

int settings_load_memory_rules(const char *cgroup_conf, struct memory_rules *ret,
			       struct error *error)
{
	AUTO_SETTINGS struct settings *settings = default_settings(&(struct machine){});
	struct reading nothing_given = { .settings = settings };
	int r = cgroup_conf ? read_cgroup_conf(&nothing_given, cgroup_conf, error) : 0;

	if (r == 0)
		*ret = settings->memory;
	return r;
}

void settings_free(struct settings *settings)
{
	if (!settings)
		return;
	queues_release(settings);
	for_each_section(section) {
		for (size_t i = 0; i < holder_count(settings, section); i++) {
			void *holder = holder_at(settings, section, i);

			for_each_key(key, section)
				value_free(key, holder);
			if (section->item_size)
				free(*holder_name(holder));
		}
		if (section->item_size)
			free(*(void **)field_at(settings, section->offset));
	}
	json_decref(settings->queue_keys);
	free(settings->power.layout);
	free(settings);
}

void settings_keep_queue(struct settings *settings, const char *name, const json_t *keys)
{
	const struct section *section = find_section("queue");
	json_t *kept = json_deep_copy(keys ?: json_object_get(settings->queue_keys, DEFAULT_QUEUE));
	struct queue_settings *queue = add_holder(settings, section, name);
	struct error ignored; /* the values were good when they were first read */

	json_object_del(kept, "Users");
	if (!keys) {
		json_object_del(kept, "Guarantee");
		json_object_del(kept, "Action");
	}
	for_each_key(key, section)
		if (json_get_text(kept, key->name))
			value_parse(key, json_get_text(kept, key->name), "", queue, &ignored);
	json_object_set_new(settings->queue_keys, name, kept);
	queue->removed = true;
	queue_derive_rules(queue, NULL, &ignored);
}

const struct queue_settings *settings_find_queue(const struct settings *settings, const char *name)
{
	for (size_t i = 0; i < settings->queue_count; i++)
		if (streq(settings->queues[i].name, name))
			return &settings->queues[i];
	return NULL;
}

int64_t settings_slurm_priority(const struct settings *settings, const char *partition,
				const char *qos)
{
	int64_t otherwise = settings->slurm.priority;
	const struct slurm_class *class = find_holder(settings, find_section("qos"), qos ?: "");

	if (!class)
		class = find_holder(settings, find_section("partition"), partition ?: "");
	return class ? class->priority : otherwise;
}
