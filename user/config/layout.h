/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A power layout file, in Slurm's format. See docs/reference/power-model.md. */

#include "config/diagnostics.h"
#include "config/name_index.h"
#include "policy/power/model.h"

#define LAYOUT_LIMIT_BYTES (256 * MIB)
#define LAYOUT_NODES_LIMIT 1000000 /* and as many centers */
#define NO_CENTER SIZE_MAX

/* A node's or a center's name and position in the tree. */
struct layout_entity {
	size_t segment;
	uint64_t offset;
	size_t center; /* the one that encloses it, or NO_CENTER */
};

struct layout {
	struct power_model model; /* every node is idle, and none is selected */
	struct layout_entity *nodes; /* in the model's order */
	struct layout_entity *centers;
	size_t center_count;

	struct name_index names;
	struct layout_segment *segments; /* what each segment of the names is */
};

/* Any fault gives -EINVAL, with the file and the line. */
int layout_load(const char *path, struct layout **ret, struct error *error);

/* The same with every mistake, or NULL. The key and its place are as in struct config_reader. */
struct layout *layout_read(const char *path, const char *named_at, const char *named_by,
			   struct diagnostics *diagnostics);
void layout_free(struct layout *layout);

static inline void layout_free_on_exit(struct layout **layout)
{
	layout_free(*layout);
}

#define AUTO_LAYOUT CLEANUP(layout_free_on_exit)

struct name layout_name(const struct layout *layout, const struct layout_entity *entity);

typedef void layout_node_visitor(struct power_node *node, void *context);

/* -EINVAL if the hostlist names anything but the layout's nodes. */
int layout_walk_nodes(struct layout *layout, const char *hostlist, layout_node_visitor *visit,
		      void *context, struct error *error);
