// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <grp.h>
#include <pwd.h>

#include "base/host.h"

#define GROUPS_LIMIT 4096
#define USER_BYTES (16 * KIB)
#define GROUP_BYTES MIB /* a group's entry lists all its members */

static char *user_name(uid_t uid)
{
	struct passwd account, *found = NULL;
	char strings[USER_BYTES];

	getpwuid_r(uid, &account, strings, sizeof(strings), &found);
	return found ? xstrdup(found->pw_name) : NULL;
}

static size_t user_groups(uid_t uid, char ***ret)
{
	AUTO_FREE gid_t *gids = xcalloc(GROUPS_LIMIT, sizeof(*gids));
	AUTO_FREE char *strings = xcalloc(GROUP_BYTES, 1);
	struct passwd account, *found = NULL;
	int listed = GROUPS_LIMIT;
	size_t count = 0;

	*ret = NULL;
	if (getpwuid_r(uid, &account, strings, GROUP_BYTES, &found) != 0 || !found)
		return 0;
	getgrouplist(found->pw_name, found->pw_gid, gids, &listed);
	for (int i = 0; i < MIN(listed, GROUPS_LIMIT); i++) {
		struct group entry, *group = NULL;

		if (getgrgid_r(gids[i], &entry, strings, GROUP_BYTES, &group) == 0 && group)
			ARRAY_APPEND(*ret, count, xstrdup(group->gr_name));
	}
	return count;
}

static int find_id(const char *name, bool is_group, uint64_t *ret)
{
	AUTO_FREE char *strings = xcalloc(GROUP_BYTES, 1);
	struct passwd account, *user = NULL;
	struct group entry, *group = NULL;

	if (is_group)
		getgrnam_r(name, &entry, strings, GROUP_BYTES, &group);
	else
		getpwnam_r(name, &account, strings, GROUP_BYTES, &user);
	if (!user && !group)
		return -ENOENT;
	*ret = user ? user->pw_uid : group->gr_gid;
	return 0;
}

const struct host_accounts linux_accounts = {
	.user_name = user_name,
	.user_groups = user_groups,
	.find_id = find_id,
};
