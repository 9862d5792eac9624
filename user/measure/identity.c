// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "measure/identity.h"

#include <grp.h>
#include <pwd.h>

#define GROUPS_LIMIT 4096
#define ENTRY_BYTES MIB /* a group's entry lists all its members */

void identity_look_up(struct user_identity *identity)
{
	AUTO_FREE gid_t *gids = xcalloc(GROUPS_LIMIT, sizeof(*gids));
	AUTO_FREE char *strings = xcalloc(ENTRY_BYTES, 1);
	struct passwd account, *found = NULL;
	int count = GROUPS_LIMIT;

	if (getpwuid_r(identity->uid, &account, strings, ENTRY_BYTES, &found) != 0 || !found)
		return;
	identity->name = xstrdup(found->pw_name);
	getgrouplist(identity->name, found->pw_gid, gids, &count);
	for (int i = 0; i < MIN(count, GROUPS_LIMIT); i++) {
		struct group entry, *group = NULL;

		if (getgrgid_r(gids[i], &entry, strings, ENTRY_BYTES, &group) == 0 && group)
			ARRAY_APPEND(identity->groups, identity->group_count,
				     xstrdup(group->gr_name));
	}
}

void identity_clear(struct user_identity *identity)
{
	for (size_t i = 0; i < identity->group_count; i++)
		free(identity->groups[i]);
	free(identity->groups);
	free(identity->name);
	*identity = (struct user_identity){ .uid = identity->uid };
}
