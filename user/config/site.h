/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A layout as the cluster's policy needs it, with the names of its nodes and centers. */

#include "base/json.h"
#include "config/layout.h"
#include "policy/cluster/cluster.h"

#define WHOLE_CLUSTER_NAME "(cluster)" /* no hostlist gives this name */
#define NOT_IN_SITE SIZE_MAX
#define CLUSTER_WATTS_LIMIT 1e12

struct site {
	struct layout *layout;
	struct cluster cluster; /* the layout's nodes come first, in its order */
	char **node_names, **center_names;
	json_t *node_numbers, *center_numbers; /* by name */
};

/* No node reports, and no budget is set. After a failure too, site_free() frees what there is. */
int site_load(struct site *site, const char *layout_path, struct error *error);
void site_free(struct site *site);
#define AUTO_SITE CLEANUP(site_free)

size_t site_find_node(const struct site *site, const char *name);
size_t site_find_center(const struct site *site, const char *name);

/* The same for a name that a person gave; NULL is the whole cluster. */
int site_named_center(const struct site *site, const char *name, size_t *ret, struct error *error);

/* Finds the node, or adds it outside every center: what the layout forgot still draws power. */
size_t site_adopt_node(struct site *site, const char *name);

/* The nodes of a hostlist, all of which must be known. The caller frees *ret. */
int site_select(const struct site *site, const char *hostlist, size_t **ret, size_t *ret_count,
		struct error *error);

/* Watts, or "off" for NO_BUDGET. */
int parse_budget(const char *text, int64_t *ret_mw, struct error *error);

/* -EINVAL, with the remedy, if the safe shares do not fit that center's budget less reservations.
 */
int site_check_budget(const struct site *site, size_t center, struct error *error);
int site_check_budgets(const struct site *site, struct error *error); /* of every center */
