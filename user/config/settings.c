// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/settings.h"

#include "base/file.h"
#include "config/lexer.h"
#include "config/queues.h"
#include "config/reading.h"
#include "config/wildcard.h"

#define DROP_INS "conf.d/*.conf"

static struct settings *default_settings(const struct machine *machine)
{
	struct settings *settings = xcalloc(1, sizeof(*settings));

	for_each_section(section)
		if (!section->item_size)
			for_each_key(key, section)
				value_set_default(key, holder_at(settings, section, 0));
	settings->queue_keys = json_object();
	holder_add(settings, section_find("queue"), DEFAULT_QUEUE);
	settings->real_memory_bytes = machine->memory_bytes;
	settings->private_data = settings->hides_pids = machine->hides_pids;
	return settings;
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
				hash = text_hash(holder_name(holder), hash);
			for_each_key(key, section)
				hash = value_hash(key, holder, hash);
			sum += hash;
		}
	}
	return sum;
}

/* On a configless node, slurmd writes the file as it starts, which is after the agent. */
static void take_cgroup_conf(const struct reading *reading, struct review *review)
{
	const char *path = reading->settings->cgroup_conf;

	review->lacks_cgroup_conf =
		!review->needs_cgroup_conf && host.files->stat(path, &(struct stat){}) == -ENOENT;
	if (review->lacks_cgroup_conf)
		diagnose_warning(
			reading->diagnostics, node_place(reading, "CgroupConf"),
			"CgroupConf: there is no %s on this machine; the agent does without "
			"it, and reads it when it comes",
			path);
	else
		reading_take_cgroup_conf(reading, path);
}

/* An upgrade brings the folder, but keeps a ballast.conf that does not include it. */
static void look_for_unread_drop_ins(const char *path, struct diagnostics *diagnostics)
{
	AUTO_FREE char *folder = config_path_beside(path, "");
	AUTO_PATH_LIST struct path_list files = {};
	size_t budget = INCLUDE_COUNT_LIMIT;
	struct error ignored;
	struct stat status;

	if (!streq(path + strlen(folder), basename(DEFAULT_CONFIG_PATH)))
		return;
	wildcard_expand(folder, DROP_INS, &budget, &files, &ignored);
	for (size_t i = 0; i < files.count; i++)
		if (host.files->stat(files.paths[i], &status) == 0 &&
		    !diagnostics_have_read(diagnostics, &status))
			diagnose_warning(diagnostics, NULL,
					 "%s is not read; put \"Include " DROP_INS
					 "\" above the first section of %s",
					 files.paths[i], path);
}

struct settings *settings_review(const char *path, const struct machine *machine,
				 struct review *review)
{
	AUTO_SETTINGS struct settings *settings = default_settings(machine);
	AUTO_JSON json_t *places = json_object(), *spoiled = json_object();
	struct reading reading = { .settings = settings,
				   .machine = machine,
				   .purpose = review->purpose,
				   .diagnostics = &review->diagnostics,
				   .places = places,
				   .spoiled = spoiled };

	if (path || host.files->stat(DEFAULT_CONFIG_PATH, &(struct stat){}) != -ENOENT)
		reading_take_settings(&reading, path ?: DEFAULT_CONFIG_PATH);
	if (diagnostics_are_full(&review->diagnostics))
		return NULL;
	if (settings->cgroup_conf)
		take_cgroup_conf(&reading, review);
	reading_cross_check(&reading);
	if (review->purpose != REVIEW_TO_RUN)
		reading_inspect(&reading);
	if (review->diagnostics.mistakes)
		return NULL;
	look_for_unread_drop_ins(path ?: DEFAULT_CONFIG_PATH, &review->diagnostics);
	settings->hash = hash_settings(settings);
	return TAKE_PTR(settings);
}

int settings_load(const char *path, const struct machine *machine, struct settings **ret,
		  struct error *error)
{
	AUTO_REVIEW struct review review = { .purpose = REVIEW_TO_RUN };
	struct settings *settings = settings_review(path, machine, &review);

	diagnostics_log_warnings(&review.diagnostics);
	if (settings)
		*ret = settings;
	return diagnostics_to_error(&review.diagnostics, error);
}

int settings_load_memory_rules(const char *cgroup_conf, struct memory_rules *ret,
			       struct error *error)
{
	AUTO_SETTINGS struct settings *settings = default_settings(&(struct machine){});
	AUTO_DIAGNOSTICS struct diagnostics diagnostics = {};
	struct reading nothing_given = { .settings = settings, .diagnostics = &diagnostics };

	if (cgroup_conf)
		reading_take_cgroup_conf(&nothing_given, cgroup_conf);
	diagnostics_log_warnings(&diagnostics);
	if (!diagnostics.mistakes)
		*ret = settings->memory;
	return diagnostics_to_error(&diagnostics, error);
}

void settings_free(struct settings *settings)
{
	if (!settings)
		return;
	queues_release(settings);
	for_each_section(section)
		holders_free(settings, section);
	json_decref(settings->section_indexes);
	json_decref(settings->queue_keys);
	free(settings->power.layout);
	free(settings);
}

void settings_keep_queue(struct settings *settings, const char *name, const json_t *keys)
{
	const struct section *section = section_find("queue");
	json_t *kept = json_deep_copy(keys ?: json_object_get(settings->queue_keys, DEFAULT_QUEUE));
	struct queue_settings *queue = holder_add(settings, section, name);
	AUTO_DIAGNOSTICS struct diagnostics diagnostics = {};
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
	queue_derive_rules(queue, NULL, &diagnostics);
	diagnostics_log_warnings(&diagnostics);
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
	const struct slurm_class *class = holder_find(settings, section_find("qos"), qos ?: "");

	if (!class)
		class = holder_find(settings, section_find("partition"), partition ?: "");
	return class ? class->priority : otherwise;
}
