// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include "agent/core/work.h"
#include "agent/enforce/isolation_parts.h"
#include "base/file.h"
#include "base/paths.h"
#include "measure/identity.h"

/* In the run directory: the next agent must not deny them until the directory server answers. */
#define EXEMPTIONS_FILE "gpu-exempt.json"
#define EXEMPTIONS_VERSION 1
#define LOOKUP_RETRY_NS (60 * NS_PER_SEC)

struct lookup {
	char **names; /* of [user] sections */
	size_t name_count;
	struct user_identity *users;
	size_t count;
	bool incomplete;
};

static void save(const struct exemptions *exemptions)
{
	json_t *uids = json_array();
	AUTO_JSON json_t *file = json_pack("{siso}", "version", EXEMPTIONS_VERSION, "uids", uids);
	AUTO_FREE char *path = run_path(EXEMPTIONS_FILE), *text = NULL;

	for (size_t i = 0; i < exemptions->count; i++)
		json_array_append_new(uids, json_integer((json_int_t)exemptions->uids[i]));
	text = json_line(file);
	if (!exemptions->count || file_replace(path, text, 0600, SURVIVES_CRASH) < 0)
		host.files->unlink(path);
}

/* Returns whether that has changed anything. */
static bool set_exempt(struct exemptions *exemptions, uint64_t uid, bool exempt)
{
	size_t at = 0;

	while (at < exemptions->count && exemptions->uids[at] != uid)
		at++;
	if (exempt == (at < exemptions->count) || (exempt && at == EXEMPT_USERS_LIMIT))
		return false;
	if (exempt)
		ARRAY_APPEND(exemptions->uids, exemptions->count, uid);
	else
		exemptions->uids[at] = exemptions->uids[--exemptions->count];
	return true;
}

static void load(struct exemptions *exemptions)
{
	AUTO_FREE char *path = run_path(EXEMPTIONS_FILE), *text = NULL;
	AUTO_JSON json_t *file =
		file_read(path, MIB, &text, NULL) == 0 ? json_loads(text, 0, NULL) : NULL;
	const json_t *uids = json_object_get(file, "uids");

	exemptions->loaded = true;
	if (json_get_u64(file, "version") != EXEMPTIONS_VERSION)
		return;
	for (size_t i = 0; i < json_array_size(uids); i++)
		if (json_integer_value(json_array_get(uids, i)) > 0)
			set_exempt(exemptions, json_integer_value(json_array_get(uids, i)), true);
}

static bool overrides_exempt(const struct user_override *overrides, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (overrides[i].limits.exempt == 1)
			return true;
	return false;
}

/* Every account has a group, so with none the directory server has failed. */
static bool is_known_enough(const struct user_rules *rules, const struct user_identity *user)
{
	return user->name &&
		(user->group_count || !overrides_exempt(rules->groups, rules->group_count));
}

/* Whoever was exempt stays so while the directory server fails. */
static bool judge(const struct user_rules *rules, struct exemptions *exemptions,
		  const struct user_identity *user)
{
	bool is_person = user->uid >= rules->min_uid;
	bool exempt = is_person && user_limits_for(rules, user).exempt;

	return (exempt || !is_person || is_known_enough(rules, user)) &&
		set_exempt(exemptions, user->uid, exempt);
}

bool exemptions_note(struct agent *agent, struct exemptions *exemptions,
		     const struct user_identity *user)
{
	if (!exemptions->loaded || !judge(&agent->settings->users, exemptions, user))
		return false;
	save(exemptions);
	return true;
}

static int look_up(void *data, struct error *error)
{
	struct lookup *lookup = data;
	uint64_t uid;

	for (size_t i = 0; i < lookup->name_count; i++)
		if (host.accounts->find_id(lookup->names[i], false, &uid) == 0)
			ARRAY_APPEND(lookup->users, lookup->count,
				     (struct user_identity){ .uid = uid });
		else
			lookup->incomplete = true;
	for (size_t i = 0; i < lookup->count; i++)
		identity_look_up(&lookup->users[i]);
	return 0;
}

static void free_lookup(void *data)
{
	struct lookup *lookup = data;

	for (size_t i = 0; i < lookup->name_count; i++)
		free(lookup->names[i]);
	for (size_t i = 0; i < lookup->count; i++)
		identity_clear(&lookup->users[i]);
	free(lookup->names);
	free(lookup->users);
	free(lookup);
}

static void on_looked_up(struct agent *agent, void *owner, void *data, int r,
			 const struct error *error)
{
	const struct user_rules *rules = &agent->settings->users;
	struct exemptions *exemptions = owner;
	struct lookup *lookup = data;
	bool changed = false;

	for (size_t i = 0; i < lookup->count; i++) {
		changed |= judge(rules, exemptions, &lookup->users[i]);
		lookup->incomplete |= !is_known_enough(rules, &lookup->users[i]);
	}
	if (changed)
		save(exemptions);
	if (lookup->incomplete)
		exemptions->lookup_due_ns = monotonic_ns() + LOOKUP_RETRY_NS;
}

void exemptions_follow(struct agent *agent, struct exemptions *exemptions)
{
	static const struct work_steps steps = { LANE_NAMES, look_up, on_looked_up, free_lookup };
	const struct user_rules *rules = &agent->settings->users;
	struct lookup *lookup;

	if (!node_denies_users(agent->node))
		return;
	if (!exemptions->loaded)
		load(exemptions);
	if (exemptions->lookup || monotonic_ns() < exemptions->lookup_due_ns)
		return;
	exemptions->lookup_due_ns = NO_VALUE;
	if (!overrides_exempt(rules->users, rules->user_count) &&
	    !overrides_exempt(rules->groups, rules->group_count)) {
		exemptions->count = 0;
		save(exemptions);
		return;
	}
	lookup = xcalloc(1, sizeof(*lookup));
	for (size_t i = 0; i < rules->user_count; i++)
		if (rules->users[i].limits.exempt == 1)
			ARRAY_APPEND(lookup->names, lookup->name_count,
				     xstrdup(rules->users[i].name));
	for (size_t i = 0; i < exemptions->count; i++)
		ARRAY_APPEND(lookup->users, lookup->count,
			     (struct user_identity){ .uid = exemptions->uids[i] });
	work_start(agent, &exemptions->lookup, &steps, exemptions, lookup);
}

void exemptions_reload(struct exemptions *exemptions)
{
	work_abandon(&exemptions->lookup);
	exemptions->lookup_due_ns = 0;
}

void exemptions_clear(struct exemptions *exemptions)
{
	work_abandon(&exemptions->lookup);
	free(exemptions->uids);
}
