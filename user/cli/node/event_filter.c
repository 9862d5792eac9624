// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/node/event_filter.h"

#include <ctype.h>
#include <math.h>
#include <pwd.h>

#include "base/log.h"
#include "base/units.h"

static int read_user(const char *text, uint64_t *ret, struct error *error)
{
	const struct passwd *account = getpwnam(text);
	int64_t uid = account ? account->pw_uid : 0;

	if (!account && parse_integer(text, 0, UINT32_MAX, &uid, error) < 0)
		return error_set(error, -EINVAL,
				 "--user: there is no user \"%.64s\"; for one that is gone, or of "
				 "another node, give the uid",
				 text);
	*ret = uid;
	return 0;
}

static int read_types(const char *text, json_t **ret, struct error *error)
{
	AUTO_FREE char *list = xstrdup(text);

	*ret = json_array();
	for (char *letter = list; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	for (char *rest, *word = strtok_r(list, ", ", &rest); word;
	     word = strtok_r(NULL, ", ", &rest))
		json_array_append_new(*ret, json_text(word));
	if (!json_array_size(*ret))
		return error_set(error, -EINVAL, "--type takes a list such as oom,error");
	return 0;
}

int event_filter_read(struct event_filter *filter, const struct arguments *arguments,
		      struct error *error)
{
	const char *user = option_text(arguments, "user"), *types = option_text(arguments, "type");
	int r;

	*filter = (struct event_filter){ .uid = NO_VALUE, .types_seen = json_object() };
	r = option_period(arguments, &filter->period, error);
	if (r == 0 && user)
		r = read_user(user, &filter->uid, error);
	if (r == 0 && types)
		r = read_types(types, &filter->types, error);
	return r;
}

void event_filter_clear(struct event_filter *filter)
{
	json_decref(filter->types);
	json_decref(filter->types_seen);
}

bool event_filter_is_set(const struct event_filter *filter)
{
	return !isnan(filter->period.since) || !isnan(filter->period.until) ||
		filter->uid != NO_VALUE || filter->types;
}

bool event_filter_passes(struct event_filter *filter, const json_t *event)
{
	const char *type = json_get_text(event, "type") ?: "";
	double time = json_get_real(event, "time");

	if (time < filter->period.since || time >= filter->period.until ||
	    (filter->uid != NO_VALUE && json_get_u64(event, "uid") != filter->uid))
		return false;
	json_put_bool(filter->types_seen, type, true);
	return !filter->types || json_list_has(filter->types, type);
}

void event_filter_explain_types(const struct event_filter *filter)
{
	AUTO_FREE char *seen = NULL;
	const char *type;
	json_t *value;
	size_t i;

	json_object_foreach(filter->types_seen, type, value)
		REPLACE_PTR(seen, xasprintf("%s%s%s", seen ?: "", seen ? ", " : "", type));
	json_array_foreach(filter->types, i, value)
		if (seen && !json_object_get(filter->types_seen, json_string_value(value)))
			log_info("none of these events is of type \"%.64s\"; their types are %s",
				 json_string_value(value), seen);
}
