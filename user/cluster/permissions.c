// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cluster/permissions.h"

#include "cluster/records.h"

const struct role roles[ROLE_COUNT] = {
	[ROLE_NODE] = { "node", "NodePasswordFile" },
	[ROLE_COORDINATOR] = { "coordinator", "CoordinatorPasswordFile" },
	[ROLE_ADMIN] = { "admin", "AdminPasswordFile" },
	[ROLE_READER] = { "reader", "ReaderPasswordFile" },
};

char *role_user(const char *cluster, enum cluster_role role, const char *node)
{
	if (role == ROLE_NODE)
		return xasprintf("ballast/%s/%s/%s", cluster, roles[role].word, node);
	return xasprintf("ballast/%s/%s", cluster, roles[role].word);
}

static json_t *permit_key(json_t *permissions, const char *access, const char *cluster,
			  const char *key)
{
	AUTO_FREE char *whole = xasprintf(KEY_PREFIX "%s", cluster, key);
	json_t *permission = json_add_object(permissions);

	json_put_text(permission, "access", access);
	json_put_text(permission, "key", whole);
	json_put_text(permission, "range_end", NULL);
	return permission;
}

static void permit_prefix(json_t *permissions, const char *access, const char *cluster,
			  const char *prefix)
{
	AUTO_FREE char *end = xasprintf(KEY_PREFIX "%s", cluster, prefix);

	end[strlen(end) - 1]++;
	json_put_text(permit_key(permissions, access, cluster, prefix), "range_end", end);
}

json_t *role_permissions(const char *cluster, enum cluster_role role, const char *node)
{
	json_t *permissions = json_array();

	permit_prefix(permissions, "read", cluster, "");
	if (role == ROLE_NODE) {
		AUTO_FREE char *report = xasprintf(REPORT_KEYS "%s", node);

		permit_key(permissions, "readwrite", cluster, report);
	} else if (role == ROLE_COORDINATOR) {
		permit_prefix(permissions, "readwrite", cluster, GRANT_KEYS);
		permit_key(permissions, "readwrite", cluster, LEADER_KEY);
		permit_key(permissions, "readwrite", cluster, LEDGER_KEY);
	} else if (role == ROLE_ADMIN) {
		permit_key(permissions, "readwrite", cluster, ORDERS_KEY);
	}
	return permissions;
}
