/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The little that ballast needs of Slurm's own files. Their syntax is Slurm's to judge. */

#include "config/diagnostics.h"

struct slurm_entry {
	char *key, *value, *place;
};

struct slurm_conf {
	struct slurm_entry *entries; /* in the files' order */
	size_t count;
	char *cluster_name;
	struct diagnostics diagnostics; /* of which only unread files matter */
};

/* slurm.conf or cgroup.conf, with what it includes. Nodes' lines are left out. */
void slurm_conf_read(const char *path, struct slurm_conf *ret);
void slurm_conf_clear(struct slurm_conf *conf);
#define AUTO_SLURM_CONF CLEANUP(slurm_conf_clear)

/* The last of that key, or NULL. */
const struct slurm_entry *slurm_conf_find(const struct slurm_conf *conf, const char *key);

/* A line of plugstack.conf that names spank_ballast. */
struct plugstack_line {
	char *place;
	char **words; /* "optional" or "required", the plugin, and its options */
	size_t word_count; /* at least 2 */
};

struct plugstack {
	struct plugstack_line *lines;
	size_t count;
	struct diagnostics diagnostics; /* the files that cannot be read */
};

/* As Slurm reads it: a missing file is empty, and a carriage return is part of a word. */
void plugstack_read(const char *path, struct plugstack *ret);
void plugstack_clear(struct plugstack *stack);
#define AUTO_PLUGSTACK CLEANUP(plugstack_clear)
