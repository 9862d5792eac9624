// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/core/user_names.h"

#include <search.h>

#include "agent/core/subuids.h"
#include "agent/core/work.h"
#include "base/clock.h"
#include "base/host.h"

#define RETRY_NS (10 * NS_PER_SEC)
#define REFRESH_NS (600 * NS_PER_SEC)
/* Subordinate uids seldom have names, and one person can show up under thousands. */
#define SUBORDINATE_LOOKUPS_LIMIT 32
#define SUBORDINATES_KEPT 4096

struct known_user {
	uid_t uid;
	char *name;
	struct work *lookup;
	bool is_subordinate; /* when that began */
	uint64_t wait_until_ns; /* for the first answer */
	uint64_t next_lookup_ns;
};

struct user_names {
	void *tree;
	struct subuids subuids;
	unsigned subordinate_lookups;
	uid_t *subordinates; /* a ring of the latest that were given entries */
	size_t next_subordinate;
};

static int compare_uids(const void *a, const void *b)
{
	return COMPARE(((const struct known_user *)a)->uid, ((const struct known_user *)b)->uid);
}

static struct known_user *find(const struct user_names *names, uid_t uid)
{
	struct known_user **found =
		tfind(&(struct known_user){ .uid = uid }, &names->tree, compare_uids);

	return found ? *found : NULL;
}

static struct known_user *entry_new(uid_t uid)
{
	struct known_user *entry = xcalloc(1, sizeof(*entry));

	entry->uid = uid;
	return entry;
}

static void entry_free(void *data)
{
	struct known_user *entry = data;

	work_abandon(&entry->lookup);
	free(entry->name);
	free(entry);
}

struct user_names *user_names_new(void)
{
	return xcalloc(1, sizeof(struct user_names));
}

void user_names_free(struct user_names *names)
{
	tdestroy(names->tree, entry_free);
	subuids_clear(&names->subuids);
	free(names->subordinates);
	free(names);
}

static int look_up(void *data, struct error *error)
{
	struct known_user *answer = data;

	answer->name = host.accounts->user_name(answer->uid);
	return 0;
}

/* A name that was known stays when the directory server fails. */
static void on_answer(struct agent *agent, void *owner, void *data, int r,
		      const struct error *error)
{
	struct known_user *entry = owner, *answer = data;

	entry->next_lookup_ns = monotonic_ns() + (answer->name ? REFRESH_NS : RETRY_NS);
	entry->wait_until_ns = 0;
	agent->user_names->subordinate_lookups -= entry->is_subordinate;
	if (answer->name)
		REPLACE_PTR(entry->name, TAKE_PTR(answer->name));
	agent->notify->answered(agent);
}

uint64_t person_of(struct user_names *names, uid_t uid)
{
	uint64_t owner;

	subuids_refresh(&names->subuids);
	owner = subuids_owner(&names->subuids, uid);
	/* A directory server's uids often lie inside a range that useradd gave to a local user. */
	return owner && !user_name_is_known(names, uid) ? owner : uid;
}

static void replace_oldest_subordinate(struct user_names *names, uid_t uid)
{
	struct known_user *oldest;
	uid_t *place;

	names->subordinates = names->subordinates ?: xcalloc(SUBORDINATES_KEPT, sizeof(uid_t));
	place = &names->subordinates[names->next_subordinate++ % SUBORDINATES_KEPT];
	oldest = *place ? find(names, *place) : NULL;
	if (oldest && !oldest->name && !oldest->lookup) {
		tdelete(oldest, &names->tree, compare_uids);
		entry_free(oldest);
	}
	*place = uid;
}

uint64_t user_name_fetch(struct agent *agent, uid_t uid)
{
	static const struct work_steps steps = { LANE_NAMES, look_up, on_answer, entry_free };
	struct user_names *names = agent->user_names;
	struct known_user *entry = find(names, uid);
	uint64_t now = monotonic_ns();
	bool is_subordinate;

	if (entry && (entry->lookup || now < entry->next_lookup_ns))
		return now < entry->wait_until_ns ? entry->wait_until_ns : 0;
	is_subordinate = person_of(names, uid) != uid;
	if (is_subordinate && names->subordinate_lookups == SUBORDINATE_LOOKUPS_LIMIT)
		return 0;
	if (!entry) {
		if (is_subordinate)
			replace_oldest_subordinate(names, uid);
		entry = entry_new(uid);
		entry->wait_until_ns = now + NAME_PATIENCE_NS;
		if (!tsearch(entry, &names->tree, compare_uids))
			abort();
	}
	entry->is_subordinate = is_subordinate;
	names->subordinate_lookups += is_subordinate;
	work_start(agent, &entry->lookup, &steps, entry, entry_new(uid));
	return entry->wait_until_ns;
}

struct user_name user_name(const struct user_names *names, uid_t uid)
{
	const struct known_user *entry = find(names, uid);
	struct user_name name;

	if (entry && entry->name)
		snprintf(name.text, sizeof(name.text), "%s", entry->name);
	else
		snprintf(name.text, sizeof(name.text), "%u", uid);
	return name;
}

bool user_name_is_known(const struct user_names *names, uid_t uid)
{
	const struct known_user *entry = find(names, uid);

	return entry && entry->name;
}
