// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/slurm_conf.h"

#include <glob.h>

#include "base/file.h"
#include "config/lexer.h"

#define SLURM_CONF_LIMIT_BYTES (64 * MIB)
#define PLUGSTACK_LIMIT_BYTES MIB
#define PLUGSTACK_FILES_LIMIT 1000
#define PLUGSTACK_LINES_LIMIT 16 /* that name the plugin */
#define PLUGIN_WORDS_LIMIT 32

static int keep_line(struct config_line *line, void *context, struct error *error)
{
	struct slurm_conf *conf = context;

	for (size_t i = 0; i < line->pair_count; i++) {
		const struct config_pair *pair = &line->pairs[i];

		if (strcasecmp(pair->key, "NodeName") == 0)
			break;
		if (strcasecmp(pair->key, "ClusterName") == 0)
			REPLACE_PTR(conf->cluster_name, xstrdup(pair->value));
		line->number = pair->line;
		ARRAY_APPEND(conf->entries, conf->count,
			     (struct slurm_entry){ xstrdup(pair->key), xstrdup(pair->value),
						   config_place(line) });
		/* The rest are the partition's own. */
		if (strcasecmp(pair->key, "PartitionName") == 0)
			break;
	}
	return 0;
}

void slurm_conf_read(const char *path, struct slurm_conf *ret)
{
	*ret = (struct slurm_conf){};
	config_read_all(path,
			&(struct config_reader){ .limit_bytes = SLURM_CONF_LIMIT_BYTES,
						 .handler = keep_line,
						 .context = ret,
						 .diagnostics = &ret->diagnostics,
						 .cluster_name = &ret->cluster_name });
}

void slurm_conf_clear(struct slurm_conf *conf)
{
	for (size_t i = 0; i < conf->count; i++) {
		free(conf->entries[i].key);
		free(conf->entries[i].value);
		free(conf->entries[i].place);
	}
	free(conf->entries);
	free(conf->cluster_name);
	diagnostics_clear(&conf->diagnostics);
}

const struct slurm_entry *slurm_conf_find(const struct slurm_conf *conf, const char *key)
{
	for (size_t i = conf->count; i-- > 0;)
		if (strcasecmp(conf->entries[i].key, key) == 0)
			return &conf->entries[i];
	return NULL;
}

/* Only which of the files name the plugin matters, not their order, so they wait in a list. */
static void take_plugstack_line(struct plugstack *stack, struct path_list *files, const char *path,
				unsigned number, char *text)
{
	AUTO_PATH_LIST struct path_list words = {};
	char *state = NULL;

	text[strcspn(text, "#")] = '\0';
	for (char *word = strtok_r(text, " \t", &state); word && words.count < PLUGIN_WORDS_LIMIT;
	     word = strtok_r(NULL, " \t", &state))
		ARRAY_APPEND(words.paths, words.count, xstrdup(word));
	if (words.count < 2)
		return;
	if (streq(words.paths[0], "include")) {
		AUTO_FREE char *pattern = config_path_beside(path, words.paths[1]);
		glob_t matches = {};

		if (files->count <= PLUGSTACK_FILES_LIMIT)
			glob(pattern, 0, NULL, &matches);
		for (size_t i = 0; i < matches.gl_pathc; i++)
			ARRAY_APPEND(files->paths, files->count, xstrdup(matches.gl_pathv[i]));
		globfree(&matches);
	} else if (strcasestr(words.paths[1], "ballast") && stack->count < PLUGSTACK_LINES_LIMIT) {
		ARRAY_APPEND(stack->lines, stack->count,
			     (struct plugstack_line){ xasprintf("%s:%u", path, number), words.paths,
						      words.count });
		words = (struct path_list){};
	}
}

void plugstack_read(const char *path, struct plugstack *ret)
{
	AUTO_PATH_LIST struct path_list files = {};

	*ret = (struct plugstack){};
	ARRAY_APPEND(files.paths, files.count, xstrdup(path));
	for (size_t i = 0; i < files.count && files.count <= PLUGSTACK_FILES_LIMIT; i++) {
		AUTO_FREE char *text = NULL;
		int r = file_read(files.paths[i], PLUGSTACK_LIMIT_BYTES, &text, NULL);
		unsigned number = 0;

		if (r < 0 && r != -ENOENT)
			diagnose_mistake(&ret->diagnostics, NULL, "cannot read %s: %s",
					 files.paths[i], strerror(-r));
		for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
			take_plugstack_line(ret, &files, files.paths[i], ++number, line);
	}
	if (files.count > PLUGSTACK_FILES_LIMIT)
		diagnose_mistake(&ret->diagnostics, NULL,
				 "%s includes more than %d files, or ends up including itself",
				 path, PLUGSTACK_FILES_LIMIT);
}

void plugstack_clear(struct plugstack *stack)
{
	for (size_t i = 0; i < stack->count; i++) {
		free(stack->lines[i].place);
		path_list_free(
			&(struct path_list){ stack->lines[i].words, stack->lines[i].word_count });
	}
	free(stack->lines);
	diagnostics_clear(&stack->diagnostics);
}
