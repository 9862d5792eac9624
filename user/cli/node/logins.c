// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/node/logins.h"

#include "command/view.h"

static void print_user(const json_t *user, bool enforced)
{
	bool is_caller = json_get_u64(user, "uid") == getuid();

	if (field_is_set(user, "penalty"))
		print_field("Penalty", "%s %s %s", field_text(user, "user"),
			    enforced ? "is" : "would be", field_text(user, "penalty"));
	else if (is_caller && enforced && json_get_int(user, "strikes"))
		print_field("Penalty", "none now; your earlier ones are all forgiven at %s",
			    field_date(user, "forgiven_time").text);
	if (!is_caller || !enforced || !field_is_set(user, "burst_left_seconds"))
		return;
	if (field_is_set(user, "quota_cpus"))
		print_field("Burst", "none now; it comes back while you stay below your limit");
	else
		print_field("Burst", "you have %s left at full speed",
			    field_seconds(user, "burst_left_seconds").text);
}

void print_logins(const json_t *status)
{
	const json_t *logins = json_object_get(status, "logins"), *user;
	const json_t *total = json_object_get(logins, "total");
	int64_t pending = json_get_int(logins, "limits_pending") - json_get_bool(total, "pending");
	size_t i;

	if (json_get_bool(total, "pending"))
		print_field("Logins", "all users together are %s", field_text(total, "reason"));
	if (pending > 0)
		print_field("Logins",
			    "%" PRId64 " user%s not fit a new memory limit yet; see ballast users",
			    pending, pending == 1 ? " does" : "s do");
	json_array_foreach(json_object_get(logins, "users"), i, user)
		print_user(user, json_get_bool(logins, "enforced"));
}
