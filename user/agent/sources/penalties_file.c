// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* penalties.json. See docs/internals/formats.md. */

#include "agent/core/state_file.h"
#include "agent/sample/snapshot.h"
#include "agent/sources/penalties.h"
#include "base/field.h"

#define PENALTIES_FILE "penalties.json"
#define PENALTIES_VERSION 1

#define ACCOUNT(key, type, member)                                          \
	{                                                                   \
		key, NULL, type, .offset = offsetof(struct account, member) \
	}

static const struct field account_fields[] = {
	ACCOUNT("uid", FIELD_AMOUNT, uid),
	ACCOUNT("limit_cpus", FIELD_REAL, limit_cpus),
	ACCOUNT("burst_used_ns", FIELD_AMOUNT, use.burst_used_ns),
	ACCOUNT("burst_spent", FIELD_FLAG, use.burst_spent),
	ACCOUNT("busy_ns", FIELD_AMOUNT, use.busy_ns),
	ACCOUNT("warned", FIELD_FLAG, use.warned),
	ACCOUNT("strikes", FIELD_AMOUNT, use.strikes),
	ACCOUNT("penalty_left_ns", FIELD_AMOUNT, use.penalty_left_ns),
	ACCOUNT("clean_ns", FIELD_AMOUNT, use.clean_ns),
	{},
};

void penalties_save(struct agent *agent, struct penalties *penalties)
{
	json_t *users = json_array(), *stored = json_pack("{s:o}", "users", users);
	const struct account *account;

	LIST_FOREACH(account, &penalties->accounts, link) {
		json_t *user = fair_use_is_clean(&account->use) ? NULL : json_add_object(users);

		for (const struct field *field = account_fields; user && field->type; field++)
			field_put(user, field, (const char *)account + field->offset, false);
	}
	json_put_bool(stored, "enforced", penalties->enforced);
	json_put_text(stored, "boot_id", agent->node->boot_id.text);
	json_put_u64(stored, "monotonic_ns", penalties->tick_ns);
	json_put_u64(stored, "time_ns", realtime_ns());
	if (!json_array_size(users))
		json_decref(TAKE_PTR(stored));
	penalties->unsaved = !state_file_write(agent, PENALTIES_FILE, PENALTIES_VERSION, stored);
	penalties->saved_ns = monotonic_ns();
}

/* Within one boot, a step of the clock changes nothing. */
static uint64_t age_ns(const struct agent *agent, const json_t *stored)
{
	if (streq(json_get_text(stored, "boot_id") ?: "", agent->node->boot_id.text))
		return subtract_or_zero(monotonic_ns(), json_get_u64(stored, "monotonic_ns"));
	return subtract_or_zero(realtime_ns(), json_get_u64(stored, "time_ns"));
}

uint64_t penalties_load(struct agent *agent, struct penalties *penalties)
{
	AUTO_JSON json_t *stored = state_file_read(agent, PENALTIES_FILE, PENALTIES_VERSION);
	const json_t *user;
	size_t i;

	penalties->enforced = json_get_bool(stored, "enforced");
	json_array_foreach(json_object_get(stored, "users"), i, user) {
		struct account *account = xcalloc(1, sizeof(*account));

		for (const struct field *field = account_fields; field->type; field++)
			field_get(user, field, (char *)account + field->offset, &(struct error){});
		/* Whatever the file says, no penalty comes of it alone. */
		account->use.busy_ns = MIN(account->use.busy_ns,
					   agent->settings->users.fair_use.penalty_after_ns - 1);
		LIST_INSERT_HEAD(&penalties->accounts, account, link);
	}
	return age_ns(agent, stored);
}
