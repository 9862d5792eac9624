// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/credentials.h"

static json_t *limit_to_json(rlim_t limit)
{
	return limit > INT64_MAX ? json_null() : json_integer((json_int_t)limit);
}

json_t *credentials_to_json(const struct credentials *credentials)
{
	const struct inheritance *inherited = &credentials->inherited;
	json_t *groups = json_array(), *limits = json_array();

	for (size_t i = 0; i < credentials->group_count; i++)
		json_array_append_new(groups, json_integer(credentials->groups[i]));
	for (int i = 0; i < RLIM_NLIMITS; i++)
		json_array_append_new(limits,
				      json_pack("[o, o]",
						limit_to_json(inherited->limits[i].rlim_cur),
						limit_to_json(inherited->limits[i].rlim_max)));
	return json_pack("{s:I, s:I, s:o, s:o, s:o, s:i, s:b, s:I}", "uid",
			 (json_int_t)credentials->uid, "gid", (json_int_t)credentials->gid,
			 "groups", groups, "account", json_text(credentials->account), "limits",
			 limits, "nice", inherited->nice, "no_new_privileges",
			 inherited->no_new_privileges, "capability_bound",
			 (json_int_t)inherited->capability_bound);
}

/* An id that is missing must not read as root's, nor as -1, which leaves an id as it is. */
static bool take_id(const json_t *value, uint32_t *ret)
{
	*ret = (uint32_t)json_integer_value(value);
	return json_is_integer(value) && *ret == json_integer_value(value) && *ret != UINT32_MAX;
}

static bool take_limit(const json_t *value, rlim_t *ret)
{
	*ret = json_is_null(value) ? RLIM_INFINITY : (rlim_t)json_integer_value(value);
	return json_is_null(value) || (json_is_integer(value) && *ret <= INT64_MAX);
}

int credentials_from_json(const json_t *object, struct credentials *ret)
{
	const json_t *groups = json_object_get(object, "groups");
	const json_t *limits = json_object_get(object, "limits");
	const char *account = json_get_text(object, "account");
	bool whole;

	*ret = (struct credentials){
		.groups = xcalloc(json_array_size(groups) + 1, sizeof(gid_t)),
		.group_count = json_array_size(groups),
		.account = account ? xstrdup(account) : NULL,
		.inherited.nice = (int)CLAMP(json_get_int(object, "nice"), PRIO_MIN, PRIO_MAX),
		.inherited.no_new_privileges = json_get_bool(object, "no_new_privileges"),
		.inherited.capability_bound = MAX(json_get_int(object, "capability_bound"), 0),
	};
	whole = take_id(json_object_get(object, "uid"), &ret->uid) &&
		take_id(json_object_get(object, "gid"), &ret->gid) && json_is_array(groups);
	for (size_t i = 0; whole && i < ret->group_count; i++)
		whole = take_id(json_array_get(groups, i), &ret->groups[i]);
	for (int i = 0; whole && i < RLIM_NLIMITS; i++) {
		const json_t *pair = json_array_get(limits, i);

		whole = take_limit(json_array_get(pair, 0), &ret->inherited.limits[i].rlim_cur) &&
			take_limit(json_array_get(pair, 1), &ret->inherited.limits[i].rlim_max);
	}
	return whole ? 0 : -EBADMSG;
}

void credentials_clear(struct credentials *credentials)
{
	free(credentials->groups);
	free(credentials->account);
	*credentials = (struct credentials){};
}
