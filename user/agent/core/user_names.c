// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/core/user_names.h"

#include <search.h>

#include "agent/core/work.h"
#include "base/clock.h"
#include "base/host.h"

#define RETRY_NS (10 * NS_PER_SEC)
#define REFRESH_NS (600 * NS_PER_SEC)

struct known_user {
	uid_t uid;
	char *name;
	struct work *lookup;
	uint64_t wait_until_ns; /* for the first answer */
	uint64_t next_lookup_ns;
};

struct user_names {
	void *tree;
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
	if (answer->name)
		REPLACE_PTR(entry->name, TAKE_PTR(answer->name));
	agent->notify->answered(agent);
}

uint64_t user_name_fetch(struct agent *agent, uid_t uid)
{
	static const struct work_steps steps = { LANE_NAMES, look_up, on_answer, entry_free };
	struct known_user *entry = find(agent->user_names, uid);
	uint64_t now = monotonic_ns();

	if (!entry) {
		entry = entry_new(uid);
		entry->wait_until_ns = now + NAME_PATIENCE_NS;
		if (!tsearch(entry, &agent->user_names->tree, compare_uids))
			abort();
	}
	if (!entry->lookup && now >= entry->next_lookup_ns)
		work_start(agent, &entry->lookup, &steps, entry, entry_new(uid));
	return now < entry->wait_until_ns ? entry->wait_until_ns : 0;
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
