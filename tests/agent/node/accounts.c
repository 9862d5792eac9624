// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The name service, and users' terminals. */

#include "agent/node/parts.h"

#define STAFF 100

static const struct {
	uid_t uid;
	const char *name;
} users[] = { { ROOT, "root" },
	      { CLUSTER_USER, "ballast-cluster" },
	      { ALICE, "alice" },
	      { BOB, "bob" },
	      { CAROL, "carol" } };

const char *sim_user_name(uid_t uid)
{
	for (size_t i = 0; i < ARRAY_SIZE(users); i++)
		if (users[i].uid == uid)
			return users[i].name;
	return NULL;
}

size_t sim_groups_of(uid_t uid, gid_t **ret)
{
	*ret = xcalloc(1, sizeof(**ret));
	**ret = STAFF;
	return uid == ALICE;
}

static bool is_answering(void)
{
	sim_may_block("asking the name service");
	return !faults.name_service_down;
}

static char *name_of_user(uid_t uid)
{
	return is_answering() && sim_user_name(uid) ? xstrdup(sim_user_name(uid)) : NULL;
}

static size_t groups_of_user(uid_t uid, char ***ret)
{
	size_t count = 0;

	*ret = NULL;
	if (is_answering() && uid == ALICE)
		ARRAY_APPEND(*ret, count, xstrdup("staff"));
	return count;
}

static int find_id(const char *name, bool is_group, uint64_t *ret)
{
	if (!is_answering())
		return -ENOENT;
	if (is_group && streq(name, "staff")) {
		*ret = STAFF;
		return 0;
	}
	for (size_t i = 0; !is_group && i < ARRAY_SIZE(users); i++) {
		if (streq(users[i].name, name)) {
			*ret = users[i].uid;
			return 0;
		}
	}
	return -ENOENT;
}

const struct host_accounts sim_accounts = {
	.user_name = name_of_user,
	.user_groups = groups_of_user,
	.find_id = find_id,
};

/* Each login shell has one. */
unsigned sim_write_terminals(uid_t uid, const char *text)
{
	unsigned count = 0;

	for_each_process(process)
		count += process->uid == uid && streq(process->name, "shell");
	text += strspn(text, "\r\n");
	if (count && sim_sure_effect())
		sim_trace("terminal", "of %u: %.*s", uid, (int)strcspn(text, "\r\n"), text);
	return count;
}
