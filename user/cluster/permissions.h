/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Who may write which of the cluster's keys in etcd. See docs/reference/cluster.md. */

#include "base/json.h"
#include "config/settings.h"

struct role {
	const char *word; /* in the names of users and files */
	const char *setting; /* the key that names its password file */
};

extern const struct role roles[ROLE_COUNT];

/* The name of both the etcd user and its etcd role. Only ROLE_NODE uses the node's name. */
char *role_user(const char *cluster, enum cluster_role role, const char *node);

/* An array of `access` ("read" or "readwrite"), `key`, and `range_end` or null. Keys are whole. */
json_t *role_permissions(const char *cluster, enum cluster_role role, const char *node);
